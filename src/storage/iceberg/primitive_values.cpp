#include "storage/iceberg/primitive_values.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

using base::BoundKind;

constexpr std::size_t kMaxBoundBytes = 64;
constexpr std::int64_t kUuidBytes = 16;

std::size_t decimal_bytes(const DecimalType& decimal) {
  return static_cast<std::size_t>(std::ceil(((decimal.precision * std::log2(10)) + 1) / 8));
}

// A decimal is stored as its unscaled value, in big-endian two's complement.
__int128 unscaled(const std::string& big_endian) {
  auto value =
      static_cast<unsigned __int128>(!big_endian.empty() && static_cast<signed char>(big_endian[0]) < 0 ? -1 : 0);
  for (const char byte : big_endian) value = (value << 8U) | static_cast<unsigned char>(byte);
  return static_cast<__int128>(value);
}

std::string big_endian_of(__int128 value, std::size_t size) {
  std::string bytes(size, '\0');
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, value >>= 8) *byte = static_cast<char>(value);
  return bytes;
}

std::string without_sign_padding(std::string big_endian) {
  while (big_endian.size() > 1 && big_endian[0] == (static_cast<signed char>(big_endian[1]) < 0 ? '\xff' : '\0'))
    big_endian.erase(0, 1);
  return big_endian;
}

BoundKind kind_of(const std::string& type) { return open_bounds(type).value().kind; }

// How many of a comparable value's units make one of those that the type stores.
std::int64_t unit_of(const std::string& type) { return base::is_any_of(type, "timestamp", "timestamptz") ? 1000 : 1; }

std::int64_t stored_integer(const BoundValue& value, const std::string& type) {
  return static_cast<std::int64_t>(std::get<__int128>(value) / unit_of(type));
}

template <class Number>
std::string little_endian_of(Number number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof number>>(number);
  return {bytes.begin(), bytes.end()};
}

template <class Number>
Number from_little_endian(const std::string& bytes) {
  Number number = 0;
  std::memcpy(&number, bytes.data(), sizeof number);
  return number;
}

std::optional<BoundValue> parse_value(const std::string& text, const std::string& type) {
  const auto integer = [](const auto& parsed) {
    return parsed ? std::optional<BoundValue>(static_cast<__int128>(*parsed)) : std::nullopt;
  };
  switch (kind_of(type)) {
    case BoundKind::Number:
      if (const auto decimal = decimal_of(type))
        return integer(text::parse_decimal(text, decimal->precision, decimal->scale));
      return type == "boolean" ? integer(text::parse_bool(text)) : integer(text::parse_int(text));
    case BoundKind::Date: return integer(text::parse_date(text));
    case BoundKind::Time: return integer(text::parse_time_of_day(text));
    case BoundKind::Instant: {
      const auto instant = text::parse_timestamp(text);
      return instant ? std::optional<BoundValue>((__int128{instant->micros} * 1000) + instant->extra_nanos)
                     : std::nullopt;
    }
    case BoundKind::Real: {
      const auto real = text::parse_double(text);
      return real ? std::optional<BoundValue>(type == "float" ? static_cast<float>(*real) : *real) : std::nullopt;
    }
    case BoundKind::Uuid: return text::is_uuid(text) ? std::optional<BoundValue>(base::uuid_bytes(text)) : std::nullopt;
    case BoundKind::Bytes: break;
  }
  const auto length = fixed_length(type);
  return !length || length == std::ssize(text) ? std::optional<BoundValue>(text) : std::nullopt;
}

}  // namespace

std::optional<DecimalType> decimal_of(const std::string& type) {
  if (!type.starts_with("decimal(") || !type.ends_with(')')) return std::nullopt;
  const std::vector<std::string> parts = base::split(type.substr(8, type.size() - 9), ',');
  if (parts.size() != 2) return std::nullopt;
  const auto precision = text::parse_int(base::trim(parts.front()));
  const auto scale = text::parse_int(base::trim(parts.back()));
  if (!precision || !scale || *precision < 1 || *precision > 38 || *scale < 0 || *scale > *precision)
    return std::nullopt;
  return DecimalType{static_cast<int>(*precision), static_cast<int>(*scale)};
}

std::optional<std::int64_t> fixed_length(const std::string& type) {
  if (!type.starts_with("fixed[") || !type.ends_with(']')) return std::nullopt;
  return text::parse_int(type.substr(6, type.size() - 7));
}

