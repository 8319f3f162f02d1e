#include <set>

#include <duckdb/function/lambda_functions.hpp>
#include <duckdb/optimizer/late_materialization.hpp>
#include <duckdb/optimizer/topn_optimizer.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_sample.hpp>

#include "base/strings.hpp"
#include "duckdb/bound_expressions.hpp"
#include "duckdb/workarounds/join_filters.hpp"
#include "gate/steps.hpp"
#include "gate/row_order.hpp"
#include "privacy/releases.hpp"

namespace stipule::db {
namespace {

using duckdb::BoundColumnRefExpression;
using duckdb::ScalarFunction;

// DuckDB runs a function that it believes cannot fail over a column's whole dictionary, hidden rows' values included.
void mark_fallible(Expression& expression) {
  duckdb::ExpressionIterator::EnumerateChildren(expression, [](Expression& child) { mark_fallible(child); });
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_FUNCTION) return;
  auto& call = expression.Cast<duckdb::BoundFunctionExpression>();
  call.function.SetFallible();
  auto* lambda = dynamic_cast<duckdb::ListLambdaBindData*>(call.bind_info.get());
  if (lambda != nullptr && lambda->lambda_expr) mark_fallible(*lambda->lambda_expr);
}

Plan count_released(Plan view) {
  const auto count = [](DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
    if (auto& counters = Connection::of(state.GetContext()).counters) {
      counters->rows_released += static_cast<std::int64_t>(input.size());
    }
    result.Reference(duckdb::Value::BOOLEAN(true));
  };
  ScalarFunction function("stipule_count", {}, LogicalType::BOOLEAN, count);
  function.SetVolatile();
  auto filter = duckdb::make_uniq<duckdb::LogicalFilter>(
      duckdb::make_uniq<duckdb::BoundFunctionExpression>(LogicalType::BOOLEAN, function, Expressions(), nullptr));
  filter->SetEstimatedCardinality(view->estimated_cardinality);
  filter->children.push_back(std::move(view));
  return filter;
}

// Late materialisation adds two row-number columns to a scan, but only one to the projection map of a filter above it.
// A projection finds its inputs by binding, so beneath one the maps can go.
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

// DuckDB gathers arrays for such a join from memory that was never set, and its error then quotes that memory.
void refuse_arrays_in_single_joins(LogicalOperator& op) {
  for (Plan& child : op.children) refuse_arrays_in_single_joins(*child);
  const auto* join = dynamic_cast<const duckdb::LogicalJoin*>(&op);
  if (join == nullptr || join->join_type != duckdb::JoinType::SINGLE) return;
  const auto has_array = [](const LogicalType& type) {
    return duckdb::TypeVisitor::Contains(type, LogicalTypeId::ARRAY);
  };
  if (std::ranges::none_of(op.children[1]->types, has_array)) return;
  fail(ErrorKind::Refused,
       "a correlated subquery cannot give a fixed-size array, or be correlated on one; cast it to a list, or use a "
       "join");
}

class Splicer {
 public:
  Splicer(Connection& connection, duckdb::Optimizer& optimizer, Releases& releases)
      : connection_(connection), optimizer_(optimizer), releases_(releases) {}

  Plan run(Plan plan) {
    splice(plan);
    // These pass only comparisons with constants into a scan, or fetch rows that the view has already let through.
    plan = duckdb::TopN(connection_.context()).Optimize(std::move(plan));
    drop_filter_maps(*plan, false, false);
    plan->ResolveOperatorTypes();
    plan = duckdb::LateMaterialization(optimizer_).Optimize(std::move(plan));
    plan->ResolveOperatorTypes();
    push_join_filters(optimizer_, *plan);
    refuse_arrays_in_single_joins(*plan);
    if (connection_.counters) count_at_boundaries(plan);
    return plan;
  }

 private:
  void splice(Plan& op) {
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(*op, [](ExpressionPtr* each) { mark_fallible(**each); });
    const duckdb::LogicalGet* aggregated = leaf_read_in_any_order(*op);
    const bool sorts_groups = aggregated != nullptr && view_of(*aggregated).hides_order;
    if (sorts_groups) unsorted_ = aggregated;
    for (Plan& child : op->children) splice(child);
    if (sorts_groups) op = in_group_order(std::move(op));
    if (op->type == LogicalOperatorType::LOGICAL_SAMPLE) {
      connection_.gate->is_repeatable = false;
      // This method takes whole chunks, whose bounds show where the hidden rows lie.
      duckdb::SampleMethod& method = op->Cast<duckdb::LogicalSample>().sample_options->method;
      if (method == duckdb::SampleMethod::SYSTEM_SAMPLE) method = duckdb::SampleMethod::BERNOULLI_SAMPLE;
    }
    if (op->type != LogicalOperatorType::LOGICAL_GET) return;
    auto& get = op->Cast<duckdb::LogicalGet>();
    if (is_generator(get.function.name)) return;
    if (get.function.name != kLeafName)
      fail(ErrorKind::Ungated, "`{}` would be read outside a contract", get.function.name);
    get.table_filters.filters.erase(kTrueColumn);
    if (!get.children.empty() || !get.projection_ids.empty() || !get.table_filters.filters.empty()) {
      fail(ErrorKind::Ungated, "`{}` would be read without its view",
           connection_.gate->name(get.bind_data->Cast<Leaf>().view));
    }
    Plan rows = boundary(get, optimised_view(get));
    boundaries_.insert(rows.get());
    const bool sorts_rows = std::exchange(unsorted_, nullptr) != &get && view_of(get).hides_order;
    op = sorts_rows ? in_visible_order(connection_.context(), get, view_of(get), std::move(rows)) : std::move(rows);
  }

