// One column of a batch, as text and as typed values.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/batch.hpp"

namespace stipule::text {

struct Value {
  // An integer or a year; 0 or 1; days of a date; microseconds of a time, an instant or a period; a count of months.
  std::int64_t whole = 0;
  double real = 0;         // A number; the months of a period.
  std::int32_t picos = 0;  // What is finer than a microsecond.
  bool has_zone = false;
  bool is_rounded = false;  // The text may have digits that `whole` or `real` lacks.
};

enum class CellState : std::uint8_t {
  Good,
  Null,
  Bad,     // Not of its field's type.
  Unread,  // Its record is too short or broken, or it is not text.
};

struct Column {
  std::vector<std::string_view> texts;
  std::vector<CellKind> kinds;  // Empty when all are text.
  std::vector<CellState> states;
  std::vector<Value> values;  // Not set for text.
  bool is_all_good = true;
  bool is_ascii = false;  // False if that is not known.

  [[nodiscard]] CellKind kind(std::size_t row) const { return kinds.empty() ? CellKind::Text : kinds[row]; }
};

}  // namespace stipule::text