bool can_name_partition(const Json& type) {
  return type.is_string() && (decimal_of(type) || base::is_any_of(type, "boolean", "int", "long", "float", "double",
                                                                  "string", "date", "timestamp", "timestamptz"));
}

std::optional<base::ColumnBounds> open_bounds(const Json& type) {
  static const std::map<std::string, BoundKind> kKinds = {{"boolean", BoundKind::Number},
                                                          {"int", BoundKind::Number},
                                                          {"long", BoundKind::Number},
                                                          {"float", BoundKind::Real},
                                                          {"double", BoundKind::Real},
                                                          {"date", BoundKind::Date},
                                                          {"time", BoundKind::Time},
                                                          {"timestamp", BoundKind::Instant},
                                                          {"timestamptz", BoundKind::Instant},
                                                          {"timestamp_ns", BoundKind::Instant},
                                                          {"timestamptz_ns", BoundKind::Instant},
                                                          {"string", BoundKind::Bytes},
                                                          {"binary", BoundKind::Bytes},
                                                          {"uuid", BoundKind::Uuid}};
  if (!type.is_string()) return std::nullopt;
  const auto& name = type.get_ref<const std::string&>();
  if (const auto found = kKinds.find(name); found != kKinds.end()) return base::ColumnBounds{found->second};
  if (const auto decimal = decimal_of(name)) return base::ColumnBounds{BoundKind::Number, decimal->scale};
  return fixed_length(name) ? std::optional(base::ColumnBounds{BoundKind::Bytes}) : std::nullopt;
}

Json avro_type(const std::string& type, int field_id) {
  const auto fixed = [&](std::int64_t size) {
    return Json{{"type", "fixed"}, {"name", fmt::format("fixed{}", field_id)}, {"size", size}};
  };
  if (const auto decimal = decimal_of(type)) {
    Json avro = fixed(static_cast<std::int64_t>(decimal_bytes(*decimal)));
    avro.update({{"logicalType", "decimal"}, {"precision", decimal->precision}, {"scale", decimal->scale}});
    return avro;
  }
  if (const auto length = fixed_length(type)) return fixed(*length);
  if (type == "uuid") {
    Json avro = fixed(kUuidBytes);
    avro["logicalType"] = "uuid";
    return avro;
  }
  if (type == "binary") return "bytes";
  if (type == "date") return {{"type", "int"}, {"logicalType", "date"}};
  if (type == "time") return {{"type", "long"}, {"logicalType", "time-micros"}};
  if (!type.starts_with("timestamp")) return type;
  return {{"type", "long"},
          {"logicalType", type.ends_with("_ns") ? "timestamp-nanos" : "timestamp-micros"},
          {"adjust-to-utc", type.starts_with("timestamptz")}};
}

BoundValue from_manifest(const Json& value, const std::string& type) {
  if (decimal_of(type)) return unscaled(avro::bytes_of(value));
  if (type == "boolean") return __int128{value.get<bool>() ? 1 : 0};
  switch (kind_of(type)) {
    case BoundKind::Real: return value.get<double>();
    case BoundKind::Uuid:
      // Avro has two forms of a UUID.
      if (value.is_string()) return from_text(value, type);
      [[fallthrough]];
    case BoundKind::Bytes: return value.is_string() ? value.get<std::string>() : avro::bytes_of(value);
    default: return __int128{value.get<std::int64_t>()} * unit_of(type);
  }
}

Json to_manifest(const BoundValue& value, const std::string& type) {
  if (const auto decimal = decimal_of(type))
    return avro::binary(big_endian_of(std::get<__int128>(value), decimal_bytes(*decimal)));
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* bytes = std::get_if<std::string>(&value))
    return type == "string" ? Json(*bytes) : avro::binary(*bytes);
  return type == "boolean" ? Json(std::get<__int128>(value) != 0) : Json(stored_integer(value, type));
}

BoundValue from_text(const std::string& text, const std::string& type) {
  auto value = parse_value(text, type);
  if (!value)
    fail_for_caller(ErrorCode::InvalidInput, "`{}` cannot name an Iceberg partition of type {}", base::excerpt(text),
                    type);
  return std::move(*value);
}

