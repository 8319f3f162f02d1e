// Tables that the host program gives in place of files.
#pragma once

#include "duckdb/scan/input_source.hpp"

namespace stipule::db {

// Opens the source for its schema, and reads no row.
InputColumns host_columns(const Session& session, const TableSource& source);

}  // namespace stipule::db
