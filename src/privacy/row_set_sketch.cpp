#include "privacy/row_set_sketch.hpp"

#include <bit>

namespace stipule::privacy {

// With 32 for each, about 1 in 64 of k differing units shares a bucket.
std::size_t RowSetSketch::bucket_count() const {
  constexpr std::size_t kFewest = 4096;
  constexpr std::size_t kMost = std::size_t{1} << 40U;
  return std::bit_ceil(std::max(kFewest, 32 * std::min(k_, kMost)));
}

void RowSetSketch::start_buckets() {
  if (!buckets_.empty()) return;
  buckets_.resize(bucket_count());
  for (const RowUnit& unit : units_) buckets_[unit.id & (buckets_.size() - 1)] += unit.digest;
}

void RowSetSketch::add(const RowSetSketch& other) {
  if (other.buckets_.empty() && buckets_.empty()) {
    units_.insert(units_.end(), other.units_.begin(), other.units_.end());
    if (units_.size() >= 2 * std::max(merged_, k_)) merge_units();
    return;
  }
  if (other.buckets_.empty()) {
    for (const RowUnit unit : other.units_) add(unit);
    return;
  }
  start_buckets();
  for (std::size_t i = 0; i < buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  // Each has every row of its first k units, and the first k of both are among those.
  units_.insert(units_.end(), other.units_.begin(), other.units_.end());
  merge_units();
}

void RowSetSketch::merge_units() {
  std::ranges::sort(units_, {}, &RowUnit::id);
  merged_ = 0;
  for (const RowUnit unit : units_) {
    if (merged_ > 0 && units_[merged_ - 1].id == unit.id) {
      units_[merged_ - 1].digest += unit.digest;
    } else {
      units_[merged_++] = unit;
    }
  }
  units_.resize(merged_);
  if (merged_ > bucket_count() / 4) start_buckets();
  if (buckets_.empty()) return;
  merged_ = k_;
  units_.resize(k_);
  if (units_.capacity() > 4 * k_) units_.shrink_to_fit();
  last_kept_id_ = units_.back().id;
}

std::size_t RowSetSketch::distance_to(const RowSetSketch& other) const {
  std::size_t distance = 0;
  if (buckets_.empty() != other.buckets_.empty()) {
    RowSetSketch small = buckets_.empty() ? *this : other;
    small.start_buckets();
    return small.distance_to(buckets_.empty() ? other : *this);
  }
  if (!buckets_.empty()) {
    for (std::size_t i = 0; i < buckets_.size() && distance < k_; ++i)
      distance += buckets_[i] != other.buckets_[i] ? 1 : 0;
    return distance;
  }
  auto a = units_.begin();
  auto b = other.units_.begin();
  while (distance < k_ && (a != units_.end() || b != other.units_.end())) {
    const bool takes_a = b == other.units_.end() || (a != units_.end() && a->id <= b->id);
    const bool takes_b = a == units_.end() || (b != other.units_.end() && b->id <= a->id);
    if (!takes_a || !takes_b || a->digest != b->digest) ++distance;
    if (takes_a) ++a;
    if (takes_b) ++b;
  }
  return distance;
}

}  // namespace stipule::privacy
