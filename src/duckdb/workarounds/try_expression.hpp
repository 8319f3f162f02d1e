// The fault: DuckDB's TRY gives other rows' values, or crashes, when only some rows of a chunk reach it, as under CASE.
// This is a TRY of the engine's own. The gate refuses DuckDB's.
#pragma once

#include "duckdb/connection.hpp"

namespace stipule::db {

// The same value, or null for a row on which this one call or cast raises an error. Its arguments are not covered.
// With `row_by_row`, which is slow, nothing can carry over from one row of a chunk to the next.
ExpressionPtr try_expression(Connection& connection, ExpressionPtr expression, bool row_by_row);

void register_try_expression(duckdb::ExtensionLoader& loader);

}  // namespace stipule::db
