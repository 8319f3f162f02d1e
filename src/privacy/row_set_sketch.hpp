// A set of rows, kept well enough to tell whether another differs from it in fewer than k units. A unit is a row, or
// all of an entity's rows.
//
// A small set keeps every unit. A large one keeps its first k, and adds the others' digests into a fixed number of
// buckets. Differing units may share a bucket, so a distance may be too small, and never too large.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <vector>

namespace stipule::privacy {

struct RowUnit {
  std::uint64_t id = 0;      // A hash.
  std::uint64_t digest = 0;  // The sum of the hashes of its rows that are in the set.
};

class RowSetSketch {
 public:
  RowSetSketch(std::size_t k, std::pmr::memory_resource& memory) : k_(k), units_(&memory), buckets_(&memory) {}

  void add(RowUnit unit) {
    if (!buckets_.empty()) buckets_[unit.id & (buckets_.size() - 1)] += unit.digest;
    if (unit.id > last_kept_id_) return;
    if (units_.empty()) units_.reserve(kFirstUnits);
    units_.push_back(unit);
    if (units_.size() >= 2 * std::max(merged_, k_)) merge_units();
  }
  void add(const RowSetSketch& other);
  // Whether it is known to have k units. That is exact once they are merged.
  [[nodiscard]] bool has_k_units() const { return merged_ >= k_; }

  // Makes one unit of each that was added twice. The calls below need it.
  void merge_units();
  // All its units, or at least the first k, in the order of their ids.
  [[nodiscard]] std::span<const RowUnit> units() const { return units_; }
  // The number of units in which the sets differ, counted up to k.
  [[nodiscard]] std::size_t distance_to(const RowSetSketch& other) const;

 private:
  static constexpr std::size_t kFirstUnits = 16;

  [[nodiscard]] std::size_t bucket_count() const;
  void start_buckets();

  std::size_t k_;
  std::pmr::vector<RowUnit> units_;
  std::size_t merged_ = 0;  // How many units there were when they were last merged.
  std::uint64_t last_kept_id_ = UINT64_MAX;
  std::pmr::vector<std::uint64_t> buckets_;  // Empty while the set is small.
};

}  // namespace stipule::privacy
