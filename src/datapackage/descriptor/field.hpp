// One field of a Table Schema, and the reading of its cells.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "text/column.hpp"
#include "text/numbers.hpp"
#include "text/times.hpp"

namespace stipule::datapackage {

using text::CellKind;
using text::Value;

enum class FieldType : std::uint8_t {
  String,
  Number,
  Integer,
  Boolean,
  Date,
  Time,
  Datetime,
  Year,
  Yearmonth,
  Duration,
  Object,
  Array,
  List,
  Geopoint,
  Geojson,
  Any,
};

std::optional<FieldType> field_type_named(std::string_view name);
std::string name_of(FieldType type);
std::optional<text::TimeKind> time_kind(FieldType type);

// A cell that has been read, with what it was read from.
struct Typed {
  Value value;
  std::string_view text;
  CellKind kind = CellKind::Text;
};

struct Bound {
  bool is_lower = true;
  bool is_exclusive = false;
  Value value;
  std::string written;
  std::optional<text::Decimal> exact;  // Of a number.
};

class BacktrackingPattern;
class JsonSchema;

struct Constraints {
  bool required = false;
  bool unique = false;
  std::optional<std::set<std::string, std::less<>>> allowed;  // As keys.
  std::vector<std::string> allowed_as_written;
  std::vector<Bound> bounds;
  std::optional<std::int64_t> min_length;
  std::optional<std::int64_t> max_length;
  std::optional<std::string> pattern;
  std::shared_ptr<const BacktrackingPattern> backtracking_pattern;  // In place of `pattern`, if RE2 cannot take it.
  std::shared_ptr<const JsonSchema> json_schema;
};

struct Field {
  std::string name;
  FieldType type = FieldType::Any;
  std::string format = "default";
  text::NumberStyle number;
  std::vector<std::string> true_values = {"true", "True", "TRUE", "1"};
  std::vector<std::string> false_values = {"false", "False", "FALSE", "0"};
  std::vector<std::string> missing_values = {""};
  std::string null_sequence;  // The `nullSequence` of the CSV dialect that the cells are read in; empty if it has none.
  std::string list_delimiter = ",";
  FieldType item_type = FieldType::String;
  Constraints constraints;

  // Whether the text stands for a null, by the schema or by the dialect.
  [[nodiscard]] bool is_null_marker(std::string_view text) const {
    return std::ranges::find(missing_values, text) != missing_values.end() || (!text.empty() && text == null_sequence);
  }
};

// False if the cell is not of the field's type and format. It must not be null.
bool read_cell(const Field& field, std::string_view text, CellKind kind, Value& value);
// For a cell that was not read: whether that is for a limit on nesting or digits, and not for a fault.
bool is_past_limit(const Field& field, std::string_view text);
// `read_cell` for a column whose cells and kinds are set: each that is Good gets its value, or becomes Null or Bad.
void read_column(const Field& field, text::Column& column);

// The same text for equal values, however they were spelt.
std::string key_of(const Field& field, const Typed& cell);
// Whether the text is the key itself, so that there is no need to ask.
bool is_own_key(const Field& field);
bool lies_within(const Field& field, const Typed& cell, const Bound& bound);
// Characters, items or keys.
std::int64_t length_of(const Field& field, const Typed& cell);
// Of a number or an integer. Empty for NaN and the infinities.
std::optional<text::Decimal> decimal_of(const Field& field, const Typed& cell);
std::optional<std::vector<std::string>> list_items(const Field& field, std::string_view text, CellKind kind);
// Longitude and latitude.
std::optional<std::pair<double, double>> read_geopoint(const Field& field, std::string_view text, CellKind kind);

}  // namespace stipule::datapackage
