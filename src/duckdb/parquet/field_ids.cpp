#include "duckdb/parquet/field_ids.hpp"

#include "base/strings.hpp"
#include "duckdb/parquet/file_reader.hpp"
#include "duckdb/parquet/parquet_footer.hpp"

namespace stipule::db {
namespace {

using base::FieldId;
using duckdb::ParquetColumnSchema;
using duckdb_parquet::FileMetaData;

std::optional<int> id_of(const ParquetColumnSchema& column, const FileMetaData& footer) {
  for (const duckdb::optional_idx index : {column.schema_index, column.parent_schema_index}) {
    if (index.IsValid() && footer.schema.at(index.GetIndex()).__isset.field_id)
      return footer.schema[index.GetIndex()].field_id;
  }
  return std::nullopt;
}

void name_members(ParquetColumnSchema& column, const FileMetaData& footer, const FieldId& field) {
  const LogicalTypeId id = column.type.id();
  if (id == LogicalTypeId::STRUCT) name_by_ids(column, footer, field.children);
  if (id == LogicalTypeId::LIST && column.children.size() == 1 && field.children.size() == 1)
    name_members(column.children[0], footer, field.children[0]);
  if (id == LogicalTypeId::MAP && field.children.size() == 2) {
    for (std::size_t i = 0; i < 2; ++i) name_members(column.children.at(0).children.at(i), footer, field.children[i]);
    retype_from_children(column.children[0]);
  }
  retype_from_children(column);
}

bool is_less(const std::string& first, const std::string& second, const duckdb_parquet::SchemaElement& column) {
  const auto compare = [&]<class T>(T) {
    return duckdb::Load<T>(duckdb::const_data_ptr_cast(first.data())) <
           duckdb::Load<T>(duckdb::const_data_ptr_cast(second.data()));
  };
  switch (column.type) {
    case duckdb_parquet::Type::INT32: return compare(std::int32_t());
    case duckdb_parquet::Type::INT64: return compare(std::int64_t());
    case duckdb_parquet::Type::FLOAT: return compare(float());
    case duckdb_parquet::Type::DOUBLE: return compare(double());
    default: break;
  }
  // Some writers give text a precision too.
  const bool is_decimal =
      (column.__isset.converted_type && column.converted_type == duckdb_parquet::ConvertedType::DECIMAL) ||
      (column.__isset.logicalType && column.logicalType.__isset.DECIMAL);
  if (is_decimal && !first.empty() && !second.empty() && first[0] != second[0])
    return static_cast<signed char>(first[0]) < static_cast<signed char>(second[0]);
  return first < second;
}

base::ColumnMetrics metrics_of(const FileMetaData& footer, const ParquetColumnSchema& column) {
  const duckdb_parquet::SchemaElement& element = footer.schema.at(column.schema_index.GetIndex());
  base::ColumnMetrics metrics{
      .nulls = 0,
      .is_little_endian = base::is_any_of(element.type, duckdb_parquet::Type::INT32, duckdb_parquet::Type::INT64)};
  const std::size_t width = !metrics.is_little_endian ? 0 : element.type == duckdb_parquet::Type::INT32 ? 4 : 8;
  bool is_bounded = true;
  for (const duckdb_parquet::RowGroup& group : footer.row_groups) {
    const duckdb_parquet::ColumnMetaData& chunk = group.columns.at(column.column_index).meta_data;
    const duckdb_parquet::Statistics& stats = chunk.statistics;
    metrics.bytes += chunk.total_compressed_size;
    metrics.values += chunk.num_values;
    metrics.nulls =
        metrics.nulls && stats.__isset.null_count ? std::optional(*metrics.nulls + stats.null_count) : std::nullopt;
    if (stats.__isset.null_count && stats.null_count == chunk.num_values) continue;
    is_bounded = is_bounded && stats.__isset.min_value && stats.__isset.max_value &&
                 (width == 0 || (stats.min_value.size() == width && stats.max_value.size() == width));
    if (!is_bounded) continue;
    auto& [least, greatest] =
        metrics.bounds ? *metrics.bounds : metrics.bounds.emplace(stats.min_value, stats.max_value);
    if (is_less(stats.min_value, least, element)) least = stats.min_value;
    if (is_less(greatest, stats.max_value, element)) greatest = stats.max_value;
  }
  if (!is_bounded) metrics.bounds.reset();
  return metrics;
}

}  // namespace

std::pair<NameList, LogicalTypes> members_of(const LogicalType& type) {
  if (type.id() == LogicalTypeId::LIST) return {{"element"}, {duckdb::ListType::GetChildType(type)}};
  if (type.id() == LogicalTypeId::MAP)
    return {{"key", "value"}, {duckdb::MapType::KeyType(type), duckdb::MapType::ValueType(type)}};
  std::pair<NameList, LogicalTypes> members;
  if (type.id() != LogicalTypeId::STRUCT) return members;
  for (const auto& [name, member] : duckdb::StructType::GetChildTypes(type)) {
    members.first.push_back(name);
    members.second.push_back(member);
  }
  return members;
}

void retype_from_children(ParquetColumnSchema& column) {
  const LogicalTypeId id = column.type.id();
  if (id == LogicalTypeId::LIST) column.type = LogicalType::LIST(column.children[0].type);
  if (id == LogicalTypeId::MAP) column.type = LogicalType::MAP(column.children[0].type);
  if (id != LogicalTypeId::STRUCT) return;
  duckdb::child_list_t<LogicalType> members;
  for (const ParquetColumnSchema& member : column.children) members.emplace_back(member.name, member.type);
  column.type = LogicalType::STRUCT(std::move(members));
}

void name_by_ids(ParquetColumnSchema& parent, const FileMetaData& footer, const std::vector<FieldId>& fields) {
  const bool has_mapping = std::ranges::any_of(fields, [](const FieldId& each) { return !each.mapped_names.empty(); });
  for (std::size_t i = 0; i < parent.children.size(); ++i) {
    ParquetColumnSchema& column = parent.children[i];
    const std::optional<int> id = id_of(column, footer);
    if (!id && !has_mapping) {
      throw duckdb::InvalidInputException("its column \"%s\" has no field id, and the table has no name mapping",
                                          column.name);
    }
    const auto field = std::ranges::find_if(fields, [&](const FieldId& each) {
      if (each.is_matched_by_name) return base::lower(each.mapped_names.at(0)) == base::lower(column.name);
      return id ? each.id == id : base::contains(each.mapped_names, column.name);
    });
    if (field != fields.end()) {
      column.name = field->name;
      name_members(column, footer, *field);
    } else if (id < base::kFirstCalculationId || !cel::is_stored_name(column.name)) {
      column.name = fmt::format("{}{}", kDroppedColumn, i);
    }
  }
}

duckdb::ChildFieldIDs ids_to_write(const NameList& names, const LogicalTypes& types, const std::vector<FieldId>& ids) {
  duckdb::ChildFieldIDs written;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    duckdb::FieldID& field = (*written.ids)[names.at(i)] = duckdb::FieldID(ids[i].id);
    const auto [member_names, member_types] = members_of(types[i]);
    field.child_field_ids = ids_to_write(member_names, member_types, ids[i].children);
  }
  return written;
}

