#include "storage/iceberg/primitive_values.hpp"

#include <cmath>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

constexpr std::size_t kMaxBoundBytes = 64;

std::size_t decimal_bytes(const DecimalType& decimal) {
  return static_cast<std::size_t>(std::ceil(((decimal.precision * std::log2(10)) + 1) / 8));
}

template <class T>
T require_parsed(const std::optional<T>& value, const std::string& text, const std::string& type) {
  if (!value)
    fail_for_caller(ErrorCode::InvalidInput, "`{}` cannot name an Iceberg partition of type {}", base::excerpt(text),
                    type);
  return *value;
}

}  // namespace

std::optional<DecimalType> decimal_of(const std::string& type) {
  if (!type.starts_with("decimal(") || !type.ends_with(')')) return std::nullopt;
  const std::vector<std::string> parts = base::split(type.substr(8, type.size() - 9), ',');
  const auto precision = text::parse_int(base::trim(parts.front()));
  const auto scale = text::parse_int(base::trim(parts.back()));
  if (!precision || !scale || *precision > 38 || *scale < 0 || *scale > *precision) return std::nullopt;
  return DecimalType{static_cast<int>(*precision), static_cast<int>(*scale)};
}

__int128 unscaled(const std::string& big_endian) {
  __int128 value = !big_endian.empty() && static_cast<signed char>(big_endian[0]) < 0 ? -1 : 0;
  for (const char byte : big_endian) value = (value << 8) | static_cast<unsigned char>(byte);
  return value;
}

std::string decimal_text(__int128 unscaled, int scale) {
  std::string digits = fmt::format("{:0{}}", unscaled < 0 ? -unscaled : unscaled, scale + 1);
  if (scale > 0) digits.insert(digits.size() - static_cast<std::size_t>(scale), ".");
  return (unscaled < 0 ? "-" : "") + digits;
}

std::string without_sign_padding(std::string big_endian) {
  while (big_endian.size() > 1 && big_endian[0] == (static_cast<signed char>(big_endian[1]) < 0 ? '\xff' : '\0'))
    big_endian.erase(0, 1);
  return big_endian;
}

bool can_name_partition(const Json& type) {
  return type.is_string() && (decimal_of(type) || base::is_any_of(type, "boolean", "int", "long", "float", "double",
                                                                  "string", "date", "timestamp", "timestamptz"));
}

Json avro_type(const std::string& type, int field_id) {
  if (const auto decimal = decimal_of(type)) {
    return {{"type", "fixed"},
            {"name", fmt::format("decimal{}", field_id)},
            {"size", decimal_bytes(*decimal)},
            {"logicalType", "decimal"},
            {"precision", decimal->precision},
            {"scale", decimal->scale}};
  }
  if (type == "date") return {{"type", "int"}, {"logicalType", "date"}};
  if (!type.starts_with("timestamp")) return type;
  return {{"type", "long"}, {"logicalType", "timestamp-micros"}, {"adjust-to-utc", type == "timestamptz"}};
}

std::string partition_text(const Json& value, const std::string& type) {
  if (const auto decimal = decimal_of(type)) return decimal_text(unscaled(bytes_of(value)), decimal->scale);
  if (type == "string") return value;
  if (type == "date") return base::format_date(value);
  if (type.starts_with("timestamp")) return base::format_instant(value);
  return value.is_number_float() ? fmt::format("{}", value.get<double>()) : value.dump();
}

Json partition_value(const std::string& text, const std::string& type) {
  if (const auto decimal = decimal_of(type)) {
    __int128 value = require_parsed(text::parse_decimal(text, decimal->precision, decimal->scale), text, type);
    std::string big_endian(decimal_bytes(*decimal), '\0');
    for (auto byte = big_endian.rbegin(); byte != big_endian.rend(); ++byte, value >>= 8)
      *byte = static_cast<char>(value);
    return avro_binary(big_endian);
  }
  if (type == "boolean") return require_parsed(text::parse_bool(text), text, type);
  if (type == "int" || type == "long") return require_parsed(text::parse_int(text), text, type);
  if (type == "float" || type == "double") return require_parsed(text::parse_double(text), text, type);
  if (type == "date") return require_parsed(text::parse_date(text), text, type);
  if (type.starts_with("timestamp")) return require_parsed(text::parse_timestamp(text), text, type).micros;
  return text;
}

Json encode_bound(std::string plain, const base::ColumnMetrics& metrics, const std::string& type) {
  if (plain.size() > kMaxBoundBytes || (base::is_any_of(type, "long", "double") && plain.size() != 8)) return nullptr;
  if (!decimal_of(type)) return avro_binary(plain);
  if (metrics.is_little_endian) std::ranges::reverse(plain);
  return avro_binary(without_sign_padding(std::move(plain)));
}

}  // namespace stipule::iceberg
