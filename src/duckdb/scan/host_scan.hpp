#pragma once

#include "duckdb/scan/input_source.hpp"

namespace stipule::db {

// Reads no row.
InputColumns host_columns(const Session& session, const TableSource& source);

}  // namespace stipule::db
