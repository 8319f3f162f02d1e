// Writing a Parquet file's rows again, so that other readers see the types, values and metadata that they saw before.
#pragma once

#include "duckdb/scan/typed_tables.hpp"

namespace stipule::db {

struct ParquetSchema;

// Reads only the footer.
std::shared_ptr<const ParquetSchema> read_parquet_schema(const Session& session, const base::Place& place);
// Equal for files whose rows can share one file with no change to a column's meaning or to the metadata.
std::string merge_key(const ParquetSchema& schema);

// The engine's scan keeps nanoseconds in more places than DuckDB's `read_parquet` does.
enum class ParquetScan : std::uint8_t { Engine, DuckDb };
// The columns that hold a nanosecond which that scan would cut off. It reads the columns that could.
std::vector<std::string> truncated_columns(const Session& session, const base::Place& place, ParquetScan scan);

struct PackageRewrite {
  std::vector<base::Path> originals;  // The files that the rows came from, if any.
  bool may_have_new_values = false;
};
// Writes a whole query's rows. A column with the name and type that it has in the originals is stored as they store it.
void rewrite_parquet(const Session& session, const std::string& sql, const PackageRewrite& rewrite,
                     const ByteSink& sink);

}  // namespace stipule::db
