#include "datapackage/validate/key_set.hpp"

#include <cstring>

#include "base/hash.hpp"

namespace stipule::datapackage {
namespace {

constexpr std::size_t kFewestSlots = 16;

std::uint64_t mixed(std::uint64_t bits) {
  const auto product = static_cast<unsigned __int128>(bits) * 0x9e3779b97f4a7c15U;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

}  // namespace

KeySet::KeySet(const std::vector<KeyBlock>& blocks, bool will_hold_all) {
  std::size_t count = 0;
  std::size_t numbers = 0;
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  std::int64_t greatest = std::numeric_limits<std::int64_t>::min();
  for (const KeyBlock& block : blocks) {
    count += block.size();
    numbers += block.number_count;
    least = std::min(least, block.least);
    greatest = std::max(greatest, block.greatest);
  }
  least_ = static_cast<std::uint64_t>(least);
  const std::uint64_t words = ((static_cast<std::uint64_t>(greatest) - least_) / 64) + 1;
  if (numbers > 0 && words <= numbers) bits_.resize(words);
  const std::size_t hashed = will_hold_all ? count - (bits_.empty() ? 0 : numbers) : 0;
  slots_.resize(std::bit_ceil(std::max(kFewestSlots, hashed + (hashed / 2))));
  // So that no file can be made whose keys all collide.
  std::memcpy(&seed_, base::random_bytes(sizeof seed_).data(), sizeof seed_);
}

KeySet::Slot KeySet::slot_for(const Key& key) const {
  std::uint64_t hash = mixed(seed_ ^ (key.is_number ? static_cast<std::uint64_t>(key.number) : key.text.size()));
  for (std::size_t at = 0; !key.is_number && at < key.text.size(); at += sizeof hash) {
    std::uint64_t word = 0;
    std::memcpy(&word, key.text.data() + at, std::min(sizeof word, key.text.size() - at));
    hash = mixed(hash ^ word);
  }
  const auto short_hash = static_cast<std::uint32_t>(mixed(hash));
  if (key.is_number) return {static_cast<std::uint64_t>(key.number), 1, short_hash};
  return {std::bit_cast<std::uint64_t>(key.text.data()), static_cast<std::uint32_t>(key.text.size()) + 2, short_hash};
}

std::size_t KeySet::find(const Slot& wanted) const {
  for (std::size_t at = wanted.hash;; ++at) {
    const Slot& slot = slots_[at &= slots_.size() - 1];
    if (!slot.is_used()) return at;
    if (slot.hash != wanted.hash || slot.size != wanted.size) continue;
    if (slot.held == wanted.held) return at;
    if (slot.size > 1 &&
        std::memcmp(std::bit_cast<const char*>(slot.held), std::bit_cast<const char*>(wanted.held), slot.size - 2) == 0)
      return at;
  }
}

bool KeySet::add_hashed(const Key& key) {
  const Slot fresh = slot_for(key);
  Slot& slot = slots_[find(fresh)];
  if (slot.is_used()) return false;
  slot = fresh;
  if (4 * ++used_ <= 3 * slots_.size()) return true;
  for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (old.is_used()) slots_[find(old)] = old;
  }
  return true;
}

}  // namespace stipule::datapackage
