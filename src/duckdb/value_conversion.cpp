#include "duckdb/value_conversion.hpp"

#include <charconv>
#include <cmath>
#include <limits>

#include <duckdb/common/arrow/arrow.hpp>

#include "base/strings.hpp"
#include "duckdb/session.hpp"
#include "text/numbers.hpp"
#include "text/parse_value.hpp"

namespace stipule::db {
namespace {

using cel::ColumnKind;
using cel::ColumnType;
using MaybeInt128 = std::optional<__int128>;

constexpr std::string_view kArrowUnits = "smun";

MaybeInt128 in_range(MaybeInt128 value, __int128 min, __int128 max) {
  return value && *value >= min && *value <= max ? value : std::nullopt;
}

MaybeInt128 parse_instant(std::string_view text, int scale) {
  const auto instant = text::parse_timestamp(text);
  if (!instant) return std::nullopt;
  if (scale < 9) return instant->extra_nanos == 0 ? MaybeInt128(instant->micros) : std::nullopt;
  // The two ends of the range stand for infinity.
  constexpr std::int64_t kMaxNanos = std::numeric_limits<std::int64_t>::max() - 1;
  return in_range((static_cast<__int128>(instant->micros) * 1000) + instant->extra_nanos, -kMaxNanos, kMaxNanos);
}

MaybeInt128 parse_duration(std::string_view text, int scale) {
  if (const auto units = text::parse_int(text)) return *units;
  const auto nanos = text::parse_duration_nanos(text);
  const std::int64_t unit = cel::power_of_ten(9 - scale);
  return nanos && *nanos % unit == 0 ? MaybeInt128(*nanos / unit) : std::nullopt;
}

// Parses any type that is stored in an integer.
MaybeInt128 parse_integral(std::string_view text, const ColumnType& type) {
  const __int128 span = static_cast<__int128>(1) << std::min(type.width, 64);
  switch (type.kind) {
    case ColumnKind::Bool: return text::parse_bool(text);
    case ColumnKind::Int: return in_range(text::parse_int(text), -span / 2, (span / 2) - 1);
    case ColumnKind::Uint: return in_range(text::parse_uint(text), 0, span - 1);
    case ColumnKind::Decimal: return text::parse_decimal(text, type.width, type.scale);
    case ColumnKind::Date: return text::parse_date(text);
    case ColumnKind::Timestamp: return parse_instant(text, type.scale);
    case ColumnKind::Duration: return parse_duration(text, type.scale);
    default: return std::nullopt;
  }
}

// Whether the float gives these digits back: in its shortest form, or when it is printed with as many.
template <class Float>
bool keeps_digits(std::string_view text, Float stored) {
  constexpr std::size_t kSureDigits = std::numeric_limits<Float>::digits10;
  if (text.size() <= kSureDigits || (text.size() == kSureDigits + 1 && base::contains(text, '.'))) return true;
  std::array<char, 32> buffer{};
  const std::string_view shortest(buffer.begin(), std::to_chars(buffer.begin(), buffer.end(), stored).ptr);
  if (text == shortest) return true;
  const auto digits = text::BigDecimal::parse(text);
  return digits && (digits == text::BigDecimal::parse(shortest) || digits->round_trips(stored));
}

std::optional<double> parse_real(std::string_view text, int width) {
  const auto value = text::parse_double(text);
  if (!value || !std::isfinite(*value)) return value;
  const double stored = width == 32 ? static_cast<float>(*value) : *value;
  if (!std::isfinite(stored) || (stored == 0 && *value != 0)) return std::nullopt;
  // The zeros at the end of a whole number are digits too.
  const bool is_large_whole = std::abs(stored) >= 0x1p24 && text.find_first_of(".eE") == std::string_view::npos;
  if (is_large_whole)
    return text::parse_decimal(text, 38, 0) == text::parse_decimal(fmt::format("{:.0f}", stored), 38, 0) ? value
                                                                                                         : std::nullopt;
  return (width == 32 ? keeps_digits(text, static_cast<float>(stored)) : keeps_digits(text, stored)) ? value
                                                                                                     : std::nullopt;
}

bool is_text_or_bytes(const ColumnType& type) {
  return base::is_any_of(type.kind, ColumnKind::Utf8, ColumnKind::LargeUtf8, ColumnKind::Binary);
}

}  // namespace

duckdb::Value to_duck(const cel::Value& value, const LogicalType& type) {
  return std::visit(
      [&]<class T>(const T& data) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return duckdb::Value(type);
        } else if constexpr (std::is_same_v<T, std::string>) {
          return type.id() == LogicalTypeId::BLOB ? duckdb::Value::BLOB_RAW(data) : duckdb::Value(data);
        } else if constexpr (std::is_same_v<T, std::vector<cel::Value>>) {
          const LogicalType& element = duckdb::ListType::GetChildType(type);
          duckdb::vector<duckdb::Value> elements;
          for (const cel::Value& each : data) elements.push_back(to_duck(each, element));
          return duckdb::Value::LIST(element, std::move(elements));
        } else {
          return duckdb::Value::CreateValue(data);
        }
      },
      value.data);
}

