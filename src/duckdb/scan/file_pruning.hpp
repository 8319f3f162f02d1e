// Decides from a table's metadata that no row of a file can pass a filter.
#pragma once

#include "base/column_bounds.hpp"
#include "duckdb/prelude.hpp"

namespace stipule::db {

using BoundsOfColumn = std::function<std::vector<base::ColumnBounds>(const duckdb::BoundColumnRefExpression& column)>;

// It returns true for any filter that it does not understand.
bool may_pass(const Expression& filter, const BoundsOfColumn& bounds_of);

}  // namespace stipule::db
