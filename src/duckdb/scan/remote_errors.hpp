// The errors of remote reads, and the file system of ranged files. Only this layer includes it.
#pragma once

#include "duckdb/prelude.hpp"

namespace stipule::db {

// Throws an Io error if the store, not the file, is at fault.
void fail_if_store_failed(const std::string& path, const duckdb::ErrorData& error);

void add_ranged_file_system(duckdb::DatabaseInstance& instance);

}  // namespace stipule::db
