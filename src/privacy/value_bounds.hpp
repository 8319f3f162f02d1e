// Interval arithmetic: the bounds of an expression, from those of its columns.
//
// Privacy does not rest on it, since each value is then clamped to whatever it gives. Only accuracy does.
#pragma once

#include <cmath>
#include <functional>

#include "duckdb/prelude.hpp"

namespace stipule::privacy {

// Those of a value that is always null have `lower` above `upper`.
struct ValueBounds {
  double lower = -HUGE_VAL;
  double upper = HUGE_VAL;
};

using ColumnBounds = std::function<ValueBounds(const duckdb::BoundColumnRefExpression& column)>;

// The expression's constants must have been folded.
ValueBounds bounds_of(const duckdb::Expression& expression, const ColumnBounds& of_column);

}  // namespace stipule::privacy
