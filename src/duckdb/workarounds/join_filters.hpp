// DuckDB's passing of a join's keys down into the scans that it probes with, kept to where it is sound.
#pragma once

#include "duckdb/connection.hpp"

namespace stipule::db {

void push_join_filters(duckdb::Optimizer& optimizer, LogicalOperator& plan);

}  // namespace stipule::db
