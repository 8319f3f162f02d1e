// Reads what a rewrite must keep of a Parquet file, and finds what it could not keep.
#include <column_reader.hpp>

#include "base/strings.hpp"
#include "duckdb/arrow_plugin.hpp"
#include "duckdb/parquet/file_reader.hpp"
#include "duckdb/parquet/parquet_rewrite.hpp"
#include "duckdb/parquet/parquet_schema.hpp"

namespace stipule::db {
namespace {

using duckdb::ParquetColumnSchema;

// An Iceberg table's own schema gives the names, the ids and the type of each time, whatever a file says.
ParquetColumn describe_column(const ParquetColumnSchema& read, const duckdb_parquet::FileMetaData& footer,
                              bool is_iceberg) {
  using duckdb::ParquetColumnSchemaType;
  const duckdb_parquet::SchemaElement& element =
      footer.schema.at((read.parent_schema_index.IsValid() ? read.parent_schema_index : read.schema_index).GetIndex());
  ParquetColumn column{.name = read.name,
                       .stored_name = is_iceberg ? read.name : element.name,
                       .is_required = element.repetition_type != duckdb_parquet::FieldRepetitionType::OPTIONAL};
  if (element.__isset.field_id && !is_iceberg) column.field_id = element.field_id;
  if (read.schema_type == ParquetColumnSchemaType::VARIANT) return column;
  if (read.type.IsNested()) {
    for (const ParquetColumnSchema& child : read.children)
      column.children.push_back(describe_column(child, footer, is_iceberg));
    // A map's entries and keys are always required, so that does not tell files apart.
    if (read.type.id() == LogicalTypeId::MAP)
      column.children.at(0).is_required = column.children[0].children.at(0).is_required = false;
    return column;
  }
  duckdb_parquet::SchemaElement leaf = footer.schema.at(read.schema_index.GetIndex());
  if (is_iceberg && (leaf.type == duckdb_parquet::Type::INT96 || time_digits(leaf).value_or(9) < 9)) return column;
  leaf.name.clear();
  leaf.__isset.repetition_type = leaf.__isset.field_id = leaf.__isset.num_children = false;
  column.leaf = leaf;
  return column;
}

void add_arrow_fields(ParquetSchema& schema) {
  const auto encoded = schema.metadata.find(kArrowSchemaKey);
  if (encoded == schema.metadata.end()) return;
  const std::vector<std::string> fields = describe_arrow_fields(encoded->second);
  // Arrow ignores a schema with the wrong number of fields, so a rewrite must not make it valid.
  if (fields.size() != schema.columns.size()) {
    schema.metadata.erase(encoded);
    return;
  }
  for (std::size_t i = 0; i < fields.size(); ++i) {
    schema.columns[i].arrow_position = static_cast<int>(i);
    schema.columns[i].arrow_field = fields[i];
  }
}

bool may_be_truncated(const ParquetColumnSchema& leaf, const duckdb_parquet::FileMetaData& footer, ParquetScan scan) {
  if (leaf.type_info == duckdb::ParquetExtraTypeInfo::IMPALA_TIMESTAMP) return true;
  if (leaf.type_info != duckdb::ParquetExtraTypeInfo::UNIT_NS) return false;
  const auto& logical = footer.schema.at(leaf.schema_index.GetIndex()).logicalType;
  if (scan == ParquetScan::DuckDb) return logical.__isset.TIME || logical.TIMESTAMP.isAdjustedToUTC;
  return !base::is_any_of(leaf.type.id(), LogicalTypeId::TIMESTAMP_NS, LogicalTypeId::TIME_NS);
}

// Reads a leaf as its `type` says, and tests the bytes of each value.
bool any_value(ClientContext& context, const ParquetFileReader& reader, const ParquetColumnSchema& leaf,
               const std::function<bool(duckdb::const_data_ptr_t)>& matches) {
  const idx_t width = duckdb::GetTypeIdSize(leaf.type.InternalType());
  duckdb::ParquetReaderScanState state;
  reader.InitializeScan(context, state, {});
  const auto& groups = reader.GetFileMetadata()->row_groups;
  for (idx_t group = 0; group < groups.size(); ++group) {
    const auto values = duckdb::ColumnReader::CreateReader(reader, leaf);
    values->InitializeRead(group, groups[group].columns, *state.thrift_file_proto);
    while (const idx_t count = std::min<idx_t>(values->GroupRowsAvailable(), STANDARD_VECTOR_SIZE)) {
      Connection::of(context).check_limits();
      Vector read(leaf.type);
      values->Read(count, state.define_buf.ptr, state.repeat_buf.ptr, read);
      read.Flatten(count);
      for (idx_t row = 0; row < count; ++row) {
        if (duckdb::FlatVector::IsNull(read, row)) continue;
        if (matches(duckdb::FlatVector::GetData(read) + (row * width))) return true;
      }
    }
  }
  return false;
}

// The 12 bytes of an INT96 are read as an interval, whose first eight are then its nanoseconds.
bool has_nanoseconds(ClientContext& context, const ParquetFileReader& reader, ParquetColumnSchema leaf) {
  leaf.type = leaf.parquet_type == duckdb_parquet::Type::INT96 ? LogicalType::INTERVAL : LogicalType::BIGINT;
  return any_value(context, reader, leaf,
                   [](const auto* bytes) { return duckdb::Load<std::int64_t>(bytes) % 1000 != 0; });
}

bool has_variant_null(ClientContext& context, const ParquetFileReader& reader, const ParquetColumnSchema& column) {
  const bool is_variant = column.schema_type == duckdb::ParquetColumnSchemaType::VARIANT;
  const auto is_null = [](const auto* bytes) {
    return duckdb::Load<duckdb::string_t>(bytes) == duckdb::string_t("", 1);
  };
  return std::ranges::any_of(column.children, [&](const ParquetColumnSchema& part) {
    return is_variant ? part.name == "value" && any_value(context, reader, part, is_null)
                      : has_variant_null(context, reader, part);
  });
}

bool is_truncated(ClientContext& context, const ParquetFileReader& reader, const ParquetColumnSchema& column,
                  ParquetScan scan) {
  if (column.children.empty())
    return may_be_truncated(column, *reader.GetFileMetadata(), scan) && has_nanoseconds(context, reader, column);
  return std::ranges::any_of(
      column.children, [&](const ParquetColumnSchema& child) { return is_truncated(context, reader, child, scan); });
}

}  // namespace

std::shared_ptr<const ParquetSchema> read_parquet_schema(const Session& session, const base::FileLocation& location) {
  Connection& connection = *session.connection();
  return connection.translating_errors([&] {
    const auto reader = ParquetFileReader::open(connection.context(), location, {});
    const duckdb_parquet::FileMetaData& footer = *reader->GetFileMetadata();
    const auto schema = std::make_shared<ParquetSchema>();
    for (idx_t i = 0; i < reader->columns.size(); ++i)
      schema->columns.push_back(
          describe_column(reader->root_schema->children.at(i), footer, location.fields != nullptr));
    for (const auto& entry : footer.key_value_metadata) schema->metadata[entry.key] = entry.value;
    // In an Iceberg table's file, these keys hold a schema that may be out of date.
    for (const char* key : {kArrowSchemaKey, "iceberg.schema"}) {
      if (location.fields) schema->metadata.erase(key);
    }
    add_arrow_fields(*schema);
    return schema;
  });
}

void refuse_variant_nulls(const Session& session, const base::FileLocation& location) {
  Connection& connection = *session.connection();
  connection.translating_errors([&] {
    const auto reader = ParquetFileReader::open(connection.context(), location, {});
    for (const ParquetColumnSchema& column : reader->root_schema->children) {
      if (!has_variant_null(connection.context(), *reader, column)) continue;
      fail_state(
          "`{}` cannot be written again: a variant in `{}` holds just a null, which would become a missing value",
          base::printable(location.path), base::printable(column.name));
    }
  });
}

std::vector<std::string> truncated_columns(const Session& session, const base::FileLocation& location,
                                           ParquetScan scan) {
  Connection& connection = *session.connection();
  return connection.translating_errors([&] {
    const auto reader = ParquetFileReader::open(connection.context(), location, {});
    std::vector<std::string> names;
    for (idx_t i = 0; i < reader->columns.size(); ++i) {
      const ParquetColumnSchema& column = reader->root_schema->children.at(i);
      if (is_truncated(connection.context(), *reader, column, scan)) names.push_back(column.name);
    }
    return names;
  });
}

}  // namespace stipule::db
