// Plans and runs scans of a CachedTable. Most served queries read few of its rows, and would spend far longer in
// DuckDB's optimiser and scheduler than in reading them, so the simplest plans do without those.
#pragma once

#include "duckdb/cache/cached_columns.hpp"
#include "duckdb/result/result.hpp"

namespace stipule::db {

// A scan of every column.
duckdb::BoundStatement bind_cached_scan(duckdb::Binder& binder, std::shared_ptr<const CachedTable> table);
// Optimises a projection of such a scan, which may be filtered. It gives false, and changes nothing, unless each filter
// compares a column with constants.
bool optimise_simple_cached_scan(LogicalOperator& projection);

// Whether this is a scan of cached columns that has too few rows to share among threads.
bool is_short_cached_scan(const LogicalOperator& op);
// Whether the plan only filters and projects such a scan.
bool needs_no_scheduler(LogicalOperator& plan);
// Runs such a plan on the calling thread.
ChunkSource run_without_scheduler(std::shared_ptr<Connection> connection, Plan plan);

}  // namespace stipule::db
