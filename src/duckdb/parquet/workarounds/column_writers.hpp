// The faults: DuckDB's Parquet writer marks every column optional, has one physical type for each SQL type, and merges
// intervals that compare equal. A rewritten file would then differ from its original, so this replaces the column
// writers.
#pragma once

#include <column_writer.hpp>

#include "duckdb/parquet/parquet_schema.hpp"

namespace stipule::db {

using ColumnWriters = duckdb::vector<duckdb::unique_ptr<duckdb::ColumnWriter>>;

// A leaf whose pages are written for this type, which the footer must then give it.
struct LeafType {
  const duckdb::ColumnWriter* writer = nullptr;
  duckdb_parquet::SchemaElement type;
};

// Call this before any row is written. Each column that `original` has is then stored as it was there.
std::vector<LeafType> adapt_writers(ColumnWriters& writers, const LogicalTypes& types, const ParquetSchema& original);
// Call this once the footer has its schema and all its row groups.
void set_leaf_types(const std::vector<LeafType>& leaves, duckdb_parquet::FileMetaData& footer);

}  // namespace stipule::db
