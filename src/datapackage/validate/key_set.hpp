// An in-memory set of key values, for the unique and foreign key checks.
#pragma once

#include <bit>

#include "datapackage/validate/key_log.hpp"

namespace stipule::datapackage {

// The set does not own its keys' text. Dense integer keys, such as ids, go in a bitmap, and the rest in a hash table.
class KeySet {
 public:
  // `blocks` hold every key that may be added. `will_hold_all` is false if only a few of them will be.
  KeySet(const std::vector<KeyBlock>& blocks, bool will_hold_all);

  // Returns false if the key was already present.
  bool add(const KeyValue& key) {
    if (!key.is_number || bits_.empty()) return add_hashed(key);
    const std::uint64_t offset = static_cast<std::uint64_t>(key.number) - min_number_;
    const std::uint64_t bit = std::uint64_t{1} << (offset % 64);
    return (std::exchange(bits_[offset / 64], bits_[offset / 64] | bit) & bit) == 0;
  }

  [[nodiscard]] bool contains(const KeyValue& key) const {
    if (!key.is_number || bits_.empty()) return slots_[find(slot_for(key))].is_used();
    const std::uint64_t offset = static_cast<std::uint64_t>(key.number) - min_number_;
    return offset / 64 < bits_.size() && ((bits_[offset / 64] >> (offset % 64)) & 1U) != 0;
  }

 private:
  struct HashSlot {
    std::uint64_t payload = 0;  // A number, or the address of a text.
    std::uint32_t size = 0;     // A text's length plus 2; 1 for a number; 0 for an empty slot.
    std::uint32_t hash = 0;

    [[nodiscard]] bool is_used() const { return size != 0; }
  };

  [[nodiscard]] HashSlot slot_for(const KeyValue& key) const;
  [[nodiscard]] std::size_t find(const HashSlot& wanted) const;
  bool add_hashed(const KeyValue& key);

  std::uint64_t min_number_ = 0;
  std::vector<std::uint64_t> bits_;
  std::vector<HashSlot> slots_;
  std::size_t used_ = 0;
  std::uint64_t seed_ = 0;
};

}  // namespace stipule::datapackage
