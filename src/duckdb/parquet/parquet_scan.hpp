// The reader of one Parquet file, as DuckDB's multi-file scan takes it.
#pragma once

#include "duckdb/prelude.hpp"
#include "duckdb/session.hpp"

namespace stipule::db {

// Opens one file of the set.
duckdb::shared_ptr<duckdb::BaseFileReader> open_parquet_reader(ClientContext& context,
                                                               const base::FileLocation& location, const FileSet& set);
// Must be called once such a reader has its columns, and before it is scanned.
void prepare_parquet_deletes(duckdb::BaseFileReader& reader);
// Reports what DuckDB threw while it used such a reader.
[[noreturn]] void fail_parquet_read(duckdb::BaseFileReader& reader, const std::exception& exception);

}  // namespace stipule::db
