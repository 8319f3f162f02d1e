#include "duckdb/workarounds/join_filter_through_limit.hpp"

#include <duckdb/planner/operator/logical_distinct.hpp>

#include "base/strings.hpp"
#include "duckdb/join_filters.hpp"

namespace stipule::db {
namespace {

bool limits_rows(const LogicalOperator& op) {
  using enum LogicalOperatorType;
  return base::is_any_of(op.type, LOGICAL_LIMIT, LOGICAL_TOP_N) ||
         (op.type == LOGICAL_DISTINCT &&
          op.Cast<duckdb::LogicalDistinct>().distinct_type == duckdb::DistinctType::DISTINCT_ON);
}

}  // namespace

void remove_filters_through_limits(duckdb::LogicalComparisonJoin& join) {
  const ScanFilterSets limited = scans_beneath(*join.children[0], limits_rows);
  std::erase_if(join.filter_pushdown->probe_info,
                [&](const auto& target) { return limited.contains(target.dynamic_filters.get()); });
}

}  // namespace stipule::db
