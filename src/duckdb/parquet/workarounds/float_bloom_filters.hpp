// The fault: DuckDB probes a Parquet Bloom filter with a float's bits, so an equality skips the row groups that hold
// only the other zero, or another NaN.
#pragma once

#include <parquet_types.h>

namespace stipule::db {

void ignore_float_bloom_filters(const duckdb_parquet::FileMetaData& footer);

}  // namespace stipule::db
