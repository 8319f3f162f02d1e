// The fault: DuckDB pushes a join's filter through LIMIT, Top-N and DISTINCT ON, which then keep other rows than they
// should.
#pragma once

#include <duckdb/planner/operator/logical_comparison_join.hpp>

namespace stipule::db {

// The join must have a `filter_pushdown`.
void remove_filters_through_limits(duckdb::LogicalComparisonJoin& join);

}  // namespace stipule::db
