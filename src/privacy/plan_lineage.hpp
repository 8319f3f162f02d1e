// What the shapes know of a caller's bound plan: which stored rows each operator's rows come from, and which of its
// columns hold a value that has yet to get its noise.
#pragma once

#include <duckdb/planner/column_binding_map.hpp>

#include "gate/steps.hpp"
#include "privacy/releases.hpp"

namespace stipule::db {

// The rows of one mention of a shaped contract, on their way up the plan.
struct Trail {
  std::size_t id = 0;
  std::size_t view = 0;
  std::vector<duckdb::ColumnBinding> hidden;  // Where the view's hidden columns are now.
  bool may_repeat = false;
  bool is_branch = false;  // Of a union, so that a group may have none of them.
};
using Trails = std::vector<Trail>;

// What is known of one column.
struct Mark {
  struct Secret {
    std::size_t view = 0;
    std::size_t column = 0;
    std::optional<std::size_t> trail;  // Empty once a union has mixed it with other values.
  };

  std::optional<Secret> secret;  // It holds true values of a column with aggregate noise.
  bool is_plain = false;         // It is a column of a suppressed contract, as that gives it.
  std::shared_ptr<Release> release;
};

class Lineage {
 public:
  Lineage(Connection& owner, duckdb::Binder& plan_binder, Releases& query_releases);

  [[nodiscard]] const View& view_of(const Trail& trail) const { return connection.gate->view(trail.view); }
  [[nodiscard]] const std::string& name_of(const Trail& trail) const { return connection.gate->name(trail.view); }
  [[nodiscard]] ExpressionPtr hidden_column(const Trail& trail, std::size_t position) const;
  // The first whose contract suppresses, or releases only aggregates. Null if there is none.
  [[nodiscard]] const Trail* suppressed(const Trails& trails) const;
  [[nodiscard]] const Trail* strict(const Trails& trails) const;

  // Refuses an expression that does more with a secret than pass it on.
  [[nodiscard]] Mark mark_of(const Expression& expression) const;
  void require_no_secret(const Expression& expression, std::string_view use) const;
  [[noreturn]] void refuse_use(const Mark::Secret& secret, std::string_view use,
                               ErrorKind kind = ErrorKind::Refused) const;
  [[noreturn]] void refuse_rows(const Trail& trail, std::string_view why) const;
  // Under `aggregates_only`, an error would tell of one row.
  void shield_if_strict(ExpressionPtr& expression) const;

  Connection& connection;
  duckdb::Binder& binder;
  Releases& releases;
  std::int64_t k = 0;  // The largest in the query.
  bool has_strict_view = false;
  duckdb::column_binding_map_t<Mark> marks;
  // The columns of aggregates, to those of the projections that now stand above them.
  duckdb::column_binding_map_t<duckdb::ColumnBinding> moved;

 private:
  [[nodiscard]] std::optional<Mark::Secret> any_secret(const Expression& expression) const;
  [[nodiscard]] Mark mark_of_choice(const duckdb::BoundCaseExpression& choice) const;
};

// Whether it is null or a number that is zero.
bool is_nothing(ClientContext& context, const Expression& expression);

// shape_aggregate.cpp: gives the aggregate its noise, and takes its small groups away.
void shape_aggregate(Lineage& lineage, Plan& aggregate, const Trails& trails);

}  // namespace stipule::db