  [[nodiscard]] const View& view_of(const duckdb::LogicalGet& leaf) const {
    return connection_.gate->view(leaf.bind_data->Cast<Leaf>().view);
  }

  // The view under the filters that crossed, with the columns that the leaf was asked for.
  Plan optimised_view(duckdb::LogicalGet& get) {
    auto& leaf = get.bind_data->Cast<Leaf>();
    const auto binder =
        duckdb::Binder::CreateBinder(connection_.context(), &optimizer_.binder, duckdb::BinderType::VIEW_BINDER);
    binder->SetCatalogLookupCallback(nullptr);
    const View& given = view_of(get);
    duckdb::BoundStatement view = connection_.bind(*binder, given.sql);
    // The leaf has the hidden columns only if the shapes follow its rows.
    if (std::ranges::mismatch(get.returned_types, view.types).in1 != get.returned_types.end()) {
      fail(ErrorKind::Ungated, "the view of `{}` does not have its declared types", connection_.gate->name(leaf.view));
    }
    Plan plan = std::move(view.plan);
    const auto bindings = plan->GetColumnBindings();
    const auto read = [&](std::size_t position) -> ExpressionPtr {
      return duckdb::make_uniq<BoundColumnRefExpression>(view.names[position], view.types[position],
                                                         bindings[position]);
    };
    const auto column = [&](idx_t position) {
      return releases_.with_row_noise(connection_.gate->name(leaf.view), given, position, read);
    };
    if (!leaf.filters.empty()) {
      auto filter = duckdb::make_uniq<duckdb::LogicalFilter>();
      for (ExpressionPtr& test : leaf.filters) {
        duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundReferenceExpression>(
            test,
            [&](duckdb::BoundReferenceExpression& reference, ExpressionPtr& slot) { slot = column(reference.index); });
        filter->expressions.push_back(std::move(test));
      }
      filter->children.push_back(std::move(plan));
      plan = std::move(filter);
    }
    Expressions wanted;
    for (const duckdb::ColumnIndex& id : get.GetColumnIds()) {
      if (id.IsVirtualColumn()) {
        wanted.push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value::BOOLEAN(true)));
      } else {
        wanted.push_back(column(id.GetPrimaryIndex()));
      }
    }
    if (wanted.empty()) wanted.push_back(constant_of(duckdb::Value::BOOLEAN(true)));
    plan = project(binder->GenerateTableIndex(), std::move(wanted), std::move(plan));
    return duckdb::Optimizer(*binder, connection_.context()).Optimize(std::move(plan));
  }

  // Gives the view's columns the bindings that the caller's plan knows the leaf's by.
  Plan boundary(const duckdb::LogicalGet& get, Plan view) {
    view->ResolveOperatorTypes();
    const auto bindings = view->GetColumnBindings();
    Expressions columns;
    for (idx_t i = 0; i < bindings.size(); ++i) {
      ExpressionPtr column = duckdb::make_uniq<BoundColumnRefExpression>(view->types[i], bindings[i]);
      // A filtered list still carries the hidden rows' elements, and casts and list functions run over all of them.
      if (view->types[i].IsNested()) column = call_of(connection_.context(), "stipule_visible", std::move(column));
      columns.push_back(std::move(column));
    }
    Plan top = project(get.table_index, std::move(columns), std::move(view));
    top->SetEstimatedCardinality(get.estimated_cardinality);
    return top;
  }

  void count_at_boundaries(Plan& op) {
    if (boundaries_.contains(op.get())) {
      op = count_released(std::move(op));
      return;
    }
    for (Plan& child : op->children) count_at_boundaries(child);
  }

  Connection& connection_;
  duckdb::Optimizer& optimizer_;
  Releases& releases_;
  std::set<const LogicalOperator*> boundaries_;
  const duckdb::LogicalGet* unsorted_ = nullptr;  // The next leaf, if its groups are sorted in place of its rows.
};

}  // namespace

Plan splice_views(Connection& connection, duckdb::Optimizer& optimizer, Plan plan, Releases& releases) {
  return Splicer(connection, optimizer, releases).run(std::move(plan));
}

}  // namespace stipule::db
