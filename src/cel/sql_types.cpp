#include "cel/sql_types.hpp"

#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.hpp"

namespace stipule::cel {
namespace {

std::string cast_sql(const std::string& sql, std::string_view type) { return fmt::format("CAST({} AS {})", sql, type); }

std::string rescale(const std::string& sql, int from, int to) {
  if (from == to) return sql;
  return fmt::format("stipule_{}({}, {})", from < to ? "multiply_int" : "floor_divide", sql,
                     power_of_ten(std::abs(from - to)));
}

// An inner lambda hides the outer one's element, which it has no need of.
std::string each_element(const std::string& sql, const std::function<std::string(const std::string&)>& convert) {
  const std::string element = "_stipule_e";
  const std::string converted = convert(element);
  return converted == element ? sql : fmt::format("list_transform({}, lambda {}: {})", sql, element, converted);
}

std::string sql_type(const ColumnType& type, ValueForm form) {
  static const std::map<int, std::string> kIntegers = {
      {8, "TINYINT"}, {16, "SMALLINT"}, {32, "INTEGER"}, {64, "BIGINT"}};
  const bool exposed = form != ValueForm::Stored;
  switch (type.kind) {
    case ColumnKind::Bool: return "BOOLEAN";
    case ColumnKind::Int: return kIntegers.at(type.width);
    case ColumnKind::Uint: return "U" + kIntegers.at(type.width);
    case ColumnKind::Float: return type.width == 32 ? "FLOAT" : "DOUBLE";
    case ColumnKind::Utf8:
    case ColumnKind::LargeUtf8: return "VARCHAR";
    case ColumnKind::Json: return "JSON";
    case ColumnKind::Uuid: return "UUID";
    case ColumnKind::Binary: return "BLOB";
    case ColumnKind::Timestamp:
      return type.scale == 9 ? "TIMESTAMP_NS" : type.is_zoneless ? "TIMESTAMP" : "TIMESTAMPTZ";
    case ColumnKind::Time: return "TIME";
    // Parquet's own interval keeps only milliseconds.
    case ColumnKind::Duration: return exposed ? "INTERVAL" : "BIGINT";
    case ColumnKind::Date: return "DATE";
    case ColumnKind::Decimal: return fmt::format("DECIMAL({},{})", type.width, type.scale);
    case ColumnKind::List: return sql_type(type.element(), form) + "[]";
    case ColumnKind::Map: return fmt::format("MAP({}, {})", sql_type(type.key(), form), sql_type(type.value(), form));
    case ColumnKind::Embedding: return exposed ? fmt::format("FLOAT[{}]", type.width) : "FLOAT[]";
    case ColumnKind::Opaque: return type.sql;
    case ColumnKind::Struct: break;
  }
  std::vector<std::string> fields;
  fields.reserve(type.children.size());
  for (const Field& field : type.children) fields.push_back(quote_name(field.name) + " " + sql_type(field.type, form));
  return fmt::format("STRUCT({})", fmt::join(fields, ", "));
}

std::string convert_scalar(const std::string& sql, const ColumnType& stored, const ColumnType& declared,
                           ValueForm form) {
  // Widening would cut the nanoseconds.
  if (declared.kind == ColumnKind::Timestamp && declared.scale == 9 && stored.scale == 9) return sql;
  if (declared.is_number() && declared.width >= stored.width) return cast_sql(sql, sql_type(declared, form));
  std::string narrowed = narrow_sql(widen_sql(sql, stored), declared, form);
  if (!base::is_any_of(declared.kind, ColumnKind::Int, ColumnKind::Uint, ColumnKind::Decimal)) return narrowed;
  if (form == ValueForm::ExposedOrNull) return fmt::format("CASE WHEN {0} = {1} THEN {0} END", narrowed, sql);
  return fmt::format("CASE WHEN {0} IS NOT DISTINCT FROM {1} THEN {0} ELSE stipule_misfit('{2}', '{3}') END", narrowed,
                     sql, kOutOfRangeMessage, declared.name());
}

}  // namespace

std::string quote_name(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string stored_sql_type(const ColumnType& type) { return sql_type(type, ValueForm::Stored); }

std::string exposed_sql_type(const ColumnType& type) { return sql_type(type, ValueForm::Exposed); }

std::string reinterpret_sql(const std::string& sql, const ColumnType& type) {
  return fmt::format("stipule_as{}({}, CAST(NULL AS {}))", type.kind == ColumnKind::Decimal ? "_decimal" : "", sql,
                     stored_sql_type(type));
}

std::string widen_sql(const std::string& sql, const ColumnType& type) {
  switch (type.kind) {
    case ColumnKind::Int: return type.width == 64 ? sql : cast_sql(sql, "BIGINT");
    case ColumnKind::Uint: return type.width == 64 ? sql : cast_sql(sql, "UBIGINT");
    case ColumnKind::Float: return type.width == 64 ? sql : cast_sql(sql, "DOUBLE");
    case ColumnKind::Json: return cast_sql(sql, "VARCHAR");
    case ColumnKind::Date:
    case ColumnKind::Time: return fmt::format("stipule_bits({})", sql);
    case ColumnKind::Decimal: return fmt::format("stipule_unscaled({})", sql);
    case ColumnKind::Timestamp: return rescale(fmt::format("stipule_bits({})", sql), std::max(type.scale, 6), 6);
    case ColumnKind::Duration: return rescale(sql, type.scale, 6);
    case ColumnKind::List:
      return each_element(sql, [&](const std::string& element) { return widen_sql(element, type.element()); });
    default: return sql;
  }
}

std::string narrow_sql(const std::string& sql, const ColumnType& type, ValueForm form) {
  const auto truncated = [&] { return type.scale < 6 ? rescale(rescale(sql, 6, type.scale), type.scale, 6) : sql; };
  switch (type.kind) {
    case ColumnKind::Int: return type.width == 64 ? sql : reinterpret_sql(sql, type);
    case ColumnKind::Uint:
      return type.width == 64 ? sql : reinterpret_sql(fmt::format("stipule_int_of_uint({})", sql), type);
    case ColumnKind::Float: return type.width == 64 ? sql : fmt::format("TRY_CAST({} AS FLOAT)", sql);
    case ColumnKind::Date:
    case ColumnKind::Time:
    case ColumnKind::Decimal: return reinterpret_sql(sql, type);
    case ColumnKind::Timestamp: return reinterpret_sql(rescale(truncated(), 6, std::max(type.scale, 6)), type);
    case ColumnKind::Duration:
      return form != ValueForm::Stored ? fmt::format("stipule_interval({})", truncated()) : rescale(sql, 6, type.scale);
    case ColumnKind::Json:
    case ColumnKind::Embedding: return fmt::format("TRY_CAST({} AS {})", sql, sql_type(type, form));
    case ColumnKind::List:
      return each_element(sql, [&](const std::string& element) { return narrow_sql(element, type.element(), form); });
    default: return sql;
  }
}

std::string struct_sql(const std::string& sql, const ColumnType& type,
                       const std::function<std::string(const Field&)>& field_sql) {
  std::vector<std::string> fields;
  fields.reserve(type.children.size());
  for (const Field& field : type.children) fields.push_back(quote_name(field.name) + " := " + field_sql(field));
  return fmt::format("(CASE WHEN {} IS NOT NULL THEN struct_pack({}) END)", sql, fmt::join(fields, ", "));
}

std::string convert_stored_sql(const std::string& sql, const ColumnType& stored, const ColumnType& declared,
                               ValueForm form) {
  if (stored == declared && stored_sql_type(stored) == sql_type(declared, form)) return sql;
  const auto each = [&](const std::string& list, const ColumnType& from, const ColumnType& to) {
    return each_element(list, [&](const std::string& element) { return convert_stored_sql(element, from, to, form); });
  };
  switch (declared.kind) {
    case ColumnKind::Embedding: return narrow_sql(sql, declared, form);
    case ColumnKind::List: return each(sql, stored.element(), declared.element());
    case ColumnKind::Map:
      return fmt::format("map({}, {})", each(fmt::format("map_keys({})", sql), stored.key(), declared.key()),
                         each(fmt::format("map_values({})", sql), stored.value(), declared.value()));
    case ColumnKind::Struct:
      return struct_sql(sql, declared, [&](const Field& field) {
        const Field& source = *find_column(stored.children, field.name);
        return convert_stored_sql(fmt::format("({}).{}", sql, quote_name(source.name)), source.type, field.type, form);
      });
    default: return convert_scalar(sql, stored, declared, form);
  }
}

}  // namespace stipule::cel
