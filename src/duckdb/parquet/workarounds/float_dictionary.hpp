// The fault: the dictionary of DuckDB's Parquet writer takes 0.0 and -0.0 for one value, and stores whichever came
// first.
#pragma once

#include <column_writer.hpp>

#include "duckdb/prelude.hpp"

namespace stipule::db {

// A writer for a FLOAT or DOUBLE column whose dictionary compares bits. It takes the schema out of `replaced`.
duckdb::unique_ptr<duckdb::ColumnWriter> bitwise_float_writer(duckdb::ColumnWriter& replaced, const LogicalType& type);

}  // namespace stipule::db
