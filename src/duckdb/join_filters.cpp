#include "duckdb/join_filters.hpp"

#include <duckdb/optimizer/join_filter_pushdown_optimizer.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>

#include "duckdb/workarounds/bloom_filter_race.hpp"
#include "duckdb/workarounds/join_filter_through_limit.hpp"

namespace stipule::db {
namespace {

void collect_scans(const LogicalOperator& op, bool (*is_barrier)(const LogicalOperator&), bool is_beneath,
                   ScanFilterSets& found) {
  if (op.type == LogicalOperatorType::LOGICAL_GET && is_beneath)
    found.insert(op.Cast<duckdb::LogicalGet>().dynamic_filters.get());
  for (const Plan& child : op.children) collect_scans(*child, is_barrier, is_beneath || is_barrier(op), found);
}

void remove_unsound_filters(LogicalOperator& op) {
  for (Plan& child : op.children) remove_unsound_filters(*child);
  auto* join = dynamic_cast<duckdb::LogicalComparisonJoin*>(&op);
  if (join == nullptr || !join->filter_pushdown) return;
  remove_filters_through_limits(*join);
  disable_racing_bloom_filter(*join);
}

}  // namespace

ScanFilterSets scans_beneath(const LogicalOperator& plan, bool (*is_barrier)(const LogicalOperator&)) {
  ScanFilterSets found;
  collect_scans(plan, is_barrier, false, found);
  return found;
}

void push_join_filters(duckdb::Optimizer& optimizer, LogicalOperator& plan) {
  duckdb::JoinFilterPushdownOptimizer(optimizer).VisitOperator(plan);
  remove_unsound_filters(plan);
}

}  // namespace stipule::db
