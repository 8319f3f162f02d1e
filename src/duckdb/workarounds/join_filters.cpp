#include "duckdb/workarounds/join_filters.hpp"

#include <set>

#include <duckdb/optimizer/join_filter_pushdown_optimizer.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_set_operation.hpp>

#include "base/strings.hpp"

namespace stipule::db {
namespace {

using enum LogicalOperatorType;
using Scans = std::set<const duckdb::DynamicTableFilterSet*>;

bool limits_rows(const LogicalOperator& op) {
  return base::is_any_of(op.type, LOGICAL_LIMIT, LOGICAL_TOP_N) ||
         (op.type == LOGICAL_DISTINCT &&
          op.Cast<duckdb::LogicalDistinct>().distinct_type == duckdb::DistinctType::DISTINCT_ON);
}

// What lies beneath such an operator may run while a join above it is still being built.
bool ends_pipeline(const LogicalOperator& op) {
  return !base::is_any_of(op.type, LOGICAL_GET, LOGICAL_FILTER, LOGICAL_PROJECTION, LOGICAL_UNNEST,
                          LOGICAL_COMPARISON_JOIN, LOGICAL_CROSS_PRODUCT) &&
         (op.type != LOGICAL_UNION || !op.Cast<duckdb::LogicalSetOperation>().setop_all);
}

void find_scans_under(const LogicalOperator& op, bool (*is_barrier)(const LogicalOperator&), bool is_under,
                      Scans& found) {
  if (op.type == LOGICAL_GET && is_under) found.insert(op.Cast<duckdb::LogicalGet>().dynamic_filters.get());
  for (const Plan& child : op.children) find_scans_under(*child, is_barrier, is_under || is_barrier(op), found);
}

void take_back_unsound(LogicalOperator& op) {
  for (Plan& child : op.children) take_back_unsound(*child);
  auto* join = dynamic_cast<duckdb::LogicalComparisonJoin*>(&op);
  if (join == nullptr || !join->filter_pushdown) return;
  auto& targets = join->filter_pushdown->probe_info;
  Scans barred;
  const auto is_barred = [&](const auto& target) { return barred.contains(target.dynamic_filters.get()); };
  // LIMIT and DISTINCT ON would keep other rows than they should.
  find_scans_under(*op.children[0], limits_rows, false, barred);
  std::erase_if(targets, is_barred);
  // A Bloom filter is handed to the scan before it is filled, and until then turns away every row.
  find_scans_under(*op.children[0], ends_pipeline, false, barred);
  if (std::ranges::any_of(targets, is_barred)) join->filter_pushdown->build_side_has_filter = false;
}

}  // namespace

void push_join_filters(duckdb::Optimizer& optimizer, LogicalOperator& plan) {
  duckdb::JoinFilterPushdownOptimizer(optimizer).VisitOperator(plan);
  take_back_unsound(plan);
}

}  // namespace stipule::db
