#include "datapackage/validate/key_set.hpp"

#include <cstring>

namespace stipule::datapackage {
namespace {

constexpr std::size_t kMinSlots = 16;

}  // namespace

KeySet::KeySet(const std::vector<KeyBlock>& blocks, bool will_hold_all) {
  std::size_t count = 0;
  std::size_t numbers = 0;
  std::int64_t min_number = std::numeric_limits<std::int64_t>::max();
  std::int64_t max_number = std::numeric_limits<std::int64_t>::min();
  for (const KeyBlock& block : blocks) {
    count += block.size();
    numbers += block.number_count;
    min_number = std::min(min_number, block.min_number);
    max_number = std::max(max_number, block.max_number);
  }
  min_number_ = static_cast<std::uint64_t>(min_number);
  const std::uint64_t words = ((static_cast<std::uint64_t>(max_number) - min_number_) / 64) + 1;
  if (numbers > 0 && words <= numbers) bits_.resize(words);
  const std::size_t hashed = will_hold_all ? count - (bits_.empty() ? 0 : numbers) : 0;
  slots_.resize(std::bit_ceil(std::max(kMinSlots, 2 * hashed)));
  is_bitmap_ = !bits_.empty() && numbers == count;
}

KeySet::HashSlot KeySet::slot_for(const KeyValue& key) {
  if (key.is_number) return {static_cast<std::uint64_t>(key.number), 1, key.hash()};
  return {std::bit_cast<std::uint64_t>(key.text.data()), static_cast<std::uint32_t>(key.text.size()) + 2, key.hash()};
}

std::size_t KeySet::find(const HashSlot& wanted) const {
  for (std::size_t at = wanted.hash;; ++at) {
    const HashSlot& slot = slots_[at &= slots_.size() - 1];
    if (!slot.is_used()) return at;
    if (slot.hash != wanted.hash || slot.size != wanted.size) continue;
    if (slot.payload == wanted.payload) return at;
    if (slot.size > 1 && std::memcmp(std::bit_cast<const char*>(slot.payload),
                                     std::bit_cast<const char*>(wanted.payload), slot.size - 2) == 0)
      return at;
  }
}

bool KeySet::add_hashed(const KeyValue& key) {
  const HashSlot incoming = slot_for(key);
  HashSlot& slot = slots_[find(incoming)];
  if (slot.is_used()) return false;
  slot = incoming;
  if (4 * ++used_ <= 3 * slots_.size()) return true;
  for (const HashSlot& old : std::exchange(slots_, std::vector<HashSlot>(2 * slots_.size()))) {
    if (old.is_used()) slots_[find(old)] = old;
  }
  return true;
}

}  // namespace stipule::datapackage
