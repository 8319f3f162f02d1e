// The fault: DuckDB's ParquetWriter offers no way to replace a column's writer, or to change the footer.
#pragma once

#include <parquet_writer.hpp>

#include "duckdb/parquet/workarounds/column_writers.hpp"

namespace stipule::db {

ColumnWriters& writers_of(duckdb::ParquetWriter& writer);
duckdb_parquet::FileMetaData& footer_of(duckdb::ParquetWriter& writer);

}  // namespace stipule::db