LogicalTypes as_written(LogicalTypes types, const std::vector<FieldId>& ids) {
  for (std::size_t i = 0; i < ids.size(); ++i) {
    LogicalType& type = types.at(i);
    const auto [names, member_types] = members_of(type);
    const LogicalTypes members = as_written(member_types, ids[i].children);
    if (ids[i].written_as == "timestamp" && type.id() == LogicalTypeId::TIMESTAMP_TZ) type = LogicalType::TIMESTAMP;
    if (type.IsJSONType()) type = LogicalType::VARCHAR;
    if (type.id() == LogicalTypeId::LIST) type = LogicalType::LIST(members[0]);
    if (type.id() == LogicalTypeId::MAP) type = LogicalType::MAP(members[0], members[1]);
    if (type.id() != LogicalTypeId::STRUCT) continue;
    duckdb::child_list_t<LogicalType> children;
    for (std::size_t j = 0; j < names.size(); ++j) children.emplace_back(names[j], members[j]);
    type = LogicalType::STRUCT(std::move(children));
  }
  return types;
}

std::optional<base::ValueRange> value_range(const FileMetaData& footer, const ParquetColumnSchema& column) {
  constexpr std::size_t kLongestText = 32;
  using enum LogicalTypeId;
  const LogicalTypeId id = column.type.id();
  const bool is_micros =
      base::is_any_of(id, TIMESTAMP, TIMESTAMP_TZ) && column.type_info == duckdb::ParquetExtraTypeInfo::UNIT_MICROS;
  const bool has_range = is_micros || base::is_any_of(id, TINYINT, SMALLINT, INTEGER, BIGINT, DATE, VARCHAR);
  if (!has_range || !column.schema_index.IsValid() || !column.children.empty()) return std::nullopt;
  const base::ColumnMetrics metrics = metrics_of(footer, column);
  if (!metrics.bounds || metrics.is_little_endian == (id == VARCHAR)) return std::nullopt;
  const auto& [lower, upper] = *metrics.bounds;
  if (id == VARCHAR) {
    const bool is_short = std::max(lower.size(), upper.size()) <= kLongestText;
    if (!is_short || !base::is_utf8(lower) || !base::is_utf8(upper)) return std::nullopt;
    return base::ValueRange{lower, upper};
  }
  const auto number = [](const std::string& plain) -> std::int64_t {
    const auto* bytes = duckdb::const_data_ptr_cast(plain.data());
    return plain.size() == sizeof(std::int32_t) ? duckdb::Load<std::int32_t>(bytes) : duckdb::Load<std::int64_t>(bytes);
  };
  return base::ValueRange{number(lower), number(upper)};
}

base::FileMetrics column_metrics(const Session& session, const base::Path& path) {
  Connection& connection = *session.connection();
  return connection.translating_errors([&] {
    const auto reader = ParquetFileReader::open(connection.context(), path, {});
    const FileMetaData& footer = *reader->GetFileMetadata();
    base::FileMetrics metrics;
    for (const ParquetColumnSchema& column : reader->root_schema->children) {
      const std::optional<int> id = id_of(column, footer);
      if (id && *id < base::kFirstCalculationId && column.children.empty()) metrics[*id] = metrics_of(footer, column);
    }
    return metrics;
  });
}

}  // namespace stipule::db
