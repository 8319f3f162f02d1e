// Finds the aggregates of one query whose rows differ, but by fewer than k rows or entities. Subtracting one from the
// other would give a group that suppression withholds.
//
// Each call has a few sets of rows, and each set a topic, such as the rows that were selected, or those that add to
// the sum of one column. Only sets of one topic are compared, since a null in one column says nothing of another.
#pragma once

#include "duckdb/bound_expressions.hpp"
#include "duckdb/connection.hpp"

namespace stipule::privacy {

// The sets of rows, from one table, that a query has released aggregates of.
class ReleasedRowSets;
std::shared_ptr<ReleasedRowSets> new_released_row_sets(db::ClientContext& context);

// The check of one aggregation, over one reference to a contract.
struct DifferencingCheck {
  std::size_t k = 1;
  std::vector<std::string> topics;  // One for each set.
  // If this is set, each set is also compared with those of the query's other groups.
  std::shared_ptr<ReleasedRowSets> released;
  std::size_t aggregation = 0;
  std::size_t reference = 0;
};

// An aggregate that runs the check. `is_in_set` has a condition for each set.
db::ExpressionPtr differencing_aggregate(db::Connection& connection, DifferencingCheck check, db::ExpressionPtr unit,
                                         db::ExpressionPtr row, db::Expressions is_in_set);
// Whether that aggregate's result lets an aggregate of this set be shown.
db::ExpressionPtr passes_differencing(db::ClientContext& context, db::ExpressionPtr result, std::size_t set);

void register_differencing_functions(duckdb::ExtensionLoader& loader);

}  // namespace stipule::privacy
