// The scalar operations of the rule language. None can throw: an error, such as an overflow, is an empty result.
// The interpreter and the SQL functions are both made from this one list, so they cannot disagree.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "cel/types.hpp"
#include "text/parse_value.hpp"

namespace stipule::cel::kernels {

using Int = std::int64_t;
using Uint = std::uint64_t;
using Text = std::string_view;
struct Bytes {
  std::string_view bytes;
};

template <class T>
std::optional<T> value_if(bool is_valid, T value) {
  return is_valid ? std::optional<T>(value) : std::nullopt;
}

template <class T>
std::optional<T> add(T a, T b) {
  const bool overflow = __builtin_add_overflow(a, b, &a);
  return value_if(!overflow, a);
}

template <class T>
std::optional<T> subtract(T a, T b) {
  const bool overflow = __builtin_sub_overflow(a, b, &a);
  return value_if(!overflow, a);
}

template <class T>
std::optional<T> multiply(T a, T b) {
  const bool overflow = __builtin_mul_overflow(a, b, &a);
  return value_if(!overflow, a);
}

template <class T>
bool can_divide(T a, T b) {
  return b != 0 && !(std::is_signed_v<T> && a == std::numeric_limits<T>::min() && b == static_cast<T>(-1));
}

template <class T>
std::optional<T> divide(T a, T b) {
  return can_divide(a, b) ? std::optional<T>(a / b) : std::nullopt;
}

template <class T>
std::optional<T> remainder(T a, T b) {
  return can_divide(a, b) ? std::optional<T>(a % b) : std::nullopt;
}

// Decimals are unscaled here. A result of more than 38 digits is an error.
inline std::optional<Int128> as_decimal(std::optional<Int128> value) {
  constexpr auto kLimit = power_of_ten<Int128>(kMaxDecimalDigits);
  return value && *value < kLimit && *value > -kLimit ? value : std::nullopt;
}
inline std::optional<Int128> add_decimal(Int128 a, Int128 b) { return as_decimal(add(a, b)); }
inline std::optional<Int128> subtract_decimal(Int128 a, Int128 b) { return as_decimal(subtract(a, b)); }
inline std::optional<Int128> multiply_decimal(Int128 a, Int128 b) { return as_decimal(multiply(a, b)); }

// In these three, `unit` is a power of ten that the compiler chose. This one gives the sign of `a * unit - b`.
inline Int compare_decimals(Int128 a, Int128 unit, Int128 b) {
  const std::optional<Int128> scaled = multiply(a, unit);
  if (!scaled) return a < 0 ? -1 : 1;
  return static_cast<Int>(*scaled > b) - static_cast<Int>(*scaled < b);
}

// Divides, and rounds a half away from zero.
inline Int128 round_decimal(Int128 value, Int128 unit) {
  unit = std::max<Int128>(unit, 1);
  const Int128 rest = value < 0 ? -(value % unit) : value % unit;
  return (value / unit) + (rest < unit - rest ? 0 : value < 0 ? -1 : 1);
}

inline std::optional<Int> int_of_decimal(Int128 value, Int128 unit) {
  const Int128 whole = value / std::max<Int128>(unit, 1);
  return value_if(whole == static_cast<Int>(whole), static_cast<Int>(whole));
}

template <class T>
Int128 decimal_of(T value) {
  return value;
}

inline double add_double(double a, double b) { return a + b; }
inline double subtract_double(double a, double b) { return a - b; }
inline double multiply_double(double a, double b) { return a * b; }
inline double divide_double(double a, double b) { return a / b; }
// SQL orders NaN above every number and equal to itself; CEL does not.
inline bool equal_double(double a, double b) { return a == b; }
inline bool less_double(double a, double b) { return a < b; }
inline bool less_equal_double(double a, double b) { return a <= b; }

inline std::optional<Int> within(Int value, Int min, Int max) { return value_if(value >= min && value <= max, value); }
// `unit` is a positive constant that the compiler chose.
inline Int floor_divide(Int value, Int unit) { return base::floor_divide(value, std::max<Int>(unit, 1)); }
inline Int floor_modulo(Int value, Int unit) {
  const Int rest = value % std::max<Int>(unit, 1);
  return rest < 0 ? rest + unit : rest;
}

inline Int year_of(Int days) { return static_cast<int>(base::civil_date(days).year()); }
inline Int month_of(Int days) { return Int{static_cast<unsigned>(base::civil_date(days).month())} - 1; }
inline Int day_of_month(Int days) { return Int{static_cast<unsigned>(base::civil_date(days).day())} - 1; }
inline Int day_of_year(Int days) {
  return days - std::chrono::sys_days(base::civil_date(days).year() / 1 / 1).time_since_epoch().count();
}
inline Int day_of_week(Int days) { return (floor_modulo(days, 7) + 4) % 7; }

inline std::optional<Int> int_of_uint(Uint value) { return value_if(value >> 63U == 0, static_cast<Int>(value)); }
inline std::optional<Uint> uint_of_int(Int value) { return value_if(value >= 0, static_cast<Uint>(value)); }
inline std::optional<Int> int_of_double(double value) {
  return value > -0x1p63 && value < 0x1p63 ? std::optional(static_cast<Int>(value)) : std::nullopt;
}
inline std::optional<Uint> uint_of_double(double value) {
  return value >= 0 && value < 0x1p64 ? std::optional(static_cast<Uint>(value)) : std::nullopt;
}
template <class T>
double double_of(T value) {
  return static_cast<double>(value);
}
template <class T>
std::string string_of(T value) {
  return std::to_string(value);
}

inline std::string concat(Text a, Text b) { return std::string(a).append(b); }
inline Int length(Text text) { return static_cast<Int>(base::character_count(text)); }
inline Int byte_length(Bytes value) { return std::ssize(value.bytes); }
inline bool starts_with(Text text, Text part) { return text.starts_with(part); }
inline bool ends_with(Text text, Text part) { return text.ends_with(part); }
inline bool contains(Text text, Text part) { return text.find(part) != Text::npos; }

inline std::string sha256_bytes(Bytes value) { return base::sha256_hex(value.bytes); }
inline std::string pseudonym_string(Text text, Bytes key) { return base::hmac_hex(key.bytes, text); }
inline std::string pseudonym_bytes(Bytes value, Bytes key) { return base::hmac_hex(key.bytes, value.bytes); }
inline Text redact(Text /*text*/) { return "***"; }

Text trim(Text text);
std::string partial(Text text, Int visible);
bool is_msisdn(Text text);
bool is_email(Text text);

// The kernels of the `sample` shape. Those not inline are in sampling.cpp.
Int bucket_of_bytes(Bytes value);
inline Int bucket_of_string(Text text) { return bucket_of_bytes({text}); }
inline std::string text_of_decimal(Int128 unscaled, Int scale) {
  return text::format_decimal(unscaled, static_cast<int>(scale));
}
std::string text_of_real(double value, Int width);
inline std::string text_of_instant(Int micros) { return base::format_instant(micros); }

template <auto Function>
struct Kernel {
  static constexpr auto kFunction = Function;
};

// Calls `visit(name, Kernel<function>())` for each kernel. The names are frozen: they are hashed into the names of
// stored columns, and registered as SQL functions.
template <class Visit>
void for_each(const Visit& visit) {
  visit("add_int", Kernel<&add<Int>>());
  visit("subtract_int", Kernel<&subtract<Int>>());
  visit("multiply_int", Kernel<&multiply<Int>>());
  visit("divide_int", Kernel<&divide<Int>>());
  visit("remainder_int", Kernel<&remainder<Int>>());
  visit("add_uint", Kernel<&add<Uint>>());
  visit("subtract_uint", Kernel<&subtract<Uint>>());
  visit("multiply_uint", Kernel<&multiply<Uint>>());
  visit("divide_uint", Kernel<&divide<Uint>>());
  visit("remainder_uint", Kernel<&remainder<Uint>>());
  visit("add_double", Kernel<&add_double>());
  visit("subtract_double", Kernel<&subtract_double>());
  visit("multiply_double", Kernel<&multiply_double>());
  visit("divide_double", Kernel<&divide_double>());
  visit("equal_double", Kernel<&equal_double>());
  visit("less_double", Kernel<&less_double>());
  visit("less_equal_double", Kernel<&less_equal_double>());
  visit("within", Kernel<&within>());
  visit("floor_divide", Kernel<&floor_divide>());
  visit("floor_modulo", Kernel<&floor_modulo>());
  visit("year_of", Kernel<&year_of>());
  visit("month_of", Kernel<&month_of>());
  visit("day_of_month", Kernel<&day_of_month>());
  visit("day_of_year", Kernel<&day_of_year>());
  visit("day_of_week", Kernel<&day_of_week>());
  visit("int_of_uint", Kernel<&int_of_uint>());
  visit("int_of_double", Kernel<&int_of_double>());
  visit("int_of_string", Kernel<&text::parse_int>());
  visit("uint_of_int", Kernel<&uint_of_int>());
  visit("uint_of_double", Kernel<&uint_of_double>());
  visit("uint_of_string", Kernel<&text::parse_uint>());
  visit("double_of_int", Kernel<&double_of<Int>>());
  visit("double_of_uint", Kernel<&double_of<Uint>>());
  visit("double_of_string", Kernel<&text::parse_double>());
  visit("string_of_int", Kernel<&string_of<Int>>());
  visit("string_of_uint", Kernel<&string_of<Uint>>());
  visit("concat", Kernel<&concat>());
  visit("length", Kernel<&length>());
  visit("byte_length", Kernel<&byte_length>());
  visit("starts_with", Kernel<&starts_with>());
  visit("ends_with", Kernel<&ends_with>());
  visit("contains", Kernel<&contains>());
  visit("lower_ascii", Kernel<&base::lower>());
  visit("upper_ascii", Kernel<&base::upper>());
  visit("trim", Kernel<&trim>());
  visit("sha256_string", Kernel<&base::sha256_hex>());
  visit("sha256_bytes", Kernel<&sha256_bytes>());
  visit("pseudonym_string", Kernel<&pseudonym_string>());
  visit("pseudonym_bytes", Kernel<&pseudonym_bytes>());
  visit("redact", Kernel<&redact>());
  visit("partial", Kernel<&partial>());
  visit("is_msisdn", Kernel<&is_msisdn>());
  visit("is_email", Kernel<&is_email>());
  visit("bucket_of_bytes", Kernel<&bucket_of_bytes>());
  visit("bucket_of_string", Kernel<&bucket_of_string>());
  visit("text_of_decimal", Kernel<&text_of_decimal>());
  visit("text_of_real", Kernel<&text_of_real>());
  visit("text_of_date", Kernel<&base::format_date>());
  visit("text_of_instant", Kernel<&text_of_instant>());
  visit("add_decimal", Kernel<&add_decimal>());
  visit("subtract_decimal", Kernel<&subtract_decimal>());
  visit("multiply_decimal", Kernel<&multiply_decimal>());
  visit("compare_decimals", Kernel<&compare_decimals>());
  visit("round_decimal", Kernel<&round_decimal>());
  visit("int_of_decimal", Kernel<&int_of_decimal>());
  visit("double_of_decimal", Kernel<&double_of<Int128>>());
  visit("decimal_of_int", Kernel<&decimal_of<Int>>());
  visit("decimal_of_uint", Kernel<&decimal_of<Uint>>());
  visit("spells_uuid", Kernel<&text::is_uuid>());
}

template <class T>
constexpr bool kIsOptional = false;
template <class T>
constexpr bool kIsOptional<std::optional<T>> = true;

}  // namespace stipule::cel::kernels
