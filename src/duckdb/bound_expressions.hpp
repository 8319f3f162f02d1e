// Short ways to build bound expressions and operators.
#pragma once

#include "duckdb/prelude.hpp"

namespace stipule::db {

using Expressions = duckdb::vector<ExpressionPtr>;

template <class... Args>
Expressions list_of(Args&&... expressions) {
  Expressions list;
  (list.push_back(std::forward<Args>(expressions)), ...);
  return list;
}

// These look the name up without the caller's binder, so they reach the engine's own functions.
ExpressionPtr bind_call(ClientContext& context, const std::string& name, Expressions arguments);
duckdb::unique_ptr<duckdb::BoundAggregateExpression> bind_aggregate(ClientContext& context, const std::string& name,
                                                                    Expressions arguments, ExpressionPtr filter,
                                                                    bool distinct = false);

template <class... Args>
ExpressionPtr call_of(ClientContext& context, const std::string& name, Args&&... arguments) {
  return bind_call(context, name, list_of(std::forward<Args>(arguments)...));
}

ExpressionPtr constant_of(duckdb::Value value);
// A constant for a handle that `Connection::register_object` gave.
ExpressionPtr handle_constant(std::size_t handle);
ExpressionPtr column_of(const LogicalType& type, duckdb::ColumnBinding binding);
ExpressionPtr compare(duckdb::ExpressionType comparison, ExpressionPtr left, ExpressionPtr right);
ExpressionPtr is_not_null(ExpressionPtr value);
// A null operand is left out.
ExpressionPtr and_of(ExpressionPtr left, ExpressionPtr right);
ExpressionPtr or_of(ExpressionPtr left, ExpressionPtr right);
// A CASE expression. With no `otherwise`, its ELSE is null.
ExpressionPtr choose(ExpressionPtr condition, ExpressionPtr then, ExpressionPtr otherwise = nullptr);

// The bind callback of a function whose result has the type of its first argument.
duckdb::unique_ptr<duckdb::FunctionData> bind_as_first_argument(ClientContext& context,
                                                                duckdb::ScalarFunction& function,
                                                                duckdb::vector<ExpressionPtr>& arguments);

Plan project(idx_t table_index, Expressions expressions, Plan child);
Plan keep_where(ExpressionPtr condition, Plan child);

}  // namespace stipule::db
