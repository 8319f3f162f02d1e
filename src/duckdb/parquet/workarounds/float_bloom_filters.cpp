#include "duckdb/parquet/workarounds/float_bloom_filters.hpp"

#include "base/strings.hpp"

namespace stipule::db {

void ignore_float_bloom_filters(const duckdb_parquet::FileMetaData& footer) {
  // The footer is this reader's own, since DuckDB's cache of them is off.
  for (auto& group : const_cast<duckdb_parquet::FileMetaData&>(footer).row_groups) {
    for (auto& chunk : group.columns) {
      if (base::is_any_of(chunk.meta_data.type, duckdb_parquet::Type::FLOAT, duckdb_parquet::Type::DOUBLE))
        chunk.meta_data.__isset.bloom_filter_offset = false;
    }
  }
}

}  // namespace stipule::db
