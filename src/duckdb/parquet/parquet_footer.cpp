#include "duckdb/parquet/parquet_footer.hpp"

#include <duckdb/common/arrow/arrow_wrapper.hpp>

#include "base/json.hpp"
#include "base/strings.hpp"
#include "duckdb/arrow_plugin.hpp"
#include "duckdb/parquet/field_ids.hpp"
#include "duckdb/parquet/file_reader.hpp"
#include "duckdb/parquet/parquet_schema.hpp"
#include "duckdb/scan/column_defaults.hpp"
#include "duckdb/scan/input_readers.hpp"
#include "duckdb/scan/ranged_files.hpp"
#include "duckdb/value_conversion.hpp"

namespace stipule::db {
namespace {

bool may_hide_arrow_type(const cel::ColumnType& type) {
  using cel::ColumnKind;
  const bool floats = type.kind == ColumnKind::List && type.element() == cel::ColumnType::of(ColumnKind::Float, 32);
  return floats || type == cel::ColumnType::of(ColumnKind::Int, 64) ||
         std::ranges::any_of(type.children, may_hide_arrow_type, &cel::Field::type);
}

bool has_duration(const cel::ColumnType& type) {
  return type.kind == cel::ColumnKind::Duration || std::ranges::any_of(type.children, has_duration, &cel::Field::type);
}

void restore_durations(cel::Schema& columns, const std::string& encoded) {
  const auto types = nlohmann::json::parse(encoded, nullptr, false);
  for (cel::Field& column : columns) {
    if (!types.contains(column.name) || !types.at(column.name).is_string()) continue;
    const auto type = cel::ColumnType::parse_stored(types.at(column.name).get<std::string>());
    if (type && cel::stored_sql_type(*type) == cel::stored_sql_type(column.type)) column.type = *type;
  }
}

void refine_from_arrow(cel::Schema& columns, const std::string& encoded) {
  if (std::ranges::none_of(columns, may_hide_arrow_type, &cel::Field::type)) return;
  duckdb::ArrowSchemaWrapper arrow;
  if (!decode_arrow_schema(encoded, arrow.arrow_schema) || arrow.arrow_schema.n_children != std::ssize(columns)) return;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    cel::ColumnType refined = columns[i].type;
    refine_from_arrow_field(refined, *arrow.arrow_schema.children[i]);
    // Parquet's own annotation says whether a time has a zone.
    columns[i].type =
        cel::with_scalars_changed(refined, &columns[i].type, [](cel::ColumnType& scalar, const cel::ColumnType* own) {
          scalar.is_zoneless = own != nullptr && own->is_zoneless;
        });
  }
}

}  // namespace

std::string encode_durations(const cel::Schema& columns) {
  base::Json types;
  for (const cel::Field& column : columns) {
    if (has_duration(column.type)) types[column.name] = column.type.name();
  }
  return types.is_null() ? "" : base::compact_json(types);
}

ParquetSummary inspect_parquet(const Session& session, const base::Path& path, const std::string& concealed_error) {
  return inspect_file(session, is_ranged(path.string()) ? path : base::canonical_path(path), concealed_error);
}

ParquetSummary inspect_file(const Session& session, const base::FileLocation& location,
                            const std::string& concealed_error) {
  if (location.host) return inspect_host(session, *location.host);
  Connection& connection = *session.connection();
  return connection.translating_errors([&] {
    const auto reader = ParquetFileReader::open(connection.context(), location, concealed_error);
    const duckdb_parquet::FileMetaData& footer = *reader->GetFileMetadata();
    ParquetSummary summary{.rows = footer.num_rows - reader->deleted_rows(), .deleted_rows = reader->deleted_rows()};
    for (idx_t i = 0; i < reader->columns.size(); ++i) {
      // DuckDB renames a column whose name repeats another's, which would hide that it does.
      const auto& written = footer.schema.at(reader->root_schema->children[i].schema_index.IsValid()
                                                 ? reader->root_schema->children[i].schema_index.GetIndex()
                                                 : 0);
      const auto& column = reader->columns[i];
      const bool renamed = !location.fields && !column.type.IsNested() && column.name.starts_with(written.name + "_");
      summary.columns.push_back({renamed ? written.name : column.name, reader->stored_types()[i]});
      if (const auto range = location.fields ? std::nullopt : value_range(footer, reader->root_schema->children[i]))
        summary.ranges[column.name] = *range;
      if (location.fields) summary.stored_names[column.name] = reader->stored_names()[i];
      if (column.type.id() == LogicalTypeId::SQLNULL) summary.untyped.push_back(column.name);
    }
    for (const auto& entry : footer.key_value_metadata) {
      if (entry.key == kArrowSchemaKey) refine_from_arrow(summary.columns, entry.value);
      if (entry.key == kDurationsKey) restore_durations(summary.columns, entry.value);
      if (entry.key == kContractHashKey) summary.contract_hash = entry.value;
    }
    const auto is_dropped = [&](const std::string& name) {
      return location.fields && name.starts_with(kDroppedColumn);
    };
    std::erase_if(summary.columns, [&](const cel::Field& column) { return is_dropped(column.name); });
    std::erase_if(summary.untyped, is_dropped);
    add_defaulted_columns(location, summary.columns);
    return summary;
  });
}

}  // namespace stipule::db
