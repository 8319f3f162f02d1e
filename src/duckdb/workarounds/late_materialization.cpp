#include "duckdb/workarounds/late_materialization.hpp"

#include <duckdb/optimizer/late_materialization.hpp>

#include "base/strings.hpp"

namespace stipule::db {
namespace {

// A projection finds its inputs by binding, so a filter beneath one needs no map.
void drop_filter_maps(LogicalOperator& op, bool under_limit, bool under_projection) {
  using enum LogicalOperatorType;
  if (op.type == LOGICAL_FILTER && under_limit && under_projection)
    op.Cast<duckdb::LogicalFilter>().projection_map.clear();
  const bool passes = base::is_any_of(op.type, LOGICAL_FILTER, LOGICAL_PROJECTION);
  const bool limits = base::is_any_of(op.type, LOGICAL_TOP_N, LOGICAL_LIMIT, LOGICAL_SAMPLE);
  for (Plan& child : op.children) {
    drop_filter_maps(*child, limits || (passes && under_limit),
                     op.type == LOGICAL_PROJECTION || (passes && under_projection));
  }
}

}  // namespace

Plan materialize_late(duckdb::Optimizer& optimizer, Plan plan) {
  drop_filter_maps(*plan, false, false);
  plan->ResolveOperatorTypes();
  plan = duckdb::LateMaterialization(optimizer).Optimize(std::move(plan));
  plan->ResolveOperatorTypes();
  return plan;
}

}  // namespace stipule::db
