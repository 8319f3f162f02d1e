// The fault: DuckDB cannot compare a TIMESTAMPTZ with a timestamp in seconds, milliseconds or nanoseconds.
#pragma once

#include <functional>

#include "duckdb/prelude.hpp"

namespace stipule::db {

// Adds the cast from an instant to nanoseconds. The database's zone is always UTC.
void register_timestamp_casts(duckdb::ExtensionLoader& loader);

// Runs `bind`. If it fails for that fault, runs it again under the looser rules by which DuckDB finds a common type for
// `=`. A query that binds as it is keeps its meaning.
void binding_mixed_timestamps(ClientContext& context, const std::function<void()>& bind);

}  // namespace stipule::db
