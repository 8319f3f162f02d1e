#include "spark/field_checks.hpp"

#include <bit>
#include <cmath>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "duckdb/session.hpp"
#include "spark/java_regex.hpp"
#include "spark/key_sql.hpp"
#include "text/numbers.hpp"
#include "text/parse_value.hpp"

namespace stipule::spark {
namespace {

using cel::ColumnKind;
using cel::ColumnType;
using datapackage::FieldType;

constexpr std::string_view kNever = "false";

bool is_number(const ColumnType& type) {
  return base::is_any_of(type.kind, ColumnKind::Int, ColumnKind::Uint, ColumnKind::Decimal, ColumnKind::Float);
}

// NaN has no form in JSON.
bool has_float(const ColumnType& type) {
  return base::is_any_of(type.kind, ColumnKind::Float, ColumnKind::Embedding) ||
         std::ranges::any_of(type.children, has_float, &cel::Field::type);
}

std::string_view pattern_of_format(const std::string& format) {
  if (format == "email") return kEmailPattern;
  if (format == "uri") return R"([A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20\x7f<>"\\^`{|}]*)";
  return format == "uuid" ? "[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}" : "[A-Za-z0-9+/]*={0,2}";
}

std::string shortest_text(double value, int width) {
  return width == 32 ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
}

// A type's values in their order, numbered from `first` to `last`.
struct ValueDomain {
  __int128 first = 0;
  __int128 last = 0;
  std::function<std::string(__int128)> text;
};

ValueDomain domain_of(const ColumnType& type) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  const auto digits = [places = type.scale](__int128 at) {
    const std::string number = decimal_literal(at, places);
    return number.substr(0, number.size() - 2);
  };
  const auto real = [width = type.width](__int128 at) {
    const auto bits = static_cast<std::uint64_t>(at < 0 ? -at : at);
    const double size =
        width == 32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
    return shortest_text(at < 0 ? -size : size, width);
  };
  const __int128 span = static_cast<__int128>(1) << std::min(type.width, 64);
  switch (type.kind) {
    case ColumnKind::Int: return {-span / 2, (span / 2) - 1, digits};
    case ColumnKind::Uint: return {0, span - 1, digits};
    case ColumnKind::Decimal: {
      const __int128 most = text::parse_decimal(std::string(type.width, '9'), type.width, 0).value();
      return {-most, most, digits};
    }
    case ColumnKind::Float: {
      const __int128 infinity =
          type.width == 32 ? std::bit_cast<std::int32_t>(HUGE_VALF) : std::bit_cast<std::int64_t>(HUGE_VAL);
      return {-infinity, infinity, real};
    }
    case ColumnKind::Date:
      return {base::kMinInstant / base::kMicrosPerDay, base::kMaxInstant / base::kMicrosPerDay,
              [](__int128 at) { return base::format_date(static_cast<std::int64_t>(at)); }};
    default: break;
  }
  if (type.scale < 9) {
    return {base::kMinInstant, base::kMaxInstant,
            [](__int128 at) { return base::format_instant(static_cast<std::int64_t>(at)); }};
  }
  // The two ends stand for infinity.
  return {1 - kMost, kMost - 1, [](__int128 at) {
            const std::int64_t micros = base::floor_divide(static_cast<std::int64_t>(at), 1000);
            return base::format_instant(micros, static_cast<int>(at - (static_cast<__int128>(micros) * 1000)));
          }};
}

}  // namespace

FieldChecks::FieldChecks(const datapackage::SchemaField& field, std::string sql, ColumnType type, bool has_zone)
    : field_(&field), sql_(std::move(sql)), type_(std::move(type)), has_zone_(has_zone) {}

void FieldChecks::refuse(std::string_view what) const {
  throw UnsupportedOnSpark(fmt::format("{} of a field of the type {} that is stored as {}", what,
                                       datapackage::name_of(field_->type), base::excerpt(type_.name())));
}

bool FieldChecks::is_integral() const {
  return is_number(type_) && type_.kind != ColumnKind::Float && type_.scale == 0;
}

std::string FieldChecks::is_missing() const {
  StringList missing;
  for (const std::string& each : field_->missing_values) missing.push_back(text_literal(each));
  if (missing.empty() || !base::is_any_of(type_.kind, ColumnKind::Utf8, ColumnKind::Binary)) return sql_ + " IS NULL";
  if (is_text()) return fmt::format("({0} IS NULL OR {0} IN ({1}))", sql_, fmt::join(missing, ", "));
  // Bytes are taken as their base64.
  if (field_->missing_values != StringList{""}) refuse("the missing values");
  return fmt::format("({0} IS NULL OR length({0}) = 0)", sql_);
}

std::string FieldChecks::is_of_type() const {
  using enum FieldType;
  const FieldType declared = field_->type;
  const ColumnKind stored = type_.kind;
  if (declared == Any || (declared == Boolean && stored == ColumnKind::Bool) ||
      (declared == Number && is_number(type_)))
    return {};
  if (declared == String && is_text()) {
    if (field_->format == "default") return {};
    return regex_match_sql(sql_, pattern_of_format(field_->format)) +
           (field_->format == "binary" ? fmt::format(" AND length({}) % 4 = 0", sql_) : "");
  }
  if (declared == String && stored == ColumnKind::Binary && base::is_any_of(field_->format, "default", "binary"))
    return {};
  if (declared == Integer && is_integral()) return {};
  if (declared == Integer && stored == ColumnKind::Decimal) return fmt::format("{} % 1BD = 0BD", sql_);
  if (declared == Integer && stored == ColumnKind::Float)
    return fmt::format("abs({0}) < 1e40D AND {0} % 1D = 0D", sql_);
  if (declared == Year && is_integral()) return fmt::format("{0} >= 0 AND {0} <= 9999", sql_);
  if ((declared == Date && stored == ColumnKind::Date) || (declared == Datetime && stored == ColumnKind::Timestamp)) {
    const ValueDomain domain = domain_of(type_);
    return fmt::format("{0} >= {1} AND {0} <= {2}", sql_, stored_literal(type_, domain.text(domain.first)),
                       stored_literal(type_, domain.text(domain.last)));
  }
  const bool is_json =
      (declared == Array && stored == ColumnKind::List) || (declared == Object && stored == ColumnKind::Struct);
  if (is_json && has_spark_type(type_) && !has_float(type_)) return {};
  const bool is_time = base::is_any_of(stored, ColumnKind::Date, ColumnKind::Timestamp);
  const bool is_plain = is_number(type_) || stored == ColumnKind::Bool;
  if (base::is_any_of(declared, String, Integer, Number) ? is_plain || is_time
                                                         : is_plain && base::is_any_of(declared, Date, Time, Datetime))
    return std::string(kNever);
  refuse("the type");
}

std::string FieldChecks::value() const {
  const std::string type_predicate = is_of_type();
  if (type_predicate.empty() && is_missing() == sql_ + " IS NULL") return sql_;
  return case_when(fmt::format("NOT ({}){}{}", is_missing(), type_predicate.empty() ? "" : " AND ", type_predicate),
                   sql_);
}

std::string FieldChecks::value_as(const ColumnType& rule_type) const {
  if (is_of_type() == kNever) return cast("NULL", stored_type(rule_type));
  if (stored_type(rule_type) == stored_type(type_) && rule_type.scale == type_.scale) return value();
  if (type_.kind == ColumnKind::Timestamp && rule_type.kind == ColumnKind::Timestamp && rule_type.scale < 9)
    return narrow(widen(value(), type_), rule_type, cel::ValueForm::Stored);
  const bool is_small =
      type_.kind == ColumnKind::Int || (type_.kind == ColumnKind::Uint && type_.width < 64) ||
      (type_.kind == ColumnKind::Decimal && type_.width <= static_cast<int>(text::kDigitsInAnyDouble));
  if (!is_number(rule_type) || !is_small) refuse("a rule on the values");
  return cast(value(), stored_type(rule_type));
}

std::string FieldChecks::text() const {
  if (!is_text() && !is_integral()) refuse("a check on the text");
  return is_text() ? value() : cast(value(), "STRING");
}

std::string FieldChecks::key_for(const FieldChecks& other) const {
  if (is_text() || other.is_text()) return text();
  const bool is_ordered = is_number(type_) || base::is_any_of(type_.kind, ColumnKind::Date, ColumnKind::Timestamp);
  const bool is_comparable = are_comparable(type_, other.type_) && has_zone_ == other.has_zone_ &&
                             is_number(type_) == is_number(other.type_) &&
                             (type_.kind != ColumnKind::Float || type_ == other.type_);
  // As text, `1.0` is not `1`.
  if (!is_comparable || (is_ordered ? field_->type == FieldType::Any && !is_integral() : !type_.children.empty()))
    refuse("a key");
  return value();
}

std::string FieldChecks::is_allowed() const {
  const bool as_text = datapackage::is_text_canonical(*field_);
  StringList members;
  for (const std::string& key : *field_->constraints.allowed) {
    if (as_text) {
      members.push_back(text_literal(key));
    } else if (type_.kind == ColumnKind::Float) {
      const auto nearest = text::parse_double(key);
      if (nearest && text::BigDecimal::parse(shortest_text(*nearest, type_.width)) == text::BigDecimal::parse(key))
        members.push_back(stored_literal(type_, key));
    } else if (!type_.children.empty()) {
      refuse("the allowed values");
    } else if (key.ends_with('Z') == has_zone_ && db::parses_as(key, type_)) {
      members.push_back(stored_literal(type_, key));
    }
  }
  if (members.empty()) return case_when(value() + " IS NOT NULL", kNever);
  if (type_.kind == ColumnKind::Float && !as_text)
    return fmt::format("array_contains(array({}), {})", fmt::join(members, ", "), value());
  return fmt::format("{} IN ({})", as_text ? text() : value(), fmt::join(members, ", "));
}

// A binary search with the package's own comparison finds the last value of the column's type that is within the bound.
std::string FieldChecks::lies_within(const datapackage::ValueBound& bound) const {
  const datapackage::SchemaField field{.type = is_number(type_) ? FieldType::Number : field_->type};
  datapackage::ValueBound exact = bound;
  exact.value.is_rounded = true;
  if (field_->type == FieldType::Year) {
    exact.value.real = static_cast<double>(bound.value.integer);
    exact.exact = text::BigDecimal::parse(std::to_string(bound.value.integer));
  }
  const ValueDomain domain = domain_of(type_);
  const auto is_inside = [&](__int128 at) {
    const std::string cell = domain.text(at);
    datapackage::ParsedCell typed{.text = cell,
                                  .kind = is_number(type_) ? text::CellKind::Number : text::CellKind::Time};
    return datapackage::read_cell(field, cell, typed.kind, typed.value) &&
           datapackage::satisfies_bound(field, typed, exact);
  };
  __int128 inside = bound.is_lower ? domain.last : domain.first;
  __int128 outside = bound.is_lower ? domain.first - 1 : domain.last + 1;
  if (!is_inside(inside)) return case_when(value() + " IS NOT NULL", kNever);
  while (inside != outside + 1 && inside != outside - 1) {
    const __int128 middle = (inside & outside) + ((inside ^ outside) >> 1);  // NOLINT(*-signed-bitwise)
    (is_inside(middle) ? inside : outside) = middle;
  }
  // Spark puts NaN above every number.
  return fmt::format("({} {} {}{})", value(), bound.is_lower ? ">=" : "<=", stored_literal(type_, domain.text(inside)),
                     type_.kind == ColumnKind::Float ? fmt::format(" AND NOT isnan({})", value()) : "");
}

std::string FieldChecks::length() const {
  return field_->type == FieldType::Array ? fmt::format("array_size({})", value()) : fmt::format("length({})", text());
}

std::string FieldChecks::violation_predicate(const datapackage::CellChecks::ConstraintCheck& check) const {
  using ConstraintKind = datapackage::CellChecks::ConstraintKind;
  const datapackage::Constraints& constraints = field_->constraints;
  const std::string type_predicate = is_of_type();
  if (check.kind == ConstraintKind::Required) return is_missing();
  if (check.kind == ConstraintKind::Type)
    return type_predicate.empty() ? "" : fmt::format("NOT ({}) AND NOT ({})", is_missing(), type_predicate);
  if (type_predicate == kNever) return {};
  switch (check.kind) {
    case ConstraintKind::Enum: return "NOT " + is_allowed();
    case ConstraintKind::Range: return "NOT " + lies_within(*check.bound);
    case ConstraintKind::MinLength: return fmt::format("{} < {}L", length(), *constraints.min_length);
    case ConstraintKind::MaxLength: return fmt::format("{} > {}L", length(), *constraints.max_length);
    case ConstraintKind::Pattern: return "NOT " + regex_match_sql(text(), *constraints.pattern);
    default: refuse("the JSON Schema");
  }
}

}  // namespace stipule::spark
