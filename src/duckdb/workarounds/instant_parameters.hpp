// The fault: DuckDB cannot compare a TIMESTAMPTZ with a timestamp in seconds, milliseconds or nanoseconds.
#pragma once

#include <duckdb/planner/expression/bound_parameter_data.hpp>

#include "duckdb/prelude.hpp"

namespace stipule::db {

using ParameterValues = duckdb::case_insensitive_map_t<duckdb::BoundParameterData>;

bool is_instant_parameter(const ParameterValues::value_type& parameter);
// Replaces each instant that stands beside such a timestamp with its time in UTC. `placeholders` has the types that the
// planner infers for the parameters.
void coerce_instant_parameters(ParameterValues& values, const ParameterValues& placeholders);

}  // namespace stipule::db
