#include "privacy/plan_lineage.hpp"

#include "duckdb/bound_expressions.hpp"
#include "privacy/barriers.hpp"

namespace stipule::db {

using duckdb::ExpressionClass;

Lineage::Lineage(Connection& owner, duckdb::Binder& plan_binder, Releases& query_releases)
    : connection(owner), binder(plan_binder), releases(query_releases) {
  for (const View& view : connection.gate->views()) {
    for (const Suppression& each : view.suppressions) {
      k = std::max(k, each.k);
      has_strict_view = has_strict_view || each.aggregates_only;
    }
  }
}

ExpressionPtr Lineage::hidden_column(const Trail& trail, std::size_t position) const {
  return column_of(connection.stored_type(view_of(trail).hidden.at(position).type), trail.hidden.at(position));
}

const Trail* Lineage::suppressed(const Trails& trails) const {
  const auto found =
      std::ranges::find_if(trails, [&](const Trail& each) { return !view_of(each).suppressions.empty(); });
  return found == trails.end() ? nullptr : &*found;
}

const Trail* Lineage::strict(const Trails& trails) const {
  const auto found = std::ranges::find_if(trails, [&](const Trail& each) {
    return std::ranges::any_of(view_of(each).suppressions, &Suppression::aggregates_only);
  });
  return found == trails.end() ? nullptr : &*found;
}

void Lineage::refuse_use(const Mark::Secret& secret, std::string_view use, ErrorKind kind) const {
  const std::string& contract = connection.gate->name(secret.view);
  const std::string& column = connection.gate->view(secret.view).columns.at(secret.column).name;
  throw Error(kind,
              fmt::format("`{0}` of `{1}` has noise, and cannot be {2}. Only SUM({0}), COUNT({0}) and AVG({0}) release "
                          "it; choose their rows by other columns, and work with their results",
                          column, contract, use),
              {.contract = contract});
}

void Lineage::refuse_rows(const Trail& trail, std::string_view why) const {
  throw Error(ErrorKind::Refused, fmt::format("`{}` suppresses groups of under {}, so {}", name_of(trail), k, why),
              {.contract = name_of(trail)});
}

std::optional<Mark::Secret> Lineage::any_secret(const Expression& expression) const {
  std::optional<Mark::Secret> found;
  duckdb::ExpressionIterator::VisitExpression<duckdb::BoundColumnRefExpression>(expression, [&](const auto& column) {
    const auto mark = marks.find(column.binding);
    if (!found && mark != marks.end()) found = mark->second.secret;
  });
  return found;
}

void Lineage::require_no_secret(const Expression& expression, std::string_view use) const {
  if (const auto secret = any_secret(expression)) refuse_use(*secret, use);
}

// Other columns choose the branch, so one row's value still moves one result, and by no more than its clamp.
Mark Lineage::mark_of_choice(const duckdb::BoundCaseExpression& choice) const {
  std::vector<const Expression*> branches = {choice.else_expr.get()};
  for (const duckdb::BoundCaseCheck& check : choice.case_checks) {
    require_no_secret(*check.when_expr, "tested");
    branches.push_back(check.then_expr.get());
  }
  Mark mark;
  for (const Expression* branch : branches) {
    const auto secret = mark_of(*branch).secret;
    if (!secret) continue;
    if (mark.secret && std::tie(secret->view, secret->column, secret->trail) !=
                           std::tie(mark.secret->view, mark.secret->column, mark.secret->trail)) {
      refuse_use(*secret, "mixed with another noised column");
    }
    mark.secret = secret;
  }
  return mark;
}

Mark Lineage::mark_of(const Expression& expression) const {
  if (expression.GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF) {
    const auto found = marks.find(expression.Cast<duckdb::BoundColumnRefExpression>().binding);
    return found == marks.end() ? Mark() : found->second;
  }
  if (expression.GetExpressionClass() == ExpressionClass::BOUND_CAST) {
    const Expression& child = *expression.Cast<duckdb::BoundCastExpression>().child;
    if (widens(child.return_type, expression.return_type)) {
      Mark mark = mark_of(child);
      mark.release = nullptr;
      return mark;
    }
  }
  if (expression.GetExpressionClass() == ExpressionClass::BOUND_CASE && any_secret(expression))
    return mark_of_choice(expression.Cast<duckdb::BoundCaseExpression>());
  if (expression.GetExpressionType() == duckdb::ExpressionType::OPERATOR_COALESCE) {
    const auto& parts = expression.Cast<duckdb::BoundOperatorExpression>().children;
    if (parts.size() == 2 && is_nothing(connection.context(), *parts[1])) return {.secret = mark_of(*parts[0]).secret};
  }
  require_no_secret(expression, "used in this expression");
  return {};
}

void Lineage::shield_if_strict(ExpressionPtr& expression) const {
  if (has_strict_view) shield(connection, expression);
}

bool is_nothing(ClientContext& context, const Expression& expression) {
  duckdb::Value value;
  return expression.IsFoldable() && duckdb::ExpressionExecutor::TryEvaluateScalar(context, expression, value) &&
         (value.IsNull() || (value.type().IsNumeric() && value.GetValue<double>() == 0));
}

}  // namespace stipule::db
