#include "privacy/plan_lineage.hpp"

#include "duckdb/bound_expressions.hpp"
#include "privacy/barriers.hpp"

namespace stipule::privacy {

using duckdb::ExpressionClass;

PlanLineage::PlanLineage(Connection& owner, const gate::QueryViews& query_views, duckdb::Binder& plan_binder,
                         Releases& query_releases)
    : connection(owner), views(query_views), binder(plan_binder), releases(query_releases) {
  for (const gate::SecureView& view : views.all()) {
    for (const gate::SuppressionRule& each : view.suppressions) {
      k = std::max(k, each.k);
      has_aggregates_only_view = has_aggregates_only_view || each.aggregates_only;
    }
  }
}

ExpressionPtr PlanLineage::hidden_column(const RowProvenance& source, std::size_t position) const {
  const gate::SecureView& view = view_of(source);
  const cel::Field& field = view.hidden.at(source.entities ? view.privacy.value().entity : position);
  return column_of(connection.stored_type(field.type), source.hidden.at(position));
}

const RowProvenance* PlanLineage::suppressed(const Provenances& sources) const {
  const auto found =
      std::ranges::find_if(sources, [&](const RowProvenance& each) { return !view_of(each).suppressions.empty(); });
  return found == sources.end() ? nullptr : &*found;
}

const RowProvenance* PlanLineage::aggregates_only(const Provenances& sources) const {
  const auto found = std::ranges::find_if(sources, [&](const RowProvenance& each) {
    return std::ranges::any_of(view_of(each).suppressions, &gate::SuppressionRule::aggregates_only);
  });
  return found == sources.end() ? nullptr : &*found;
}

void PlanLineage::refuse_use(const ColumnTaint::NoisedColumn& noised, std::string_view use, ErrorCode code) const {
  const std::string& contract = views.name(noised.view);
  const std::string& column = views.view(noised.view).columns.at(noised.column).name;
  throw caller_error(
      code,
      fmt::format("`{0}` of `{1}` has noise, and cannot be {2}. Only SUM({0}), COUNT({0}) and AVG({0}) release "
                  "it; choose their rows by other columns, and work with their results",
                  column, contract, use),
      {.contract = contract});
}

void PlanLineage::refuse_rows(const RowProvenance& source, std::string_view why) const {
  throw caller_error(ErrorCode::Refused,
                     fmt::format("`{}` suppresses groups of under {}, so {}", name_of(source), k, why),
                     {.contract = name_of(source)});
}

std::optional<ColumnTaint::NoisedColumn> PlanLineage::find_noised(const Expression& expression) const {
  std::optional<ColumnTaint::NoisedColumn> found;
  duckdb::ExpressionIterator::VisitExpression<duckdb::BoundColumnRefExpression>(expression, [&](const auto& column) {
    const auto taint = taints.find(column.binding);
    if (!found && taint != taints.end()) found = taint->second.noised;
  });
  return found;
}

void PlanLineage::require_no_noised_column(const Expression& expression, std::string_view use) const {
  if (const auto noised = find_noised(expression)) refuse_use(*noised, use);
}

// Other columns choose the branch, so one row's value still moves one result, and by no more than its clamp.
ColumnTaint PlanLineage::taint_of_case(const duckdb::BoundCaseExpression& case_when) const {
  std::vector<const Expression*> branches = {case_when.else_expr.get()};
  for (const duckdb::BoundCaseCheck& check : case_when.case_checks) {
    require_no_noised_column(*check.when_expr, "tested");
    branches.push_back(check.then_expr.get());
  }
  ColumnTaint taint;
  for (const Expression* branch : branches) {
    const auto noised = taint_of(*branch).noised;
    if (!noised) continue;
    if (taint.noised && std::tie(noised->view, noised->column, noised->source) !=
                            std::tie(taint.noised->view, taint.noised->column, taint.noised->source)) {
      refuse_use(*noised, "mixed with another noised column");
    }
    taint.noised = noised;
  }
  return taint;
}

ColumnTaint PlanLineage::taint_of(const Expression& expression) const {
  if (expression.GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF) {
    const auto found = taints.find(expression.Cast<duckdb::BoundColumnRefExpression>().binding);
    return found == taints.end() ? ColumnTaint() : found->second;
  }
  if (expression.GetExpressionClass() == ExpressionClass::BOUND_CAST) {
    const Expression& child = *expression.Cast<duckdb::BoundCastExpression>().child;
    if (gate::widens(child.return_type, expression.return_type)) {
      ColumnTaint taint = taint_of(child);
      taint.release = nullptr;
      return taint;
    }
  }
  if (expression.GetExpressionClass() == ExpressionClass::BOUND_CASE && find_noised(expression))
    return taint_of_case(expression.Cast<duckdb::BoundCaseExpression>());
  if (expression.GetExpressionType() == duckdb::ExpressionType::OPERATOR_COALESCE) {
    const auto& parts = expression.Cast<duckdb::BoundOperatorExpression>().children;
    if (parts.size() == 2 && is_null_or_zero(connection.context(), *parts[1]))
      return {.noised = taint_of(*parts[0]).noised};
  }
  require_no_noised_column(expression, "used in this expression");
  return {};
}

void PlanLineage::mask_errors_if_needed(ExpressionPtr& expression) const {
  if (has_aggregates_only_view) null_on_error(connection, expression);
}

void PlanLineage::remap_bindings(LogicalOperator& op) const {
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(op, [&](ExpressionPtr* expression) {
    duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
        *expression, [&](duckdb::BoundColumnRefExpression& column, ExpressionPtr&) {
          if (const auto found = remapped.find(column.binding); found != remapped.end()) column.binding = found->second;
        });
  });
}

std::shared_ptr<ReleasedRowSets> PlanLineage::released_rows(const std::string& population) {
  std::shared_ptr<ReleasedRowSets>& sets = released_rows_[population];
  if (!sets) sets = new_released_row_sets(connection.context());
  return sets;
}

bool is_null_or_zero(ClientContext& context, const Expression& expression) {
  duckdb::Value value;
  return expression.IsFoldable() && duckdb::ExpressionExecutor::TryEvaluateScalar(context, expression, value) &&
         (value.IsNull() || (value.type().IsNumeric() && value.GetValue<double>() == 0));
}

}  // namespace stipule::privacy
