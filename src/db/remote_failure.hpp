#pragma once

#include "db/duck.hpp"

namespace stipule::db {

// Throws an Io error if httpfs, not the file, is at fault. Its own text could quote a key, or a hidden partition's
// name.
void fail_if_store_failed(const std::string& path, const duckdb::ErrorData& error);

}  // namespace stipule::db
