#include "duckdb/workarounds/bloom_filter_race.hpp"

#include <duckdb/planner/operator/logical_set_operation.hpp>

#include "base/strings.hpp"
#include "duckdb/join_filters.hpp"

namespace stipule::db {
namespace {

bool ends_pipeline(const LogicalOperator& op) {
  using enum LogicalOperatorType;
  return !base::is_any_of(op.type, LOGICAL_GET, LOGICAL_FILTER, LOGICAL_PROJECTION, LOGICAL_UNNEST,
                          LOGICAL_COMPARISON_JOIN, LOGICAL_CROSS_PRODUCT) &&
         (op.type != LOGICAL_UNION || !op.Cast<duckdb::LogicalSetOperation>().setop_all);
}

}  // namespace

void disable_racing_bloom_filter(duckdb::LogicalComparisonJoin& join) {
  const ScanFilterSets concurrent = scans_beneath(*join.children[0], ends_pipeline);
  const auto is_concurrent = [&](const auto& target) { return concurrent.contains(target.dynamic_filters.get()); };
  // DuckDB builds a Bloom filter only for a join that has this flag.
  if (std::ranges::any_of(join.filter_pushdown->probe_info, is_concurrent))
    join.filter_pushdown->build_side_has_filter = false;
}

}  // namespace stipule::db
