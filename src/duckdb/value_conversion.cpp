#include "duckdb/value_conversion.hpp"

#include <bit>

#include <duckdb/common/arrow/arrow.hpp>

#include "base/strings.hpp"

namespace stipule::db {
namespace {

using cel::ColumnKind;
using cel::ColumnType;

constexpr std::string_view kArrowUnits = "smun";

}  // namespace

duckdb::Value to_duck(const cel::Value& value, const LogicalType& type) {
  return std::visit(
      [&]<class T>(const T& data) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return duckdb::Value(type);
        } else if constexpr (std::is_same_v<T, std::string>) {
          if (type.id() == LogicalTypeId::UUID) return duckdb::Value::UUID(data);
          return type.id() == LogicalTypeId::BLOB ? duckdb::Value::BLOB_RAW(data) : duckdb::Value(data);
        } else if constexpr (std::is_same_v<T, cel::Int128>) {
          return duckdb::Value::DECIMAL(std::bit_cast<duckdb::hugeint_t>(data), cel::kMaxDecimalDigits, 0);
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
    case LogicalTypeId::DOUBLE:
      return {value.GetValue<double>()};
      // `GetValue` would read a decimal by way of a double.
    case LogicalTypeId::DECIMAL: return {std::bit_cast<cel::Int128>(duckdb::IntegralValue::Get(value))};
    case LogicalTypeId::UUID: return {value.ToString()};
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
  if (type.IsJSONType()) return ColumnType::of(ColumnKind::Json);
  if (base::is_any_of(id, VARCHAR, ENUM, SQLNULL)) return ColumnType::of(ColumnKind::Utf8);
  if (base::is_any_of(id, TIMESTAMP, TIMESTAMP_SEC, TIMESTAMP_MS)) return ColumnType::zoneless_timestamp();
  if (base::is_any_of(id, TIMESTAMP_TZ, TIMESTAMP_NS))
    return ColumnType::of(ColumnKind::Timestamp, 0, id == TIMESTAMP_NS ? 9 : 6);
  if (id == TIME) return ColumnType::of(ColumnKind::Time);
  if (id == UUID) return ColumnType::of(ColumnKind::Uuid);
  if (id == MAP)
    return ColumnType::map_of(column_type_of(duckdb::MapType::KeyType(type)),
                              column_type_of(duckdb::MapType::ValueType(type)));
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
  } else if (type.kind == ColumnKind::Timestamp) {
    type.is_zoneless = format.starts_with("ts") && format.ends_with(':');
  } else if (format == "+m") {
    refine_from_arrow_field(type, *arrow.children[0]);
  } else if (arrow.n_children == std::ssize(type.children)) {
    for (std::size_t i = 0; i < type.children.size(); ++i)
      refine_from_arrow_field(type.children[i].type, *arrow.children[i]);
  }
}

char arrow_unit(int scale) { return kArrowUnits.at(static_cast<std::size_t>(scale / 3)); }

}  // namespace stipule::db
