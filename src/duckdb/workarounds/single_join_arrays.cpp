#include "duckdb/workarounds/single_join_arrays.hpp"

#include <duckdb/planner/operator/logical_join.hpp>

#include "base/fail.hpp"

namespace stipule::db {

void refuse_arrays_in_single_joins(LogicalOperator& op) {
  for (Plan& child : op.children) refuse_arrays_in_single_joins(*child);
  const auto* join = dynamic_cast<const duckdb::LogicalJoin*>(&op);
  if (join == nullptr || join->join_type != duckdb::JoinType::SINGLE) return;
  const auto has_array = [](const LogicalType& type) {
    return duckdb::TypeVisitor::Contains(type, LogicalTypeId::ARRAY);
  };
  if (std::ranges::none_of(op.children[1]->types, has_array)) return;
  fail_for_caller(
      ErrorCode::Refused,
      "a correlated subquery cannot give a fixed-size array, or be correlated on one; cast it to a list, or use a "
      "join");
}

}  // namespace stipule::db
