// The fault: in the single join that answers a correlated subquery, DuckDB gathers a fixed-size array for an unmatched
// row from memory that was never set. The value is then wrong, or an error quotes that memory.
#pragma once

#include "duckdb/prelude.hpp"

namespace stipule::db {

// The plan's types must be resolved.
void refuse_arrays_in_single_joins(LogicalOperator& op);

}  // namespace stipule::db
