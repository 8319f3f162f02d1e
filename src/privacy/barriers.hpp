// Expressions that keep an error or a pushed-down filter from revealing a suppressed row.
#pragma once

#include "duckdb/connection.hpp"

namespace stipule::privacy {

using namespace db;

// Replaces each part that reads no row, and does not fail, with its value.
void fold_constants(ClientContext& context, ExpressionPtr& expression);

// Says whether one call or cast must never see two rows at once.
using NeedsRowByRow = bool (*)(const Expression& call);

// Makes each call and cast in the expression give null for a row on which it would raise an error.
void null_on_error(Connection& connection, ExpressionPtr& expression, NeedsRowByRow needs_row_by_row = nullptr);

// Whether values can be equal and yet differ, as 0.0 and -0.0 do. A group would show the form of its first row.
bool has_equal_forms(const LogicalType& type);
// Gives one form for both zeros, and one for every NaN.
ExpressionPtr canonical_float(ExpressionPtr value);

// Gives the same value. No filter on the result is pushed below it, and it carries no other row's list elements.
ExpressionPtr pushdown_barrier(ClientContext& context, ExpressionPtr value);

// Refuses the query if it is evaluated. Its type is boolean.
ExpressionPtr runtime_refusal(ClientContext& context, const std::string& message);

void register_barrier_functions(duckdb::ExtensionLoader& loader);

}  // namespace stipule::privacy
