// Expressions that keep an error or a pushed-down filter from revealing a suppressed row.
#pragma once

#include "duckdb/connection.hpp"

namespace stipule::privacy {

using namespace db;

// Replaces each part that reads no row, and does not fail, with its value.
void fold_constants(ClientContext& context, ExpressionPtr& expression);

// Makes the expression give null for a row on which it would raise an error.
void null_on_error(Connection& connection, ExpressionPtr& expression);

// Gives the same value. No filter on the result is pushed below it, and it carries no other row's list elements.
ExpressionPtr pushdown_barrier(ClientContext& context, ExpressionPtr value);

// Refuses the query if it is evaluated. Its type is boolean.
ExpressionPtr runtime_refusal(ClientContext& context, const std::string& message);

void register_barrier_functions(duckdb::ExtensionLoader& loader);

}  // namespace stipule::privacy
