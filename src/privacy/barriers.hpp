// Expressions that cannot fail, and a wall that the optimiser cannot move a caller's expressions through.
#pragma once

#include "duckdb/connection.hpp"

namespace stipule::db {

// Makes the expression give null for a row on which it would fail. DuckDB's own TRY gives wrong rows.
void shield(Connection& connection, ExpressionPtr& expression);

// The same value. No filter on it is pushed below it, and it carries no other row's list elements.
ExpressionPtr behind_wall(ClientContext& context, ExpressionPtr value);

// Refuses the query if it is evaluated. Its type is boolean.
ExpressionPtr refusal(ClientContext& context, const std::string& message);

}  // namespace stipule::db
