#include "engine/testing/row_comparison.hpp"

#include <set>

#include "base/clock.hpp"
#include "base/fail.hpp"
#include "base/strings.hpp"
#include "cel/types.hpp"
#include "duckdb/result/result_handle.hpp"
#include "engine/internal_api.hpp"
#include "text/bounded_json.hpp"
#include "text/numbers.hpp"
#include "text/parse_value.hpp"

namespace stipule::engine {
namespace {

using base::Json;
using cel::ColumnKind;
using cel::ColumnType;
using Lines = std::vector<std::string>;

// A test is at most 1 MiB, so a result this long cannot be the expected one.
constexpr std::size_t kLongestResult = std::size_t{16} << 20U;
constexpr std::size_t kMostLinesShown = 20;

std::string instant_text(const std::string& written, const ColumnType& type) {
  const auto instant = type.is_zoneless ? text::parse_zoneless(written) : text::parse_timestamp(written);
  if (!instant) return {};
  std::string canonical = base::format_instant(instant->micros, instant->extra_nanos);
  if (type.is_zoneless) canonical.pop_back();
  return canonical;
}

// The one spelling of a scalar's value. It is empty for text, and for what is no value of the type.
std::string canonical_scalar(const std::string& written, const ColumnType& type) {
  switch (type.kind) {
    case ColumnKind::Bool: {
      const auto value = text::parse_bool(written);
      return value ? fmt::to_string(*value) : "";
    }
    case ColumnKind::Float: {
      // The last digits of a sum depend on the order of its terms.
      const auto value = text::parse_double(written);
      if (value && std::abs(*value) >= 1e11 && std::abs(*value) < 0x1p53) return fmt::format("{:.0f}", *value);
      return value ? fmt::format("{:.12g}", *value + 0.0) : "";
    }
    case ColumnKind::Int:
    case ColumnKind::Uint:
    case ColumnKind::Decimal:
    case ColumnKind::Duration:
    case ColumnKind::Opaque: {
      const auto value = text::BigDecimal::parse(written);
      return value ? value->text() : "";
    }
    case ColumnKind::Timestamp: return instant_text(written, type);
    case ColumnKind::Date: return text::parse_date(written) ? written : "";
    case ColumnKind::Uuid: return text::is_uuid(written) ? base::lower(written) : "";
    case ColumnKind::Time: {
      const auto value = text::parse_time_of_day(written);
      return value ? text::format_time_of_day(*value) : "";
    }
    default: return {};
  }
}

std::string value_text(const Json& value, const ColumnType& type);

// The type's fields come first and in its order. Any other is shown too, so that it makes a difference.
std::string struct_text(const Json& value, const ColumnType& type) {
  std::multimap<std::size_t, std::string> fields;
  for (const auto& [name, each] : value.items()) {
    const cel::Field* field = cel::find_column(type.children, name);
    fields.emplace(field != nullptr ? static_cast<std::size_t>(field - type.children.data()) : type.children.size(),
                   fmt::format("{}: {}", base::printable(field != nullptr ? field->name : name),
                               value_text(each, field != nullptr ? field->type : ColumnType::of(ColumnKind::Opaque))));
  }
  return fmt::format("{{{}}}", fmt::join(base::pluck(fields, &decltype(fields)::value_type::second), ", "));
}

// A result has a list of entries, and a test a mapping.
std::string map_text(const Json& value, const ColumnType& type) {
  std::multiset<std::string> entries;
  for (const auto& [name, each] : value.items()) {
    const bool is_entry = value.is_array() && each.size() == 2 && each.contains("key") && each.contains("value");
    entries.insert(fmt::format("{}: {}", value_text(is_entry ? each.at("key") : Json(name), type.key()),
                               value_text(is_entry ? each.at("value") : each, type.value())));
  }
  return fmt::format("{{{}}}", fmt::join(entries, ", "));
}

std::string value_text(const Json& value, const ColumnType& type) {
  if (value.is_null()) return "null";
  if (!value.is_structured()) {
    const std::string written = text::scalar_text(value);
    const std::string canonical = canonical_scalar(written, type);
    return canonical.empty() ? base::compact_json(Json(written)) : canonical;
  }
  if (type.kind == ColumnKind::Map) return map_text(value, type);
  if (value.is_object()) return struct_text(value, type);
  const ColumnType element = type.kind == ColumnKind::List        ? type.element()
                             : type.kind == ColumnKind::Embedding ? ColumnType::of(ColumnKind::Float, 32)
                                                                  : ColumnType::of(ColumnKind::Opaque);
  Lines elements;
  for (const Json& each : value) elements.push_back(value_text(each, element));
  return fmt::format("[{}]", fmt::join(elements, ", "));
}

Lines result_lines(const Rows& rows, const ColumnType& row_type) {
  std::string json;
  db::write_result(InternalApi::result_of(rows), Format::Json, [&](std::string_view bytes) {
    json += bytes;
    if (json.size() > kLongestResult)
      fail_request("the result is past a test's limit of {} MiB", kLongestResult >> 20U);
  });
  Lines lines;
  for (std::string_view rest = json; !rest.empty(); rest.remove_prefix(rest.find('\n') + 1)) {
    const text::ParsedJson row = text::parse_json(rest.substr(0, rest.find('\n')), text::JsonNumbers::AllAsDigits);
    if (!row.value) fail_request("a row cannot be compared: {}", row.error);
    lines.push_back(value_text(*row.value, row_type));
  }
  return lines;
}

Lines without(Lines lines, const Lines& others) {
  std::multiset<std::string> unmatched(others.begin(), others.end());
  std::erase_if(lines, [&](const std::string& line) { return !unmatched.extract(line).empty(); });
  return lines;
}

void show(Lines& difference, char sign, const Lines& rows) {
  for (const std::string& row : std::span(rows).first(std::min(rows.size(), kMostLinesShown)))
    difference.push_back(fmt::format("{} {}", sign, row));
  if (rows.size() > kMostLinesShown)
    difference.push_back(fmt::format("{} and {} more", sign, rows.size() - kMostLinesShown));
}

}  // namespace

Lines row_difference(const Rows& rows, const Json& expected, bool is_ordered) {
  ColumnType row_type = ColumnType::of(ColumnKind::Struct);
  for (const Column& column : rows.columns())
    row_type.children.push_back(
        {column.name, ColumnType::parse_stored(column.type).value_or(ColumnType::of(ColumnKind::Opaque))});
  const Lines actual = result_lines(rows, row_type);
  Lines wanted;
  for (const Json& row : expected) wanted.push_back(value_text(row, row_type));
  Lines difference;
  show(difference, '-', without(wanted, actual));
  show(difference, '+', without(actual, wanted));
  if (!difference.empty() || !is_ordered || wanted == actual) return difference;
  const auto [first_wanted, first_actual] = std::ranges::mismatch(wanted, actual);
  const auto position = first_wanted - wanted.begin() + 1;
  return {fmt::format("- {} as row {}", *first_wanted, position),
          fmt::format("+ {} as row {}", *first_actual, position)};
}

}  // namespace stipule::engine
