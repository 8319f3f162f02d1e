// One column of a batch, as text and as typed values.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/batch.hpp"

namespace stipule::text {

struct ParsedValue {
  // By the field's type: an integer, a year, 0 or 1, days, microseconds, or a count of months.
  std::int64_t integer = 0;
  double real = 0;         // A number, or the months of a duration.
  std::int32_t picos = 0;  // The fraction of a microsecond.
  bool has_zone = false;
  bool is_rounded = false;  // The text may have digits that `integer` or `real` lacks.
};

enum class CellState : std::uint8_t {
  Valid,
  Null,
  Invalid,   // The text is not of its field's type.
  Unparsed,  // The record is too short or badly quoted, or the cell is not valid text.
};

struct ParsedColumn {
  std::vector<std::string_view> texts;
  std::vector<CellKind> kinds;  // Empty when every cell is text.
  std::vector<CellState> states;
  std::vector<ParsedValue> values;  // Not set for a field of strings.
  bool is_all_valid = true;
  bool is_ascii = false;  // True only if every byte is known to be ASCII.
  // True only if this many bytes may be read from the start of every text, however short it is.
  static constexpr std::size_t kPadding = 32;
  bool is_padded = false;

  [[nodiscard]] CellKind kind(std::size_t row) const { return kinds.empty() ? CellKind::Text : kinds[row]; }
};

}  // namespace stipule::text
