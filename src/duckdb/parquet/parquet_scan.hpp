// The reader of one Parquet file, as DuckDB's multi-file scan takes it.
#pragma once

#include "base/file_location.hpp"
#include "duckdb/prelude.hpp"

namespace stipule::db {

// `concealed_error` is as in FileSet.
duckdb::shared_ptr<duckdb::BaseFileReader> open_parquet_reader(ClientContext& context,
                                                               const base::FileLocation& location,
                                                               const std::string& concealed_error);
// Reports what DuckDB threw while it used such a reader.
[[noreturn]] void fail_parquet_read(duckdb::BaseFileReader& reader, const std::exception& exception);

}  // namespace stipule::db
