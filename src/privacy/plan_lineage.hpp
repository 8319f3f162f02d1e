// The lineage of a caller's bound plan: which stored rows each operator's rows come from, and which of its columns hold
// a value that has yet to get its noise.
#pragma once

#include <duckdb/planner/column_binding_map.hpp>

#include "duckdb/bound_expressions.hpp"
#include "gate/steps.hpp"
#include "privacy/differencing.hpp"
#include "privacy/releases.hpp"
#include "privacy/value_bounds.hpp"

namespace stipule::privacy {

// Under `private`, every row belongs to one entity, and depends on no other entity's rows.
struct EntityRows {
  std::set<std::size_t> views;  // The private contracts that the rows come from.
  // The ids of the references to them, in sets that the caller's own conditions have joined on the entity.
  std::vector<std::set<std::size_t>> references;
  bool is_one_per_entity = false;
};

// What an expression gives for each listed value of one column of one reference.
struct PublicValues {
  std::string origin;                           // It tells that column from all others. Empty for a constant.
  std::map<std::size_t, duckdb::Value> values;  // By the listed value's position.
};

// What is known of a column of such rows without reading any.
struct PrivateColumn {
  std::string name;  // Empty for an expression.
  ValueBounds bounds;
  std::optional<std::size_t> entity_of;  // The id of a reference, if the column names that reference's entity.
  bool may_be_null = false;              // Though it names the entity.
  std::shared_ptr<const PublicValues> public_values;
  std::size_t growth = 1;  // A value is at most this many times as long as a stored one.
};

// The rows of one reference to a contract with a privacy rule, as an operator passes them on.
struct RowProvenance {
  std::size_t id = 0;
  std::size_t view = 0;
  // The bindings of the view's hidden columns in this operator's output. Private rows have only their entity.
  std::vector<duckdb::ColumnBinding> hidden;
  bool may_repeat = false;
  bool is_branch = false;              // The rows come through a union, so a group may have none of them.
  std::optional<EntityRows> entities;  // If this is set, the operator's rows have no other provenance.
};
using Provenances = std::vector<RowProvenance>;

// An operator's rows, for a parent that takes its columns by position.
struct PositionalInput {
  std::vector<duckdb::ColumnBinding> bindings;  // What the operators above call the columns, until they are remapped.
  Expressions columns;
  Provenances sources;
};

inline bool is_private(const Provenances& sources) { return !sources.empty() && sources[0].entities; }

// What the privacy rules need to know of one column of the plan.
struct ColumnTaint {
  struct NoisedColumn {
    std::size_t view = 0;
    std::size_t column = 0;
    std::optional<std::size_t> source;  // The id of its provenance. Empty once a union has mixed it with other values.
  };

  std::optional<NoisedColumn> noised;  // Set if it holds true values of a column with aggregate noise.
  bool is_unmodified = false;          // It is a column of a contract with suppression, unchanged.
  std::string name;                    // That column's, in lower case.
  std::shared_ptr<Release> release;
  PrivateColumn facts;
};

class PlanLineage {
 public:
  PlanLineage(Connection& owner, const gate::QueryViews& query_views, duckdb::Binder& plan_binder,
              Releases& query_releases);

  [[nodiscard]] const gate::SecureView& view_of(const RowProvenance& source) const { return views.view(source.view); }
  [[nodiscard]] const std::string& name_of(const RowProvenance& source) const { return views.name(source.view); }
  [[nodiscard]] ExpressionPtr hidden_column(const RowProvenance& source, std::size_t position) const;
  // These give the first source whose contract has suppression, or releases only aggregates. Null if there is none.
  [[nodiscard]] const RowProvenance* suppressed(const Provenances& sources) const;
  [[nodiscard]] const RowProvenance* aggregates_only(const Provenances& sources) const;

  // Gives the taint of the expression's result. Refuses an expression that does more with a noised column than pass it
  // on.
  [[nodiscard]] ColumnTaint taint_of(const Expression& expression) const;
  void require_no_noised_column(const Expression& expression, std::string_view use) const;
  [[noreturn]] void refuse_use(const ColumnTaint::NoisedColumn& noised, std::string_view use,
                               ErrorCode code = ErrorCode::Refused) const;
  [[noreturn]] void refuse_rows(const RowProvenance& source, std::string_view why) const;
  // Applies `null_on_error` under `aggregates_only`, where an error would reveal one row.
  void mask_errors_if_needed(ExpressionPtr& expression) const;

  // Points the operator's expressions at the columns that have taken the place of those they read.
  void remap_bindings(LogicalOperator& op) const;
  std::shared_ptr<ReleasedRowSets> released_rows(const std::string& population);

  Connection& connection;
  const gate::QueryViews& views;
  duckdb::Binder& binder;
  Releases& releases;
  std::int64_t k = 0;  // The largest suppression threshold in the query.
  bool has_aggregates_only_view = false;
  bool rereads_suppressed_rows = false;
  duckdb::column_binding_map_t<ColumnTaint> taints;
  // Maps each rewritten aggregate's columns to those of the projection above it.
  duckdb::column_binding_map_t<duckdb::ColumnBinding> remapped;

 private:
  [[nodiscard]] std::optional<ColumnTaint::NoisedColumn> find_noised(const Expression& expression) const;
  [[nodiscard]] ColumnTaint taint_of_case(const duckdb::BoundCaseExpression& case_when) const;

  std::map<std::string, std::shared_ptr<ReleasedRowSets>> released_rows_;
};

// Whether the expression is a constant that is null or zero.
bool is_null_or_zero(ClientContext& context, const Expression& expression);

// aggregate_rewriter.cpp: adds noise to the aggregate, and suppresses its small groups.
void rewrite_aggregate(PlanLineage& lineage, Plan& aggregate, const Provenances& sources);

}  // namespace stipule::privacy
