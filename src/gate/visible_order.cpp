#include "gate/visible_order.hpp"

#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_order.hpp>

#include "base/strings.hpp"
#include "duckdb/bound_expressions.hpp"

namespace stipule::gate {
namespace {

using SortKeys = duckdb::vector<duckdb::BoundOrderByNode>;

// Equal floats and intervals may still differ, as 0.0 and -0.0 do, and a sum of floats depends on its order.
bool is_exact(const LogicalType& type) {
  return !duckdb::TypeVisitor::Contains(type, [](const LogicalType& part) {
    return base::is_any_of(part.id(), LogicalTypeId::FLOAT, LogicalTypeId::DOUBLE, LogicalTypeId::INTERVAL);
  });
}

bool is_column(const ExpressionPtr& expression) {
  return expression->GetExpressionType() == duckdb::ExpressionType::BOUND_COLUMN_REF;
}

bool is_exact_column(const ExpressionPtr& expression) {
  return is_column(expression) && is_exact(expression->return_type);
}

bool ignores_order(const ExpressionPtr& expression) {
  const auto& call = expression->Cast<duckdb::BoundAggregateExpression>();
  return base::is_any_of(call.function.name, "count", "count_star", "sum", "avg", "min", "max") && !call.filter &&
         !call.order_bys && std::ranges::all_of(call.children, is_exact_column);
}

void add_key(SortKeys& keys, ExpressionPtr key) {
  keys.emplace_back(duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST, std::move(key));
}

Plan sorted(SortKeys keys, Plan rows) {
  if (keys.empty()) return rows;
  auto order = duckdb::make_uniq<duckdb::LogicalOrder>(std::move(keys));
  order->children.push_back(std::move(rows));
  return order;
}

}  // namespace

Plan in_visible_order(ClientContext& context, const duckdb::LogicalGet& leaf, const SecureView& view, Plan rows) {
  rows->ResolveOperatorTypes();
  const auto bindings = rows->GetColumnBindings();
  SortKeys keys;
  for (idx_t i = 0; i < leaf.GetColumnIds().size(); ++i) {
    const duckdb::ColumnIndex& id = leaf.GetColumnIds()[i];
    if (id.IsVirtualColumn()) continue;
    const idx_t position = id.GetPrimaryIndex();
    const bool is_hidden = position >= view.columns.size() && position < view.columns.size() + view.hidden.size();
    // A column with noise on its aggregates still has its true values here.
    if (is_hidden || !view.noise_on(position, false).empty()) continue;
    ExpressionPtr key = column_of(rows->types[i], bindings[i]);
    // A sort gives back a column that is its key in a normal form.
    add_key(keys, is_exact(rows->types[i]) ? std::move(key) : call_of(context, "hash", std::move(key)));
  }
  return sorted(std::move(keys), std::move(rows));
}

const duckdb::LogicalGet* leaf_read_in_any_order(const LogicalOperator& op) {
  if (op.type != LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY) return nullptr;
  const auto& aggregate = op.Cast<duckdb::LogicalAggregate>();
  if (aggregate.grouping_sets.size() > 1 || !std::ranges::all_of(aggregate.groups, is_exact_column) ||
      !std::ranges::all_of(aggregate.expressions, ignores_order))
    return nullptr;
  const LogicalOperator* below = op.children[0].get();
  while (below->type == LogicalOperatorType::LOGICAL_PROJECTION && std::ranges::all_of(below->expressions, is_column))
    below = below->children[0].get();
  if (below->type != LogicalOperatorType::LOGICAL_GET) return nullptr;
  const auto& get = below->Cast<duckdb::LogicalGet>();
  return get.function.name == kLeafName ? &get : nullptr;
}

Plan in_group_order(Plan aggregate) {
  const auto& grouped = aggregate->Cast<duckdb::LogicalAggregate>();
  SortKeys keys;
  for (idx_t i = 0; i < grouped.groups.size(); ++i)
    add_key(keys, column_of(grouped.groups[i]->return_type, {grouped.group_index, i}));
  return sorted(std::move(keys), std::move(aggregate));
}

}  // namespace stipule::gate
