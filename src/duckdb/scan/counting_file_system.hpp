// The database's file system. It counts the bytes read from local files, because DuckDB's own count leaves out the
// pages of a Parquet file.
#pragma once

#include "duckdb/prelude.hpp"

namespace stipule::db {

duckdb::unique_ptr<duckdb::FileSystem> counting_file_system();
std::int64_t bytes_read_by_this_thread();

}  // namespace stipule::db
