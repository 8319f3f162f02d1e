// The steps that GatedQuery runs, each under the name of the file that holds it. README.md says how they fit together.
#pragma once

#include <duckdb/planner/expression/bound_parameter_data.hpp>

#include "gate/leaf.hpp"

namespace stipule::gate {

using ParameterValues = duckdb::case_insensitive_map_t<duckdb::BoundParameterData>;
// Makes a planner that authorises whatever it resolves.
using PlannerFactory = std::function<std::unique_ptr<duckdb::Planner>()>;

class PrivacyEnforcer;

constexpr const char* kSearchName = "vector_search";

// guard.cpp: parses exactly one SELECT, and refuses the forbidden syntax that the binder would not report.
duckdb::unique_ptr<duckdb::SQLStatement> parse_query(ClientContext& context, const std::string& sql,
                                                     bool may_have_parameters);
// Refuses whatever the binder has resolved unless it is allowed.
void authorise_entry(QueryViews& views, const duckdb::CatalogEntry& entry);
bool is_generator(const std::string& table_function);

// parameters.cpp: the values of the statement's parameters.
ParameterValues bind_parameters(Connection& connection, const PlannerFactory& new_planner,
                                const duckdb::SQLStatement& statement, const std::vector<Parameter>& supplied);
// For a query that is only described: a null for each parameter, of the type that the planner infers.
ParameterValues placeholder_parameters(const PlannerFactory& new_planner, const duckdb::SQLStatement& statement,
                                       std::vector<Column>& described);

// vector_search.cpp: turns the bare names among its arguments into strings, since the binder could take them for
// columns.
void quote_search_names(duckdb::QueryNode& query);

// leakproof.cpp: whether a filter can run on a hidden row without anything showing that it did.
bool is_leakproof(const Expression& filter);
// Whether a cast between these types cannot fail.
bool widens(const LogicalType& from, const LogicalType& to);
// The leakproof filters that this filter implies.
duckdb::vector<ExpressionPtr> implied_date_bounds(const Expression& filter);

// lookup_plan.cpp: optimises the bound plan if it is that simple, and otherwise gives false.
bool optimise_lookup(ClientContext& context, LogicalOperator& plan);

// splice.cpp: replaces each leaf of the caller's optimised plan with its view, and refuses any other scan.
Plan splice_views(Connection& connection, QueryViews& views, duckdb::Optimizer& optimizer, Plan plan,
                  PrivacyEnforcer& privacy);
// A scalar function that copies its argument, so that a nested value carries no elements of filtered-out rows.
void copy_visible_rows(DataChunk& input, duckdb::ExpressionState& state, Vector& result);

// `register_gate` calls each of these.
void register_leaf(duckdb::ExtensionLoader& loader);
void register_boundary_copy(duckdb::ExtensionLoader& loader);
void register_vector_search(duckdb::ExtensionLoader& loader);

}  // namespace stipule::gate
