// The readers of one cell. The lines are: choices of type and style, a format for times, and two cells.
#include <cmath>

#include "base/strings.hpp"
#include "datapackage/descriptor/field.hpp"
#include "formats/number_stats.hpp"
#include "fuzz.hpp"
#include "text/parse_value.hpp"

namespace stipule::test {
namespace {

using namespace datapackage;
using enum FieldType;

SchemaField choose_field(Input& choices, std::string_view time_format) {
  SchemaField field{.type = static_cast<FieldType>(choices.below(static_cast<std::size_t>(Any) + 1)),
                    .missing_values = {}};
  if (field.type == String) field.format = choices.one_of({"default", "email", "uri", "uuid", "binary"});
  if (field.type == Geopoint) field.format = choices.one_of({"default", "array", "object"});
  if (field.type == Geojson) field.format = choices.one_of({"default", "topojson"});
  if (time_kind(field.type) && text::time_format_error(time_format).empty()) field.format = time_format;
  if (field.type == List) field.item_type = choices.one_of({String, Number, Integer, Boolean, Date, Time, Datetime});
  if (base::is_any_of(field.type, Number, Integer)) {
    field.number = {.point = choices.one_of({".", ",", "·"}),
                    .group = choices.one_of({"", ",", ".", " ", "’"}),
                    .is_bare = choices.one_of({true, false})};
    if (field.number.point == field.number.group) field.number.group.clear();
  }
  return field;
}

std::optional<ParsedCell> read(const SchemaField& field, std::string_view text, CellKind kind) {
  ParsedCell cell{.text = text, .kind = kind};
  const bool is_read = read_cell(field, text, kind, cell.value);
  const std::string padded = std::string(text) + std::string(text::ParsedColumn::kPadding, '1');
  text::ParsedColumn column{.texts = {std::string_view(padded).substr(0, text.size())},
                            .states = {text::CellState::Valid},
                            .is_padded = true};
  if (kind != CellKind::Text) column.kinds = {kind};
  read_column(field, column);
  require(column.is_all_valid == is_read, "a column takes the cells that are taken alone");
  if (!is_read) return std::nullopt;
  require(canonical_text(field, {column.values[0], text, kind}) == canonical_text(field, cell),
          "a column gives the same values");
  if (base::is_any_of(field.type, String, Any, Array, Object, List))
    require(length_of(field, cell) >= 0, "a length is a count");
  return cell;
}

void check_key(const SchemaField& field, const ParsedCell& cell) {
  // The key of an instant or a period may lie past the years that a cell can hold.
  if (!base::is_any_of(field.type, Number, Boolean, Date, Time, Geopoint, Object, Array)) return;
  const SchemaField plain{.type = field.type, .missing_values = {}};
  const std::string key = canonical_text(field, cell);
  const auto again = read(plain, key, CellKind::Text);
  require(again && canonical_text(plain, *again) == key, "a key is its own key");
}

void check_order(const SchemaField& field, const ParsedCell& left, const ParsedCell& right) {
  if (field.type > Duration || base::is_any_of(field.type, String, Boolean)) return;
  const auto lies = [&](const ParsedCell& cell, const ParsedCell& limit, bool is_lower, bool is_exclusive) {
    ValueBound bound{.is_lower = is_lower, .is_exclusive = is_exclusive, .value = limit.value};
    if (base::is_any_of(field.type, Number, Integer)) bound.exact = decimal_of(field, limit);
    return satisfies_bound(field, cell, bound);
  };
  const bool is_above = lies(left, right, true, true);
  const bool is_below = lies(left, right, false, true);
  const bool is_level = lies(left, right, true, false) && lies(left, right, false, false);
  require(is_above == lies(right, left, false, true), "the order is the same from both sides");
  if (std::isnan(left.value.real) || std::isnan(right.value.real)) return;
  const bool has_same_key = canonical_text(field, left) == canonical_text(field, right);
  require(!has_same_key || is_level, "cells with one key are level");
  if (field.type == Duration) return;
  require(is_above || is_below || is_level, "the order is total");
  require(!is_level || has_same_key || left.value.has_zone != right.value.has_zone, "level cells have one key");
}

void check_strict_readers(std::string_view cell) {
  if (const auto whole = text::parse_int(cell))
    require(text::parse_decimal(cell, 38, 0) == *whole, "an integer is a decimal");
  if (const auto unscaled = text::parse_decimal(cell, 18, 4)) {
    const std::string written = text::format_decimal(static_cast<std::int64_t>(*unscaled), 4);
    require(text::BigDecimal::parse(written) == text::BigDecimal::parse(cell), "a decimal is written as it was read");
  }
  if (const auto exact = text::BigDecimal::parse(cell)) (void)exact->round_trips(text::parse_double(cell).value_or(0));
  const auto lenient = text::parse_timestamp(cell);
  if (const auto strict = text::parse_rfc3339(cell))
    require(lenient && lenient->micros == strict->micros, "RFC 3339 is a timestamp");
  text::parse_uint(cell);
  text::parse_duration_nanos(cell);
  text::looks_like_code(cell);
  formats::NumberStats().observe(cell);
  formats::CollisionDetector().observe(cell);
}

}  // namespace

void fuzz(Input input) {
  // Bytes that are not text never reach a field.
  if (!text::is_clean_text(input.rest())) return;
  Input choices(input.line());
  const SchemaField field = choose_field(choices, input.line());
  const CellKind kind =
      choices.one_of({CellKind::Text, CellKind::Number, CellKind::Boolean, CellKind::Time, CellKind::Json});
  const std::string_view first = input.line();
  check_strict_readers(first);
  const auto left = read(field, first, kind);
  const auto right = read(field, input.rest(), kind);
  if (!left) return;
  check_key(field, *left);
  if (right) check_order(field, *left, *right);
  if (const auto time = time_kind(field.type); time && field.type != Date)
    text::format_temporal({left->value.integer, left->value.picos, left->value.has_zone}, *time, field.format);
}

}  // namespace stipule::test