cel::Value from_duck(const duckdb::Value& value) {
  if (value.IsNull()) return {};
  switch (value.type().id()) {
    case LogicalTypeId::BOOLEAN: return {value.GetValue<bool>()};
    case LogicalTypeId::UBIGINT: return {value.GetValue<std::uint64_t>()};
    case LogicalTypeId::DOUBLE: return {value.GetValue<double>()};
    case LogicalTypeId::VARCHAR:
    case LogicalTypeId::BLOB: return {duckdb::StringValue::Get(value)};
    case LogicalTypeId::LIST: {
      std::vector<cel::Value> elements;
      for (const duckdb::Value& each : duckdb::ListValue::GetChildren(value)) elements.push_back(from_duck(each));
      return {elements};
    }
    default: return {value.GetValue<std::int64_t>()};
  }
}

ColumnType column_type_of(const LogicalType& type) {
  using enum LogicalTypeId;
  const auto bits = [&] { return static_cast<int>(8 * duckdb::GetTypeIdSize(type.InternalType())); };
  const LogicalTypeId id = type.id();
  if (base::is_any_of(id, TINYINT, SMALLINT, INTEGER, BIGINT)) return ColumnType::of(ColumnKind::Int, bits());
  if (base::is_any_of(id, UTINYINT, USMALLINT, UINTEGER, UBIGINT)) return ColumnType::of(ColumnKind::Uint, bits());
  if (base::is_any_of(id, FLOAT, DOUBLE)) return ColumnType::of(ColumnKind::Float, bits());
  if (base::is_any_of(id, VARCHAR, ENUM, SQLNULL)) return ColumnType::of(ColumnKind::Utf8);
  if (base::is_any_of(id, TIMESTAMP, TIMESTAMP_TZ, TIMESTAMP_SEC, TIMESTAMP_MS, TIMESTAMP_NS)) {
    return ColumnType::of(ColumnKind::Timestamp, 0, id == TIMESTAMP_NS ? 9 : 6);
  }
  if (id == BOOLEAN) return ColumnType::of(ColumnKind::Bool);
  if (id == BLOB) return ColumnType::of(ColumnKind::Binary);
  if (id == DATE) return ColumnType::of(ColumnKind::Date);
  if (id == DECIMAL) {
    return ColumnType::of(ColumnKind::Decimal, duckdb::DecimalType::GetWidth(type),
                          duckdb::DecimalType::GetScale(type));
  }
  if (id == LIST) return ColumnType::list_of(column_type_of(duckdb::ListType::GetChildType(type)));
  if (id == ARRAY) {
    const LogicalType& element = duckdb::ArrayType::GetChildType(type);
    if (element.id() != FLOAT) return ColumnType::list_of(column_type_of(element));
    return ColumnType::of(ColumnKind::Embedding, static_cast<int>(duckdb::ArrayType::GetSize(type)));
  }
  if (id != STRUCT || duckdb::StructType::IsUnnamed(type)) return {.kind = ColumnKind::Opaque, .sql = type.ToString()};
  ColumnType result = ColumnType::of(ColumnKind::Struct);
  for (const auto& [name, child] : duckdb::StructType::GetChildTypes(type)) {
    result.children.push_back({name, column_type_of(child)});
  }
  return result;
}

void refine_from_arrow_field(ColumnType& type, const ArrowSchema& arrow) {
  const std::string_view format = arrow.format;
  if (format.size() == 3 && format.starts_with("tD") && type == ColumnType::of(ColumnKind::Int, 64)) {
    type = ColumnType::of(ColumnKind::Duration, 0, 3 * static_cast<int>(kArrowUnits.find(format[2])));
  } else if (format.starts_with("+w:") && type == ColumnType::list_of(ColumnType::of(ColumnKind::Float, 32))) {
    type = ColumnType::parse(fmt::format("fixed_size_list<float32, {}>", format.substr(3))).value_or(type);
  } else if (arrow.n_children == std::ssize(type.children)) {
    for (std::size_t i = 0; i < type.children.size(); ++i)
      refine_from_arrow_field(type.children[i].type, *arrow.children[i]);
  }
}

char arrow_unit(int scale) { return kArrowUnits.at(static_cast<std::size_t>(scale / 3)); }

bool parses_as(std::string_view text, const ColumnType& type) {
  if (is_text_or_bytes(type)) return type.kind == ColumnKind::Binary || base::is_utf8(text);
  return type.kind == ColumnKind::Float ? parse_real(text, type.width).has_value()
                                        : parse_integral(text, type).has_value();
}

bool parse_into(Vector& vector, idx_t row, std::string_view text, const ColumnType& type) {
  if (is_text_or_bytes(type)) {
    duckdb::FlatVector::GetData<duckdb::string_t>(vector)[row] =
        duckdb::StringVector::AddStringOrBlob(vector, {text.data(), static_cast<std::uint32_t>(text.size())});
    return true;
  }
  if (type.kind == ColumnKind::Float) {
    const auto real = parse_real(text, type.width);
    if (real && type.width == 32) duckdb::FlatVector::GetData<float>(vector)[row] = static_cast<float>(*real);
    if (real && type.width == 64) duckdb::FlatVector::GetData<double>(vector)[row] = *real;
    return real.has_value();
  }
  const MaybeInt128 value = parse_integral(text, type);
  if (!value) return false;
  // The value is in range, so its low bytes are all of it.
  static_assert(std::endian::native == std::endian::little);
  const idx_t width = duckdb::GetTypeIdSize(vector.GetType().InternalType());
  std::memcpy(duckdb::FlatVector::GetData(vector) + (row * width), &*value, width);
  return true;
}

}  // namespace stipule::db
