// The splice: each view is bound under the filters that crossed its leaf, optimised alone, and put in the leaf's place.
#include <set>

#include <duckdb/function/lambda_functions.hpp>
#include <duckdb/optimizer/topn_optimizer.hpp>
#include <duckdb/planner/operator/logical_sample.hpp>

#include "duckdb/bound_expressions.hpp"
#include "duckdb/cache/cached_scan.hpp"
#include "duckdb/join_filters.hpp"
#include "duckdb/workarounds/late_materialization.hpp"
#include "duckdb/workarounds/single_join_arrays.hpp"
#include "gate/privacy_enforcer.hpp"
#include "gate/steps.hpp"
#include "gate/visible_order.hpp"

namespace stipule::gate {
namespace {

using duckdb::BoundColumnRefExpression;
using duckdb::ScalarFunction;

constexpr const char* kBoundaryCopyName = "stipule_visible";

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

class ViewSplicer {
 public:
  ViewSplicer(Connection& connection, QueryViews& views, duckdb::Optimizer& optimizer, PrivacyEnforcer& privacy)
      : connection_(connection), views_(views), optimizer_(optimizer), privacy_(privacy) {}

  Plan run(Plan plan) {
    splice(plan);
    // These passes are safe after the splice: they push only comparisons with constants into a scan, or fetch rows that
    // the view has already let through.
    plan = duckdb::TopN(connection_.context()).Optimize(std::move(plan));
    plan = materialize_late(optimizer_, std::move(plan));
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
      views_.is_repeatable = false;
      // System sampling takes whole chunks, whose bounds show where the hidden rows lie.
      duckdb::SampleMethod& method = op->Cast<duckdb::LogicalSample>().sample_options->method;
      if (method == duckdb::SampleMethod::SYSTEM_SAMPLE) method = duckdb::SampleMethod::BERNOULLI_SAMPLE;
    }
    if (op->type != LogicalOperatorType::LOGICAL_GET) return;
    auto& get = op->Cast<duckdb::LogicalGet>();
    if (is_generator(get.function.name)) return;
    if (get.function.name != kLeafName)
      fail(ErrorCode::Ungated, "`{}` would be read outside a contract", get.function.name);
    get.table_filters.filters.erase(kTrueColumn);
    if (!get.children.empty() || !get.projection_ids.empty() || !get.table_filters.filters.empty()) {
      fail(ErrorCode::Ungated, "`{}` would be read without its view",
           views_.name(get.bind_data->Cast<LeafBindData>().view));
    }
    Plan rows = boundary(get, optimised_view(get));
    boundaries_.insert(rows.get());
    const bool sorts_rows = std::exchange(unsorted_, nullptr) != &get && view_of(get).hides_order;
    op = sorts_rows ? in_visible_order(connection_.context(), get, view_of(get), std::move(rows)) : std::move(rows);
  }

  [[nodiscard]] const SecureView& view_of(const duckdb::LogicalGet& leaf) const {
    return views_.view(leaf.bind_data->Cast<LeafBindData>().view);
  }

  static std::set<std::size_t> columns_read_by(const duckdb::LogicalGet& leaf) {
    std::set<std::size_t> columns;
    for (const duckdb::ColumnIndex& id : leaf.GetColumnIds()) {
      if (!id.IsVirtualColumn()) columns.insert(id.GetPrimaryIndex());
    }
    for (const ExpressionPtr& test : leaf.bind_data->Cast<LeafBindData>().filters) {
      duckdb::ExpressionIterator::VisitExpression<duckdb::BoundReferenceExpression>(
          *test, [&](const auto& reference) { columns.insert(reference.index); });
    }
    return columns;
  }

  // The view under the filters that crossed, with the columns that the leaf was asked for.
  Plan optimised_view(duckdb::LogicalGet& get) {
    auto& leaf = get.bind_data->Cast<LeafBindData>();
    const auto binder =
        duckdb::Binder::CreateBinder(connection_.context(), &optimizer_.binder, duckdb::BinderType::VIEW_BINDER);
    binder->SetCatalogLookupCallback(nullptr);
    const SecureView& secure_view = view_of(get);
    const auto cached = secure_view.cached_rows ? secure_view.cached_rows(columns_read_by(get)) : nullptr;
    duckdb::BoundStatement view =
        cached ? bind_cached_scan(*binder, cached) : connection_.bind(*binder, secure_view.sql());
    // The leaf has the hidden columns only if the privacy layer tracks its rows, so its types may be a prefix of the
    // view's.
    if (std::ranges::mismatch(get.returned_types, view.types).in1 != get.returned_types.end()) {
      fail(ErrorCode::Ungated, "the view of `{}` does not have its declared types", views_.name(leaf.view));
    }
    Plan plan = std::move(view.plan);
    const auto bindings = plan->GetColumnBindings();
    const auto read = [&](std::size_t position) -> ExpressionPtr {
      return duckdb::make_uniq<BoundColumnRefExpression>(view.names[position], view.types[position],
                                                         bindings[position]);
    };
    const auto column = [&](idx_t position) {
      views_.note_read(leaf.view, position);
      return privacy_.with_row_noise(views_.name(leaf.view), secure_view, position, read);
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
    Expressions projected;
    for (const duckdb::ColumnIndex& id : get.GetColumnIds()) {
      if (id.IsVirtualColumn()) {
        projected.push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value::BOOLEAN(true)));
      } else {
        projected.push_back(column(id.GetPrimaryIndex()));
      }
    }
    if (projected.empty()) projected.push_back(constant_of(duckdb::Value::BOOLEAN(true)));
    plan = project(binder->GenerateTableIndex(), std::move(projected), std::move(plan));
    if (cached && optimise_simple_cached_scan(*plan)) return plan;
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
      if (view->types[i].IsNested()) column = call_of(connection_.context(), kBoundaryCopyName, std::move(column));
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
  QueryViews& views_;
  duckdb::Optimizer& optimizer_;
  PrivacyEnforcer& privacy_;
  std::set<const LogicalOperator*> boundaries_;
  const duckdb::LogicalGet* unsorted_ = nullptr;  // The next leaf, if its groups are sorted in place of its rows.
};

}  // namespace

void copy_visible_rows(DataChunk& input, duckdb::ExpressionState& /*state*/, Vector& result) {
  Vector visible(result.GetType(), input.size());
  duckdb::VectorOperations::Copy(input.data[0], visible, input.size(), 0, 0);
  result.Reference(visible);
}

void register_boundary_copy(duckdb::ExtensionLoader& loader) {
  ScalarFunction copy(kBoundaryCopyName, {LogicalType::ANY}, LogicalType::ANY, copy_visible_rows,
                      bind_as_first_argument);
  copy.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  copy.SetFallible();
  loader.RegisterFunction(copy);
}

Plan splice_views(Connection& connection, QueryViews& views, duckdb::Optimizer& optimizer, Plan plan,
                  PrivacyEnforcer& privacy) {
  return ViewSplicer(connection, views, optimizer, privacy).run(std::move(plan));
}

}  // namespace stipule::gate
