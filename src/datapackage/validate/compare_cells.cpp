// Equality, order and length of parsed cells.
#include <cmath>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "datapackage/descriptor/field.hpp"
#include "datapackage/descriptor/json_text.hpp"

namespace stipule::datapackage {
namespace {

using Order = std::partial_ordering;

Order compare_numbers(const SchemaField& field, const ParsedCell& cell, const ValueBound& bound) {
  const ParsedValue& value = cell.value;
  if (field.type == FieldType::Integer && !value.is_rounded && !bound.value.is_rounded)
    return value.integer <=> bound.value.integer;
  if (field.type == FieldType::Number) {
    const Order order = value.real <=> bound.value.real;
    if (order != Order::equivalent || (!value.is_rounded && !bound.value.is_rounded)) return order;
  }
  const auto exact = decimal_of(field, cell);
  return exact && bound.exact ? Order(*exact <=> *bound.exact)
                              : (exact ? 0.0 : value.real) <=> (bound.exact ? 0.0 : bound.value.real);
}

// This is XML Schema's partial order: months differ in length, so the durations must compare alike from four start
// dates.
Order compare_durations(const ParsedValue& left, const ParsedValue& right) {
  using namespace std::chrono;
  std::optional<Order> common_order;
  for (const year_month start : {1696y / September, 1697y / February, 1903y / March, 1903y / July}) {
    const auto end = [&](const ParsedValue& of) {
      const sys_days day = (start + months(static_cast<int>(of.real))) / 1;
      return std::pair((day.time_since_epoch().count() * base::kMicrosPerDay) + of.integer, of.picos);
    };
    const Order order = end(left) <=> end(right);
    if (common_order.value_or(order) != order) return Order::unordered;
    common_order = order;
  }
  return *common_order;
}

Order compare(const SchemaField& field, const ParsedCell& cell, const ValueBound& bound) {
  if (base::is_any_of(field.type, FieldType::Integer, FieldType::Number)) return compare_numbers(field, cell, bound);
  if (field.type == FieldType::Duration) return compare_durations(cell.value, bound.value);
  return std::pair(cell.value.integer, cell.value.picos) <=> std::pair(bound.value.integer, bound.value.picos);
}

std::string time_key(const ParsedValue& value, text::TimeKind kind) {
  const std::int64_t unit = kind == text::TimeKind::Date ? base::kMicrosPerDay : 1;
  return text::format_temporal({value.integer * unit, value.picos, value.has_zone}, kind, "default");
}

std::string list_key(const SchemaField& field, const ParsedCell& cell) {
  const SchemaField item{.type = field.item_type};
  Json keys = Json::array();
  for (const std::string& each : list_items(field, cell.text, cell.kind).value_or(std::vector<std::string>())) {
    ParsedCell typed{.text = each};
    read_cell(item, each, CellKind::Text, typed.value);
    keys.push_back(canonical_text(item, typed));
  }
  return base::compact_json(keys);
}

}  // namespace

std::optional<text::BigDecimal> decimal_of(const SchemaField& field, const ParsedCell& cell) {
  if (cell.kind == CellKind::Number || field.number.is_plain()) return text::BigDecimal::parse(cell.text);
  return text::BigDecimal::parse(text::normalize_number(cell.text, field.number));
}

bool is_text_canonical(const SchemaField& field) {
  return base::is_any_of(field.type, FieldType::String, FieldType::Any, FieldType::Yearmonth);
}

std::string canonical_text(const SchemaField& field, const ParsedCell& cell) {
  using enum FieldType;
  const ParsedValue& value = cell.value;
  if (is_text_canonical(field)) return std::string(cell.text);
  if (const auto kind = time_kind(field.type)) return time_key(value, *kind);
  if (field.type == Year || (field.type == Integer && !value.is_rounded)) return std::to_string(value.integer);
  switch (field.type) {
    case Integer:
    case Number: {
      const auto exact = decimal_of(field, cell);
      return exact ? exact->text() : fmt::format("{}", std::isnan(value.real) ? std::abs(value.real) : value.real);
    }
    case Boolean: return value.integer != 0 ? "true" : "false";
    case Duration:
      return fmt::format("{}P{}MT{}.{:06}{:06}S", value.real < 0 || value.integer < 0 || value.picos < 0 ? "-" : "",
                         std::abs(value.real), std::abs(value.integer) / base::kMicrosPerSecond,
                         std::abs(value.integer) % base::kMicrosPerSecond, std::abs(value.picos));
    case Geopoint: {
      const auto [lon, lat] = read_geopoint(field, cell.text, cell.kind).value();
      return fmt::format("{}, {}", lon + 0.0, lat + 0.0);
    }
    case List: return list_key(field, cell);
    default: return canonical_json(parse_cell(cell.text).value());
  }
}

bool satisfies_bound(const SchemaField& field, const ParsedCell& cell, const ValueBound& bound) {
  const Order order = compare(field, cell, bound);
  return order == (bound.is_lower ? Order::greater : Order::less) ||
         (order == Order::equivalent && !bound.is_exclusive);
}

std::int64_t length_of(const SchemaField& field, const ParsedCell& cell) {
  if (field.type == FieldType::List) return std::ssize(list_items(field, cell.text, cell.kind).value());
  if (is_text_canonical(field)) return static_cast<std::int64_t>(base::character_count(cell.text));
  return std::ssize(parse_cell(cell.text).value());
}

}  // namespace stipule::datapackage