std::string to_text(const BoundValue& value, const std::string& type) {
  if (const auto decimal = decimal_of(type)) return text::format_decimal(std::get<__int128>(value), decimal->scale);
  // A far year would wrap round to a near one. This text is no time, so whoever reads it fails.
  if (const BoundKind kind = kind_of(type); base::is_any_of(kind, BoundKind::Date, BoundKind::Instant)) {
    const __int128 micros =
        kind == BoundKind::Date ? std::get<__int128>(value) * base::kMicrosPerDay : std::get<__int128>(value) / 1000;
    if (micros < base::kMinInstant || micros > base::kMaxInstant) return fmt::format("{} microseconds", micros);
  }
  switch (kind_of(type)) {
    case BoundKind::Number: return to_manifest(value, type).dump();
    case BoundKind::Date: return base::format_date(stored_integer(value, type));
    case BoundKind::Time: return text::format_time_of_day(stored_integer(value, type));
    case BoundKind::Real: return fmt::format("{}", std::get<double>(value));
    case BoundKind::Bytes: return std::get<std::string>(value);
    case BoundKind::Uuid: return base::uuid_text(std::get<std::string>(value));
    case BoundKind::Instant: break;
  }
  const __int128 nanos = std::get<__int128>(value);
  const auto extra = static_cast<int>(((nanos % 1000) + 1000) % 1000);
  std::string instant = base::format_instant(static_cast<std::int64_t>((nanos - extra) / 1000), extra);
  // A time with no zone must be read as one, and is also read as UTC.
  if (!type.starts_with("timestamptz")) instant.pop_back();
  return instant;
}

std::string default_text(const Json& value, const std::string& type) {
  if (!value.is_string()) return value.dump();
  if (type != "binary" && !fixed_length(type)) return value;
  const auto bytes = base::unhex(base::lower(value.get<std::string>()));
  if (!bytes)
    fail_state("the default `{}` of an Iceberg column is not hexadecimal", base::excerpt(value.get<std::string>()));
  return *bytes;
}

std::optional<BoundValue> from_bytes(const std::string& bytes, const std::string& type) {
  if (decimal_of(type))
    return !bytes.empty() && bytes.size() <= sizeof(__int128) ? std::optional<BoundValue>(unscaled(bytes))
                                                              : std::nullopt;
  const BoundKind kind = kind_of(type);
  if (kind == BoundKind::Bytes) return bytes;
  if (kind == BoundKind::Real && base::is_any_of(bytes.size(), sizeof(float), sizeof(double))) {
    const double real =
        bytes.size() == sizeof(float) ? from_little_endian<float>(bytes) : from_little_endian<double>(bytes);
    return std::isnan(real) ? std::nullopt : std::optional<BoundValue>(real);
  }
  // Writers disagree on the order of UUIDs.
  if (base::is_any_of(kind, BoundKind::Real, BoundKind::Uuid)) return std::nullopt;
  if (type == "boolean")
    return bytes.size() == 1 ? std::optional<BoundValue>(__int128{bytes[0] != 0 ? 1 : 0}) : std::nullopt;
  if (bytes.size() == sizeof(std::int64_t) && !base::is_any_of(type, "int", "date"))
    return __int128{from_little_endian<std::int64_t>(bytes)} * unit_of(type);
  const bool is_int = bytes.size() == sizeof(std::int32_t) && base::is_any_of(kind, BoundKind::Number, BoundKind::Date);
  return is_int ? std::optional<BoundValue>(__int128{from_little_endian<std::int32_t>(bytes)}) : std::nullopt;
}

std::string to_bytes(const BoundValue& value, const std::string& type) {
  if (decimal_of(type)) return without_sign_padding(big_endian_of(std::get<__int128>(value), sizeof(__int128)));
  if (const auto* bytes = std::get_if<std::string>(&value)) return *bytes;
  if (const auto* real = std::get_if<double>(&value))
    return type == "float" ? little_endian_of(static_cast<float>(*real)) : little_endian_of(*real);
  const std::size_t size = type == "boolean" ? 1 : base::is_any_of(type, "int", "date") ? 4 : 8;
  return little_endian_of(stored_integer(value, type)).substr(0, size);
}

Json encode_bound(std::string plain, const base::ColumnMetrics& metrics, const std::string& type) {
  const auto bounds = open_bounds(type);
  if (!bounds || bounds->kind == BoundKind::Uuid || plain.size() > kMaxBoundBytes) return nullptr;
  if ((base::is_any_of(type, "long", "double") || bounds->kind == BoundKind::Instant) && plain.size() != 8)
    return nullptr;
  if (!decimal_of(type)) return avro::binary(plain);
  if (metrics.is_little_endian) std::ranges::reverse(plain);
  return avro::binary(without_sign_padding(std::move(plain)));
}

}  // namespace stipule::iceberg
