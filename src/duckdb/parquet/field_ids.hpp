// Parquet columns that are identified by field id, as an Iceberg table's are.
#pragma once

#include <parquet_column_schema.hpp>
#include <parquet_field_id.hpp>

#include "base/column_bounds.hpp"
#include "duckdb/connection.hpp"

namespace stipule::db {

// The prefix of a column's name when the table no longer has its id.
constexpr std::string_view kDroppedColumn = "_stipule_dropped";

// Gives a file's columns, and the members of its structs, the names that the table has for their ids.
void name_by_ids(duckdb::ParquetColumnSchema& parent, const duckdb_parquet::FileMetaData& footer,
                 const std::vector<base::FieldId>& fields);

// The members of a nested type, under the names that DuckDB's writer looks for.
std::pair<NameList, LogicalTypes> members_of(const LogicalType& type);

// With no ids, these change nothing.
duckdb::ChildFieldIDs ids_to_write(const NameList& names, const LogicalTypes& types,
                                   const std::vector<base::FieldId>& ids);
LogicalTypes as_written(LogicalTypes types, const std::vector<base::FieldId>& ids);

// Gives a nested column the type that its children now have.
void retype_from_children(duckdb::ParquetColumnSchema& column);

// Gives nothing for a column of another type, or if some row group's statistics have no bounds.
std::optional<base::ValueRange> value_range(const duckdb_parquet::FileMetaData& footer,
                                            const duckdb::ParquetColumnSchema& column);

}  // namespace stipule::db
