// Finds the aggregates of one query whose rows differ, but by fewer than k rows or entities. Subtracting one from the
// other would give a group that suppression withholds.
#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "duckdb/bound_expressions.hpp"
#include "duckdb/connection.hpp"

namespace stipule::privacy {

// The sets of rows that a query has released aggregates of, from one table. Threads may share one.
class ReleasedRowSets {
 public:
  // A row or an entity, with a digest of its rows that are in the set.
  struct Unit {
    std::uint64_t id = 0;
    std::uint64_t digest = 0;
  };

  struct RowSet {
    std::vector<Unit> units;  // In the order of their ids.
    std::size_t aggregation = 0;
    std::size_t reference = 0;
  };

  // Takes the sets of one group, and says of each whether it is too near an earlier set. Those that are not are kept.
  std::vector<bool> admit(std::vector<RowSet> sets, std::size_t k);

 private:
  std::mutex mutex_;
  std::vector<RowSet> sets_;
  // Two sets that differ in fewer than k units have one in common among the first k of each, so only those are indexed.
  std::unordered_multimap<std::uint64_t, std::size_t> by_first_units_;
};

// The check of one aggregation's calls, over one reference to a contract.
struct DifferencingCheck {
  std::size_t k = 1;
  std::size_t calls = 0;
  std::vector<std::pair<std::size_t, std::size_t>> pairs;  // The calls that are compared within each group.
  // If this is set, every row's number is kept, and each call is also compared with the query's other groups.
  std::shared_ptr<ReleasedRowSets> released;
  std::size_t aggregation = 0;
  std::size_t reference = 0;
};

// An aggregate that runs the check. `takes_row` has a condition for each call.
db::ExpressionPtr differencing_aggregate(db::Connection& connection, DifferencingCheck check, db::ExpressionPtr unit,
                                         db::ExpressionPtr row, db::Expressions takes_row);
// Whether that aggregate's result lets this call be shown.
db::ExpressionPtr passes_differencing(db::ClientContext& context, db::ExpressionPtr result, std::size_t call);

void register_differencing_functions(duckdb::ExtensionLoader& loader);

}  // namespace stipule::privacy
