// DuckDB's join filter pushdown, which passes a join's keys into the scans that it probes with, kept to where it is
// sound.
#pragma once

#include <set>

#include "duckdb/prelude.hpp"

namespace stipule::db {

// The database has this pass switched off, so it runs only where this is called.
void push_join_filters(duckdb::Optimizer& optimizer, LogicalOperator& plan);

// The scans that lie beneath an operator for which `is_barrier` is true. A join knows a scan by its dynamic filters.
using ScanFilterSets = std::set<const duckdb::DynamicTableFilterSet*>;
ScanFilterSets scans_beneath(const LogicalOperator& plan, bool (*is_barrier)(const LogicalOperator&));

}  // namespace stipule::db
