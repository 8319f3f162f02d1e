#include "contract/value_conversion.hpp"

#include <cmath>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "text/parse_value.hpp"

namespace stipule::contract {
namespace {

using cel::Kind;
using cel::Value;

template <class T>
std::optional<Value> boxed(const std::optional<T>& value) {
  return value ? std::optional(Value{*value}) : std::nullopt;
}

std::optional<Value> fit_decimal(const std::string& digits, int scale) {
  const auto unscaled = text::parse_decimal(digits, cel::kDecimalDigits, scale);
  return unscaled ? std::optional(Value{static_cast<std::int64_t>(*unscaled)}) : std::nullopt;
}

std::optional<Value> fit_text(const std::string& written, const cel::Type& type) {
  switch (type.kind) {
    case Kind::String: return base::is_utf8(written) ? std::optional(Value{written}) : std::nullopt;
    case Kind::Bytes: return Value{written};
    case Kind::Date: return boxed(text::parse_date(written));
    case Kind::Decimal: return fit_decimal(written, type.size);
    case Kind::Double:
      return base::is_any_of(written, "nan", "inf", "-inf") ? boxed(text::parse_double(written)) : std::nullopt;
    case Kind::Timestamp: {
      const auto instant = text::parse_rfc3339(written);
      return instant ? std::optional(Value{instant->micros}) : std::nullopt;
    }
    case Kind::Duration: {
      const auto nanos = text::parse_duration_nanos(written);
      return nanos ? std::optional(Value{*nanos / 1000}) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

template <class Number>
std::optional<Value> fit_number(Number number, const cel::Type& type) {
  constexpr bool kWhole = std::is_integral_v<Number>;
  const std::string digits = fmt::format("{}", number);
  if (type.kind == Kind::Int && kWhole) return boxed(text::parse_int(digits));
  if (type.kind == Kind::Uint && kWhole) return boxed(text::parse_uint(digits));
  if (type.kind == Kind::Decimal) return fit_decimal(digits, type.size);
  const auto nearest = static_cast<double>(number);
  const bool exact = !kWhole || static_cast<__int128>(nearest) == static_cast<__int128>(number);
  return type.kind == Kind::Double && exact ? std::optional(Value{nearest}) : std::nullopt;
}

bool within_width(const Value& value, const cel::ColumnType& type) {
  const __int128 span = static_cast<__int128>(1) << std::min(type.width, 64);
  switch (type.storage) {
    case cel::Storage::Int: return value.integer() >= -span / 2 && value.integer() < span / 2;
    case cel::Storage::Uint: return std::get<std::uint64_t>(value.data) < span;
    case cel::Storage::Decimal: return std::abs(value.integer()) < cel::power_of_ten(type.width);
    case cel::Storage::List:
      return std::ranges::all_of(value.list(), [&](const Value& each) { return within_width(each, type.element()); });
    default: return true;
  }
}

}  // namespace

std::optional<Value> fit(const Scalar& value, const cel::Type& type) {
  return std::visit(
      [&]<class T>(const T& data) -> std::optional<Value> {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return std::nullopt;
        } else if constexpr (std::is_same_v<T, std::string>) {
          return fit_text(data, type);
        } else if constexpr (std::is_same_v<T, bool>) {
          return type.kind == Kind::Bool ? std::optional(Value{data}) : std::nullopt;
        } else {
          return fit_number(data, type);
        }
      },
      value);
}

std::optional<Value> fit(const CallerValue& value, const cel::Type& type) {
  if (const auto* scalar = std::get_if<Scalar>(&value)) return fit(*scalar, type);
  const auto& given = std::get<std::vector<Scalar>>(value);
  if (type.is_scalar() || (type.kind == Kind::Embedding && std::ssize(given) != type.size)) return std::nullopt;
  std::vector<Value> elements;
  for (const Scalar& each : given) {
    const auto element = fit(each, type.kind == Kind::List ? type.element() : Kind::Double);
    if (!element) return std::nullopt;
    elements.push_back(*element);
  }
  return Value{elements};
}

std::optional<Value> fit_declared(const CallerValue& value, const cel::ColumnType& type) {
  const auto fitted = fit(value, type.rule_type().value());
  return fitted && within_width(*fitted, type) ? fitted : std::nullopt;
}

Scalar to_scalar(const Value& value, const cel::Type& type) {
  if (value.is_null()) return {};
  switch (type.kind) {
    case Kind::Bool: return value.is_true();
    case Kind::Int: return value.integer();
    case Kind::Uint: return std::get<std::uint64_t>(value.data);
    case Kind::String: return value.text();
    case Kind::Bytes: return base::hex(value.text());
    case Kind::Timestamp: return base::format_instant(value.integer());
    case Kind::Date: return base::format_date(value.integer());
    case Kind::Duration: return text::format_decimal(value.integer(), 6) + "s";
    case Kind::Decimal: return text::format_decimal(value.integer(), type.size);
    case Kind::Double: {
      const double number = std::get<double>(value.data);
      if (std::isnan(number)) return "nan";
      return std::isfinite(number) ? Scalar(number) : Scalar(fmt::format("{}", number));
    }
    default: return {};
  }
}

}  // namespace stipule::contract
