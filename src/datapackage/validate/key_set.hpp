#pragma once

#include <bit>

#include "datapackage/validate/key_log.hpp"

namespace stipule::datapackage {

// A set of keys whose texts lie elsewhere. Numbers that lie close together, as ids do, take a bit each.
class KeySet {
 public:
  // `blocks` hold every key that will be added; `will_hold_all` is false if only a few of them may be.
  KeySet(const std::vector<KeyBlock>& blocks, bool will_hold_all);

  // False if it was there already.
  bool add(const Key& key) {
    if (!key.is_number || bits_.empty()) return add_hashed(key);
    const std::uint64_t offset = static_cast<std::uint64_t>(key.number) - least_;
    const std::uint64_t bit = std::uint64_t{1} << (offset % 64);
    return (std::exchange(bits_[offset / 64], bits_[offset / 64] | bit) & bit) == 0;
  }

  [[nodiscard]] bool contains(const Key& key) const {
    if (!key.is_number || bits_.empty()) return slots_[find(slot_for(key))].is_used();
    const std::uint64_t offset = static_cast<std::uint64_t>(key.number) - least_;
    return offset / 64 < bits_.size() && ((bits_[offset / 64] >> (offset % 64)) & 1U) != 0;
  }

 private:
  struct Slot {
    std::uint64_t held = 0;  // A number, or where a text is.
    std::uint32_t size = 0;  // Of a text, plus 2; 1 for a number; 0 for none.
    std::uint32_t hash = 0;

    [[nodiscard]] bool is_used() const { return size != 0; }
  };

  [[nodiscard]] Slot slot_for(const Key& key) const;
  [[nodiscard]] std::size_t find(const Slot& wanted) const;
  bool add_hashed(const Key& key);

  std::uint64_t least_ = 0;
  std::vector<std::uint64_t> bits_;
  std::vector<Slot> slots_;
  std::size_t used_ = 0;
  std::uint64_t seed_ = 0;
};

}  // namespace stipule::datapackage
