// A query that picks columns of one contract, where others compare with constants. DuckDB's optimiser would take longer
// than the rest of such a query, and would only hand those comparisons to the leaf.
#include "gate/steps.hpp"

namespace stipule::gate {
namespace {

bool is_leaf_column(const ExpressionPtr& expression) {
  return expression->GetExpressionType() == duckdb::ExpressionType::BOUND_COLUMN_REF;
}

// Folds the constant, unless it is null or fails.
bool compares_column_with_constant(ClientContext& context, Expression& filter) {
  auto* comparison = dynamic_cast<duckdb::BoundComparisonExpression*>(&filter);
  duckdb::Value constant;
  if (comparison == nullptr || !is_leaf_column(comparison->left) || !comparison->right->IsFoldable() ||
      !duckdb::ExpressionExecutor::TryEvaluateScalar(context, *comparison->right, constant) || constant.IsNull())
    return false;
  comparison->right = duckdb::make_uniq<duckdb::BoundConstantExpression>(std::move(constant));
  return is_leakproof(filter);
}

}  // namespace

bool optimise_lookup(ClientContext& context, LogicalOperator& plan) {
  using enum LogicalOperatorType;
  if (plan.type != LOGICAL_PROJECTION || !std::ranges::all_of(plan.expressions, is_leaf_column) ||
      plan.children[0]->type != LOGICAL_FILTER || plan.children[0]->children[0]->type != LOGICAL_GET)
    return false;
  LogicalOperator& filter = *plan.children[0];
  auto& leaf = filter.children[0]->Cast<duckdb::LogicalGet>();
  const auto is_simple = [&](const ExpressionPtr& test) { return compares_column_with_constant(context, *test); };
  if (leaf.function.name != kLeafName || !std::ranges::all_of(filter.expressions, is_simple)) return false;
  leaf.function.pushdown_complex_filter(context, leaf, leaf.bind_data.get(), filter.expressions);
  if (filter.expressions.empty()) plan.children[0] = std::move(filter.children[0]);
  return true;
}

}  // namespace stipule::gate
