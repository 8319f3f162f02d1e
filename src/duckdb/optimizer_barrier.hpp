#pragma once

#include "duckdb/prelude.hpp"

namespace stipule::db {

// The plan under a root that DuckDB does not optimise. A second pass would move a caller's filters into the views, and
// turning the optimiser off would also give windows their quadratic form.
Plan sealed(Plan plan);

}  // namespace stipule::db
