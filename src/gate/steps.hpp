// The parts of the gate. See query.hpp for what it promises.
#pragma once

#include "duckdb/connection.hpp"
#include "gate/gated_query.hpp"

namespace stipule::db {

constexpr const char* kLeafName = "stipule_contract";
constexpr const char* kSearchName = "vector_search";
// The leaf's one virtual column. It has no name, and is true in every row.
inline const duckdb::column_t kTrueColumn = duckdb::COLUMN_IDENTIFIER_EMPTY;

class Releases;

// The views of one query.
class Gate {
 public:
  explicit Gate(const Authorise& authorise) : authorise_(authorise) {}

  // The number of the contract's view, once the caller has been authorised for it.
  std::size_t admit(const std::string& name);
  // The number of another view of the same contract, made from that one.
  std::size_t derive(std::size_t original, View view);
  [[nodiscard]] const View& view(std::size_t number) const { return views_.at(number); }
  [[nodiscard]] const std::deque<View>& views() const { return views_; }
  [[nodiscard]] const std::string& name(std::size_t number) const { return names_.at(number); }

  // True from the moment the engine names the leaf until the binder has looked it up. A caller cannot name it.
  bool expects_leaf = false;
  bool is_repeatable = true;

 private:
  const Authorise& authorise_;
  std::vector<std::string> names_;
  std::deque<View> views_;
};

// What stands for a contract while the caller's plan is optimised: no statistics, and nothing to push into but this.
struct Leaf : duckdb::TableFunctionData {
  std::size_t view = 0;
  duckdb::vector<ExpressionPtr> filters;  // Leakproof, over references to the view's columns by position.

  [[nodiscard]] duckdb::unique_ptr<FunctionData> Copy() const override;
  [[nodiscard]] bool Equals(const FunctionData& other) const override;
};

// guard.cpp: exactly one query, with nothing in it that binding would not show.
duckdb::unique_ptr<duckdb::SQLStatement> parse_query(ClientContext& context, const std::string& sql,
                                                     bool may_have_parameters);
// Refuses whatever the binder has resolved unless it is allowed.
void authorise_entry(Gate& gate, const duckdb::CatalogEntry& entry);
bool is_generator(const std::string& table_function);

// parameters.cpp.
using ParameterValues = duckdb::case_insensitive_map_t<duckdb::BoundParameterData>;
ParameterValues given_parameters(Connection& connection, const duckdb::SQLStatement& statement,
                                 const std::vector<Parameter>& given);
// Nulls of the types that the planner finds for them.
ParameterValues stand_in_parameters(duckdb::Planner& planner, const duckdb::SQLStatement& statement,
                                    std::vector<Column>& described);

// vector_search.cpp: makes text of the bare names among its arguments, which the binder could take for columns.
void quote_search_names(duckdb::QueryNode& query);

// depth_limits.cpp: how deep JSON may be, and how many wildcards a pattern may have.
constexpr std::size_t kDeepestArgument = 1000;
std::size_t wildcard_count(std::string_view pattern);

// leakproof.cpp: whether a filter can run on a hidden row without anything showing that it did.
bool is_leakproof(const Expression& filter);
// Whether the cast cannot fail.
bool widens(const LogicalType& from, const LogicalType& to);
// Leakproof filters that this one implies.
duckdb::vector<ExpressionPtr> implied_date_bounds(const Expression& filter);

// splice.cpp: puts each view in the place of its leaf, in an optimised plan.
Plan splice_views(Connection& connection, duckdb::Optimizer& optimizer, Plan plan, Releases& releases);

}  // namespace stipule::db
