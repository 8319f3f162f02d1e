// What a table's metadata says of one column's values in one file. It may allow values that the file lacks, and never
// rules out one that it has.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>

namespace stipule::base {

enum class BoundKind : std::uint8_t {
  Number,   // An unscaled integer. A boolean is 0 or 1.
  Date,     // Days since 1970.
  Time,     // Microseconds since midnight.
  Instant,  // Nanoseconds since 1970.
  Real,     // A double. NaN is above all others, so a file that may hold one has no upper bound.
  Bytes,    // Text or bytes, ordered as unsigned bytes.
  Uuid,     // 16 bytes.
};

using BoundValue = std::variant<__int128, double, std::string>;

// The least and the greatest value of a column of integers, dates, microseconds or text, in that column's own unit.
struct ValueRange {
  std::variant<std::int64_t, std::string> lower;
  std::variant<std::int64_t, std::string> upper;
};

struct ColumnBounds {
  BoundKind kind = BoundKind::Number;
  int scale = 0;                    // Of a decimal.
  std::optional<BoundValue> lower;  // Both are inclusive.
  std::optional<BoundValue> upper;
  bool may_have_nulls = true;
  bool may_have_values = true;
  std::function<bool(const BoundValue&)> may_equal;  // Set for a hash bucket.
};

}  // namespace stipule::base
