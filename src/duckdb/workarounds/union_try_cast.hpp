// The fault: when TRY_CAST between two unions fails on one row, DuckDB leaves every row's tag unset. The values are
// then wrong, and show whatever was in that memory.
#pragma once

#include "duckdb/prelude.hpp"

namespace stipule::db {

// The plan must not have been optimised, since that folds constants.
void refuse_union_try_casts(LogicalOperator& op);

}  // namespace stipule::db
