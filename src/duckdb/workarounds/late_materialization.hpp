// The fault: DuckDB's late materialisation adds two row-id columns to a Parquet scan, but only one to the projection
// map of a filter above it. The plan then cannot be bound. It shows only when the pass runs on a plan that is already
// optimised.
#pragma once

#include "duckdb/prelude.hpp"

namespace stipule::db {

// Runs the pass on an optimised plan.
Plan materialize_late(duckdb::Optimizer& optimizer, Plan plan);

}  // namespace stipule::db
