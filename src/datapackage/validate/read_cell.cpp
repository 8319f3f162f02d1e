// Parses a cell's text as its field's type.
#include <array>
#include <cmath>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "datapackage/descriptor/field.hpp"
#include "datapackage/descriptor/json_text.hpp"
#include "datapackage/validate/string_formats.hpp"
#include "text/numbers.hpp"
#include "text/parse_value.hpp"
#include "text/scanner.hpp"

namespace stipule::datapackage {
namespace {

constexpr std::size_t kDigitsInAnyInt = 18;
constexpr std::array<std::string_view, 16> kTypeNames = {
    "string",    "number",   "integer", "boolean", "date", "time",     "datetime", "year",
    "yearmonth", "duration", "object",  "array",   "list", "geopoint", "geojson",  "any"};

bool read_plain_integer(std::string_view text, ParsedValue& value) {
  const bool is_signed = !text.empty() && (text[0] == '-' || text[0] == '+');
  const std::string_view digits = text.substr(is_signed ? 1 : 0);
  std::uint64_t size = 0;
  for (const char digit : digits) {
    if (!base::is_digit(digit)) return false;
    size = (size * 10) + static_cast<unsigned>(digit - '0');
  }
  if (digits.empty()) return false;
  value = {.integer = static_cast<std::int64_t>(text[0] == '-' ? 0 - size : size)};
  if (digits.size() > kDigitsInAnyInt) value.is_rounded = !text::parse_int(text);
  return true;
}

bool read_plain_number(std::string_view text, ParsedValue& value) {
  const auto nearest = text::parse_double(text);
  if (nearest && !std::isfinite(*nearest) && !base::is_any_of(base::lower(text), "nan", "inf", "-inf")) return false;
  value = {
      .real = nearest.value_or(0),
      .is_rounded = text.size() > text::kDigitsInAnyDouble || !nearest || std::fpclassify(*nearest) == FP_SUBNORMAL};
  if (nearest) return true;
  // The text may be a number outside the range of doubles.
  const auto exact = text::BigDecimal::parse(text);
  if (exact) value.real = std::strtod(exact->text().c_str(), nullptr);
  return exact.has_value();
}

bool read_integer(const SchemaField& field, std::string_view text, CellKind kind, ParsedValue& value) {
  if (kind == CellKind::Number) {
    if (read_plain_integer(text, value)) return true;
    const auto exact = text::BigDecimal::parse(text);
    return exact && read_plain_integer(exact->text(), value);
  }
  if (kind != CellKind::Text) return false;
  return field.number.is_plain() ? read_plain_integer(text, value)
                                 : read_plain_integer(text::normalize_number(text, field.number), value);
}

bool read_number(const SchemaField& field, std::string_view text, CellKind kind, ParsedValue& value) {
  if (kind == CellKind::Number || (kind == CellKind::Text && field.number.is_plain()))
    return read_plain_number(text, value);
  return kind == CellKind::Text && read_plain_number(text::normalize_number(text, field.number), value);
}

bool read_boolean(const SchemaField& field, std::string_view text, CellKind kind, ParsedValue& value) {
  const bool is_native = kind == CellKind::Boolean;
  const bool is_true = is_native ? text == "true" : base::contains(field.true_values, text);
  value = {.integer = is_true ? 1 : 0};
  return is_native || is_true || base::contains(field.false_values, text);
}

bool read_time(const SchemaField& field, text::TimeKind time_type, std::string_view text, CellKind kind,
               ParsedValue& value) {
  if (!base::is_any_of(kind, CellKind::Text, CellKind::Time)) return false;
  const auto moment =
      text::parse_temporal(text, time_type, kind == CellKind::Time ? std::string_view("any") : field.format);
  if (!moment) return false;
  const std::int64_t unit = time_type == text::TimeKind::Date ? base::kMicrosPerDay : 1;
  value = {.integer = moment->micros / unit, .picos = moment->picos, .has_zone = moment->has_zone};
  return true;
}

bool read_year(std::string_view text, CellKind kind, bool has_month, ParsedValue& value) {
  text::TextScanner in(text);
  int year = 0;
  int month = 0;
  const bool may_be_short = kind == CellKind::Number && !has_month;
  if (!in.fixed_digits(may_be_short ? std::min<std::size_t>(text.size(), 4) : 4, 9999, year)) return false;
  if (has_month && (!in.take("-") || !in.fixed_digits(2, 12, month) || month == 0)) return false;
  value = {.integer = has_month ? (year * 12) + month - 1 : year};
  return in.at_end();
}

bool read_duration(std::string_view text, ParsedValue& value) {
  const auto period = text::parse_iso_duration(text);
  if (period) value = {.integer = period->micros, .real = static_cast<double>(period->months), .picos = period->picos};
  return period.has_value();
}

bool read_json(const SchemaField& field, std::string_view text) {
  const auto json = parse_cell(text);
  if (!json) return false;
  if (field.type == FieldType::Geojson) return field.format == "topojson" ? is_topojson(*json) : is_geojson(*json);
  return field.type == FieldType::Array ? json->is_array() : json->is_object();
}

}  // namespace

std::optional<FieldType> field_type_named(std::string_view name) {
  const auto* found = std::ranges::find(kTypeNames, name);
  return found == kTypeNames.end() ? std::nullopt : std::optional(static_cast<FieldType>(found - kTypeNames.begin()));
}

std::string name_of(FieldType type) { return std::string(kTypeNames.at(static_cast<std::size_t>(type))); }

std::optional<text::TimeKind> time_kind(FieldType type) {
  if (type == FieldType::Date) return text::TimeKind::Date;
  if (type == FieldType::Time) return text::TimeKind::Time;
  return type == FieldType::Datetime ? std::optional(text::TimeKind::Datetime) : std::nullopt;
}

std::optional<std::vector<std::string>> list_items(const SchemaField& field, std::string_view text, CellKind kind) {
  std::vector<std::string> items;
  if (kind == CellKind::Json) {
    const auto json = parse_cell(text);
    if (!json || !json->is_array()) return std::nullopt;
    for (const Json& item : *json) items.push_back(plain_text(item));
    return items;
  }
  for (std::size_t start = 0; !text.empty() && start <= text.size();
       start += items.back().size() + field.list_delimiter.size()) {
    items.emplace_back(text.substr(start, text.find(field.list_delimiter, start) - start));
  }
  return items;
}

std::optional<std::pair<double, double>> read_geopoint(const SchemaField& field, std::string_view text, CellKind kind) {
  std::optional<double> lon;
  std::optional<double> lat;
  if (field.format == "default" && kind == CellKind::Text) {
    const std::size_t comma = text.find(',');
    if (comma == std::string_view::npos) return std::nullopt;
    lon = text::parse_double(base::trim(text.substr(0, comma)));
    lat = text::parse_double(base::trim(text.substr(comma + 1)));
  } else if (const auto json = parse_cell(text); json && json->size() == 2) {
    const auto number = [](const Json* at) {
      return at == nullptr ? std::nullopt : text::parse_double(plain_text(*at));
    };
    if (kind == CellKind::Text && json->is_object() != (field.format == "object")) return std::nullopt;
    lon = number(json->is_array() ? &json->front() : member(*json, "lon"));
    lat = number(json->is_array() ? &json->back() : member(*json, "lat"));
  }
  if (lon && lat && std::abs(*lon) <= 180 && std::abs(*lat) <= 90) return std::pair(*lon, *lat);
  return std::nullopt;
}

bool read_cell(const SchemaField& field, std::string_view text, CellKind kind, ParsedValue& value) {
  using enum FieldType;
  switch (field.type) {
    case String: return kind == CellKind::Text && (field.format == "default" || has_string_format(text, field.format));
    case Number: return read_number(field, text, kind, value);
    case Integer: return read_integer(field, text, kind, value);
    case Boolean: return read_boolean(field, text, kind, value);
    case Date:
    case Time:
    case Datetime: return read_time(field, time_kind(field.type).value(), text, kind, value);
    case Year:
    case Yearmonth: return read_year(text, kind, field.type == Yearmonth, value);
    case Duration: return read_duration(text, value);
    case Object:
    case Array:
    case Geojson: return read_json(field, text);
    case Geopoint: return read_geopoint(field, text, kind).has_value();
    case List: {
      const SchemaField item{.type = field.item_type};
      const auto items = list_items(field, text, kind);
      return items && std::ranges::all_of(*items, [&](const std::string& each) {
               return read_cell(item, each, CellKind::Text, value);
             });
    }
    case Any: break;
  }
  return true;
}

bool is_past_limit(const SchemaField& field, std::string_view text) {
  using enum FieldType;
  if (base::is_any_of(field.type, Object, Array, Geojson))
    return text.starts_with('[') == (field.type == Array) && is_past_json_limits(text);
  if (!base::is_any_of(field.type, Time, Datetime, Duration)) return false;
  // The cell is past a limit if it parses once its long runs of digits are truncated.
  const std::size_t longest = field.type == Duration ? 1 : 6;
  std::string shortened;
  for (text::TextScanner in(text); !in.at_end();) {
    const std::string_view digits = in.digits();
    const bool is_cut = field.type == Duration || (shortened.ends_with('.') && digits.size() > text::kPicoDigits);
    shortened += is_cut ? digits.substr(0, longest) : digits;
    if (const std::string_view next = in.rest().substr(0, 1); in.take(next)) shortened += next;
  }
  ParsedValue value;
  return shortened != text && read_cell(field, shortened, CellKind::Text, value);
}

}  // namespace stipule::datapackage
