// Keeps DuckDB from optimising a plan that the engine has finished.
#pragma once

#include "duckdb/prelude.hpp"

namespace stipule::db {

// Puts the plan under a root that DuckDB does not optimise. A second pass would move a caller's filters into the views,
// and turning the optimiser off would give windows their quadratic form.
Plan with_optimizer_barrier(Plan plan);

// Makes the query fail if DuckDB optimises such a plan all the same.
void register_optimizer_barrier(duckdb::ExtensionLoader& loader);

}  // namespace stipule::db
