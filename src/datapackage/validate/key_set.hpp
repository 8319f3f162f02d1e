// In-memory sets of key values, for the unique and foreign key checks.
#pragma once

#include <bit>

#include "datapackage/validate/key_log.hpp"

namespace stipule::datapackage {

// The set does not own its keys' text. Dense integer keys, such as ids, go in a bitmap, and the rest in a hash table.
class KeySet {
 public:
  // `blocks` hold every key that may be added. `will_hold_all` is false if only a few of them will be.
  KeySet(const std::vector<KeyBlock>& blocks, bool will_hold_all);

  // Whether every key of the blocks goes in the bitmap.
  [[nodiscard]] bool is_bitmap() const { return is_bitmap_; }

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

  static HashSlot slot_for(const KeyValue& key);
  [[nodiscard]] std::size_t find(const HashSlot& wanted) const;
  bool add_hashed(const KeyValue& key);

  std::uint64_t min_number_ = 0;
  std::vector<std::uint64_t> bits_;
  std::vector<HashSlot> slots_;
  std::size_t used_ = 0;
  bool is_bitmap_ = false;
};

// A Bloom filter of keys' hashes. A hash has all of its bits in one word, so it costs one read of memory.
class HashFilter {
 public:
  explicit HashFilter(std::size_t count) : words_((count / 4) + 1) {}

  // Returns false if the hash may have been added before.
  bool add(std::uint32_t hash) {
    const bool is_new = !may_contain(hash);
    words_[word_of(hash)] |= bits_of(hash);
    return is_new;
  }
  [[nodiscard]] bool may_contain(std::uint32_t hash) const { return (~words_[word_of(hash)] & bits_of(hash)) == 0; }

 private:
  [[nodiscard]] std::size_t word_of(std::uint32_t hash) const { return (hash * words_.size()) >> 32U; }
  static std::uint64_t bits_of(std::uint32_t hash) {
    const std::uint64_t spread = hash * 0x9e3779b97f4a7c15U;
    const auto bit = [&](unsigned shift) { return std::uint64_t{1} << ((spread >> shift) % 64); };
    return bit(40) | bit(46) | bit(52) | bit(58);
  }

  std::vector<std::uint64_t> words_;
};

}  // namespace stipule::datapackage
