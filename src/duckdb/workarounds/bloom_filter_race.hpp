// The fault: DuckDB hands a join's Bloom filter to the probed scan before it fills it, and an empty filter rejects
// every row. A scan beneath an aggregate or a sort can run while the join is still being built, and so loses rows at
// random.
#pragma once

#include <duckdb/planner/operator/logical_comparison_join.hpp>

namespace stipule::db {

// The join must have a `filter_pushdown`. Its other filters stay.
void disable_racing_bloom_filter(duckdb::LogicalComparisonJoin& join);

}  // namespace stipule::db
