#include "contract/rule_values.hpp"

#include <cmath>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "text/numbers.hpp"
#include "text/parse_value.hpp"

namespace stipule::contract {
namespace {

using cel::TypeKind;
using cel::Value;

template <class T>
std::optional<Value> to_optional_value(const std::optional<T>& value) {
  return value ? std::optional(Value{*value}) : std::nullopt;
}

std::optional<Value> convert_decimal(const std::string& digits, int scale) {
  const auto unscaled = text::parse_decimal(digits, cel::kMaxDecimalDigits, scale);
  return to_optional_value(unscaled);
}

std::optional<Value> convert_text(const std::string& written, const cel::Type& type) {
  switch (type.kind) {
    case TypeKind::String: return base::is_utf8(written) ? std::optional(Value{written}) : std::nullopt;
    case TypeKind::Bytes: return Value{written};
    case TypeKind::Uuid: return text::is_uuid(written) ? std::optional(Value{base::lower(written)}) : std::nullopt;
    case TypeKind::Time: return to_optional_value(text::parse_time_of_day(written));
    case TypeKind::Date: return to_optional_value(text::parse_date(written));
    case TypeKind::Decimal: return convert_decimal(written, type.size);
    case TypeKind::Double:
      return base::is_any_of(written, "nan", "inf", "-inf") || is_long_number(written)
                 ? to_optional_value(text::parse_double(written))
                 : std::nullopt;
    case TypeKind::Timestamp: {
      const auto instant = text::parse_rfc3339(written);
      return instant ? std::optional(Value{instant->micros}) : std::nullopt;
    }
    case TypeKind::Duration: {
      const auto nanos = text::parse_duration_nanos(written);
      return nanos ? std::optional(Value{*nanos / 1000}) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

template <class Number>
std::optional<Value> convert_number(Number number, const cel::Type& type) {
  constexpr bool kIsInteger = std::is_integral_v<Number>;
  const std::string digits = fmt::format("{}", number);
  if (type.kind == TypeKind::Int && kIsInteger) return to_optional_value(text::parse_int(digits));
  if (type.kind == TypeKind::Uint && kIsInteger) return to_optional_value(text::parse_uint(digits));
  // Such a double may be the nearest to other digits than its own.
  if (type.kind == TypeKind::Decimal)
    return !kIsInteger && is_long_number(digits) ? std::nullopt : convert_decimal(digits, type.size);
  const auto nearest = static_cast<double>(number);
  const bool exact = !kIsInteger || static_cast<__int128>(nearest) == static_cast<__int128>(number);
  return type.kind == TypeKind::Double && exact ? std::optional(Value{nearest}) : std::nullopt;
}

bool within_width(const Value& value, const cel::ColumnType& type) {
  const __int128 span = static_cast<__int128>(1) << std::min(type.width, 64);
  switch (type.kind) {
    case cel::ColumnKind::Int: return value.integer() >= -span / 2 && value.integer() < span / 2;
    case cel::ColumnKind::Uint: return std::get<std::uint64_t>(value.data) < span;
    case cel::ColumnKind::Decimal:
      return std::max(value.unscaled(), -value.unscaled()) < cel::power_of_ten<cel::Int128>(type.width);
    case cel::ColumnKind::List:
      return std::ranges::all_of(value.list(), [&](const Value& each) { return within_width(each, type.element()); });
    default: return true;
  }
}

}  // namespace

bool is_long_number(const std::string& written) {
  const auto exact = text::BigDecimal::parse(written);
  const auto nearest = text::parse_double(written);
  return exact && nearest && exact != text::BigDecimal::parse(fmt::format("{:.15g}", *nearest));
}

std::optional<Value> to_rule_value(const Scalar& value, const cel::Type& type) {
  return std::visit(
      [&]<class T>(const T& data) -> std::optional<Value> {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return std::nullopt;
        } else if constexpr (std::is_same_v<T, std::string>) {
          return convert_text(data, type);
        } else if constexpr (std::is_same_v<T, bool>) {
          return type.kind == TypeKind::Bool ? std::optional(Value{data}) : std::nullopt;
        } else {
          return convert_number(data, type);
        }
      },
      value);
}

std::optional<Value> to_rule_value(const CallerValue& value, const cel::Type& type) {
  if (const auto* scalar = std::get_if<Scalar>(&value)) return to_rule_value(*scalar, type);
  const auto& scalars = std::get<std::vector<Scalar>>(value);
  if (type.is_scalar() || type.layout || (type.kind == TypeKind::Embedding && std::ssize(scalars) != type.size))
    return std::nullopt;
  std::vector<Value> elements;
  for (const Scalar& each : scalars) {
    const auto element = to_rule_value(each, type.kind == TypeKind::List ? type.element() : TypeKind::Double);
    if (!element) return std::nullopt;
    elements.push_back(*element);
  }
  return Value{elements};
}

std::optional<Value> to_declared_value(const CallerValue& value, const cel::ColumnType& type) {
  const auto* scalar = std::get_if<Scalar>(&value);
  if (const auto* written = std::get_if<std::string>(scalar); written != nullptr && type.is_zoneless) {
    const auto time = text::parse_zoneless(*written);
    return time ? std::optional(Value{time->micros}) : std::nullopt;
  }
  const auto converted = to_rule_value(value, type.rule_type().value());
  return converted && within_width(*converted, type) ? converted : std::nullopt;
}

Scalar to_scalar(const Value& value, const cel::Type& type) {
  if (value.is_null()) return {};
  switch (type.kind) {
    case TypeKind::Bool: return value.is_true();
    case TypeKind::Int: return value.integer();
    case TypeKind::Uint: return std::get<std::uint64_t>(value.data);
    case TypeKind::String:
    case TypeKind::Uuid: return value.text();
    case TypeKind::Time: return text::format_time_of_day(value.integer());
    case TypeKind::Bytes: return base::hex(value.text());
    case TypeKind::Timestamp: return base::format_instant(value.integer());
    case TypeKind::Date: return base::format_date(value.integer());
    case TypeKind::Duration: return text::format_decimal(value.integer(), 6) + "s";
    case TypeKind::Decimal: return text::format_decimal(value.unscaled(), type.size);
    case TypeKind::Double: {
      const double number = std::get<double>(value.data);
      if (std::isnan(number)) return "nan";
      return std::isfinite(number) ? Scalar(number) : Scalar(fmt::format("{}", number));
    }
    default: return {};
  }
}

}  // namespace stipule::contract
