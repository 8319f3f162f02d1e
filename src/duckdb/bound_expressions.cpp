#include "duckdb/bound_expressions.hpp"

#include <duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp>
#include <duckdb/function/function_binder.hpp>

namespace stipule::db {
namespace {

ExpressionPtr conjunction(duckdb::ExpressionType type, ExpressionPtr left, ExpressionPtr right) {
  if (!left || !right) return left ? std::move(left) : std::move(right);
  return duckdb::make_uniq<duckdb::BoundConjunctionExpression>(type, std::move(left), std::move(right));
}

}  // namespace

ExpressionPtr bind_call(ClientContext& context, const std::string& name, Expressions arguments) {
  duckdb::ErrorData error;
  ExpressionPtr call =
      duckdb::FunctionBinder(context).BindScalarFunction(DEFAULT_SCHEMA, name, std::move(arguments), error);
  if (!call) error.Throw();
  return call;
}

duckdb::unique_ptr<duckdb::BoundAggregateExpression> bind_aggregate(ClientContext& context, const std::string& name,
                                                                    Expressions arguments, ExpressionPtr filter,
                                                                    bool distinct) {
  auto& entry = duckdb::Catalog::GetSystemCatalog(context).GetEntry<duckdb::AggregateFunctionCatalogEntry>(
      context, DEFAULT_SCHEMA, name);
  return duckdb::FunctionBinder(context).BindAggregateFunction(
      entry.functions.GetFunctionByOffset(0), std::move(arguments), std::move(filter),
      distinct ? duckdb::AggregateType::DISTINCT : duckdb::AggregateType::NON_DISTINCT);
}

ExpressionPtr constant_of(duckdb::Value value) {
  return duckdb::make_uniq<duckdb::BoundConstantExpression>(std::move(value));
}

ExpressionPtr handle_constant(std::size_t handle) { return constant_of(duckdb::Value::UBIGINT(handle)); }

ExpressionPtr column_of(const LogicalType& type, duckdb::ColumnBinding binding) {
  return duckdb::make_uniq<duckdb::BoundColumnRefExpression>(type, binding);
}

ExpressionPtr compare(duckdb::ExpressionType comparison, ExpressionPtr left, ExpressionPtr right) {
  return duckdb::make_uniq<duckdb::BoundComparisonExpression>(comparison, std::move(left), std::move(right));
}

ExpressionPtr is_not_null(ExpressionPtr value) {
  auto test = duckdb::make_uniq<duckdb::BoundOperatorExpression>(duckdb::ExpressionType::OPERATOR_IS_NOT_NULL,
                                                                 LogicalType::BOOLEAN);
  test->children.push_back(std::move(value));
  return test;
}

ExpressionPtr and_of(ExpressionPtr left, ExpressionPtr right) {
  return conjunction(duckdb::ExpressionType::CONJUNCTION_AND, std::move(left), std::move(right));
}

ExpressionPtr or_of(ExpressionPtr left, ExpressionPtr right) {
  return conjunction(duckdb::ExpressionType::CONJUNCTION_OR, std::move(left), std::move(right));
}

ExpressionPtr choose(ExpressionPtr condition, ExpressionPtr then, ExpressionPtr otherwise) {
  if (!otherwise) otherwise = constant_of(duckdb::Value(then->return_type));
  return duckdb::make_uniq<duckdb::BoundCaseExpression>(std::move(condition), std::move(then), std::move(otherwise));
}

duckdb::unique_ptr<duckdb::FunctionData> bind_as_first_argument(ClientContext& /*context*/,
                                                                duckdb::ScalarFunction& function,
                                                                Expressions& arguments) {
  function.SetReturnType(arguments[0]->return_type);
  return nullptr;
}

Plan project(idx_t table_index, Expressions expressions, Plan child) {
  auto projection = duckdb::make_uniq<duckdb::LogicalProjection>(table_index, std::move(expressions));
  projection->children.push_back(std::move(child));
  return projection;
}

Plan keep_where(ExpressionPtr condition, Plan child) {
  auto filter = duckdb::make_uniq<duckdb::LogicalFilter>(std::move(condition));
  filter->children.push_back(std::move(child));
  return filter;
}

}  // namespace stipule::db
