// Rewrites a Parquet file so that other readers see the same types, values and metadata. No DuckDB type shows here.
#pragma once

#include "duckdb/scan/typed_tables.hpp"

namespace stipule::db {

struct ParquetSchema;

// Reads only the footer.
std::shared_ptr<const ParquetSchema> read_parquet_schema(const Session& session, const base::FileLocation& location);
// Two files have the same key if their rows can share one file with no change to a column's meaning or to the metadata.
std::string merge_key(const ParquetSchema& schema);
bool has_column(const ParquetSchema& schema, const std::string& name);

// The engine's scan keeps nanoseconds in more places than DuckDB's `read_parquet` does.
enum class ParquetScan : std::uint8_t { Engine, DuckDb };
// The columns that hold a nanosecond which that scan would truncate. This reads every column whose type could hold one.
std::vector<std::string> truncated_columns(const Session& session, const base::FileLocation& location,
                                           ParquetScan scan);
// Throws if a rewrite of the whole file through the engine's scan would lose a nanosecond.
void require_lossless_times(const Session& session, const base::FileLocation& location);
// DuckDB reads a variant that holds a null as a null.
void refuse_variant_nulls(const Session& session, const base::FileLocation& location);

struct PackageRewrite {
  std::vector<base::Path> originals;  // The files that the rows came from, if any.
  bool may_have_new_values = false;
};
// Writes a whole query's rows. A column with the name and type that it has in the originals is stored as they store it.
void rewrite_parquet(const Session& session, const std::string& sql, const PackageRewrite& rewrite,
                     const ByteSink& sink);

}  // namespace stipule::db
