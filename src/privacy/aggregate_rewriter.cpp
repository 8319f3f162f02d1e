// An aggregate over shaped rows becomes: the aggregate with noise and group sizes, a filter on those sizes, and a
// projection that gives the caller's columns again.
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_limit.hpp>

#include "base/strings.hpp"
#include "duckdb/bound_expressions.hpp"
#include "privacy/barriers.hpp"
#include "privacy/plan_lineage.hpp"

namespace stipule::db {
namespace {

using duckdb::BoundAggregateExpression;
using duckdb::ExpressionClass;
using duckdb::ExpressionType;

ExpressionPtr copy_of(const ExpressionPtr& expression) { return expression ? expression->Copy() : nullptr; }

const Expression& before_widening(const Expression& expression) {
  const Expression* found = &expression;
  while (found->GetExpressionClass() == ExpressionClass::BOUND_CAST) {
    const Expression& inner = *found->Cast<duckdb::BoundCastExpression>().child;
    if (!widens(inner.return_type, found->return_type)) break;
    found = &inner;
  }
  return *found;
}

class AggregateShaper {
 public:
  AggregateShaper(Lineage& lineage, duckdb::LogicalAggregate& aggregate, const Trails& trails)
      : lineage_(lineage),
        context_(lineage.connection.context()),
        aggregate_(aggregate),
        trails_(trails),
        suppressed_(lineage.suppressed(trails)),
        strict_(lineage.strict(trails)) {}

  void run(Plan& plan) {
    check_grouping();
    const auto bindings = aggregate_.GetColumnBindings();
    Expressions columns;
    std::vector<Mark> marks(bindings.size());
    for (idx_t i = 0; i < aggregate_.groups.size(); ++i) {
      lineage_.shield_if_strict(aggregate_.groups[i]);
      columns.push_back(shared_key(column_of(aggregate_.groups[i]->return_type, bindings[i])));
    }
    for (ExpressionPtr& call : std::exchange(aggregate_.expressions, {})) {
      Mark& mark = marks[columns.size()];
      columns.push_back(shape_call(std::move(call), mark));
    }
    while (columns.size() < bindings.size())
      columns.push_back(column_of(LogicalType::BIGINT, bindings[columns.size()]));
    if (suppressed_ != nullptr) {
      const ExpressionPtr is_large = is_large_enough(nullptr);
      for (ExpressionPtr& column : columns) column = behind_wall(context_, std::move(column));
      auto filter = duckdb::make_uniq<duckdb::LogicalFilter>(refusing_repeats(is_large->Copy()));
      filter->children.push_back(std::move(plan));
      plan = std::move(filter);
    }
    const idx_t table = lineage_.binder.GenerateTableIndex();
    plan = project(table, std::move(columns), std::move(plan));
    for (idx_t i = 0; i < bindings.size(); ++i) {
      lineage_.moved[bindings[i]] = {table, i};
      lineage_.marks[{table, i}] = marks[i];
    }
  }

 private:
  void check_grouping() const {
    for (const ExpressionPtr& group : aggregate_.groups) {
      if (const auto secret = lineage_.mark_of(*group).secret)
        lineage_.refuse_use(*secret, "grouped by", ErrorKind::Invalid);
    }
    if (suppressed_ == nullptr) return;
    if (aggregate_.grouping_sets.size() > 1)
      lineage_.refuse_rows(
          *suppressed_,
          "ROLLUP, CUBE and GROUPING SETS are refused: a total gives a small group back. Use a plain GROUP BY");
    // EXISTS is planned as a count over one row, which would be suppressed, and the whole answer with it.
    const auto* limit = dynamic_cast<const duckdb::LogicalLimit*>(aggregate_.children[0].get());
    if (limit != nullptr && limit->limit_val.Type() == duckdb::LimitNodeType::CONSTANT_VALUE &&
        limit->limit_val.GetConstantValue() == 1)
      lineage_.refuse_rows(*suppressed_,
                           "a subquery cannot test or give one of its rows; aggregate them in the subquery");
  }

  // Keys can be equal and yet differ, as 0.0 and -0.0 do. A group would then show the key of one of its rows.
  [[nodiscard]] ExpressionPtr shared_key(ExpressionPtr key) const {
    const LogicalType type = key->return_type;
    const auto has_equal_forms = [](const LogicalType& part) {
      return part.IsFloating() || part.id() == LogicalTypeId::INTERVAL;
    };
    if (strict_ == nullptr || !duckdb::TypeVisitor::Contains(type, has_equal_forms)) return key;
    if (!type.IsFloating())
      lineage_.refuse_rows(*strict_, "a group's key cannot be an interval, or hold a float inside it; cast it to text");
    const auto number = [&](double value) { return constant_of(duckdb::Value::DOUBLE(value).DefaultCastAs(type)); };
    for (const double form : {0.0, std::numeric_limits<double>::quiet_NaN()}) {
      ExpressionPtr is_equal = compare(ExpressionType::COMPARE_EQUAL, key->Copy(), number(form));
      key = choose(std::move(is_equal), number(form), std::move(key));
    }
    return key;
  }

  // The same aggregate is added only once.
  ExpressionPtr add(ExpressionPtr call) {
    Expressions& calls = aggregate_.expressions;
    const auto same = [&](const ExpressionPtr& each) { return each->Equals(*call); };
    const auto position = static_cast<idx_t>(std::ranges::find_if(calls, same) - calls.begin());
    const LogicalType type = call->return_type;
    if (position == calls.size()) calls.push_back(std::move(call));
    return column_of(type, {aggregate_.aggregate_index, position});
  }

  ExpressionPtr shape_call(ExpressionPtr expression, Mark& mark) {
    auto& call = expression->Cast<BoundAggregateExpression>();
    const bool is_basic = base::is_any_of(call.function.name, "count_star", "count", "sum", "avg", "mean");
    const bool may_release = is_basic && call.children.size() == 1 && !call.IsDistinct() && !call.order_bys;
    const auto secret = may_release ? lineage_.mark_of(*call.children[0]).secret : std::nullopt;
    if (call.filter) lineage_.require_no_secret(*call.filter, "tested");
    if (!secret) lineage_.require_no_secret(call, fmt::format("given to this form of `{}`", call.function.name));
    const bool is_plain = call.children.empty() || is_column_or_constant(*call.children[0]);
    if (strict_ != nullptr) require_equal_weights(call, is_basic, is_plain);
    // The values of a noised column may not decide whether its result is shown.
    const duckdb::BoundCaseCheck* choice = secret ? choice_of_rows(*call.children[0]) : nullptr;
    ExpressionPtr taken = choice != nullptr ? choice->when_expr->Copy() : nullptr;
    if (taken) lineage_.shield_if_strict(taken);
    lineage_.shield_if_strict(expression);

    taken = both(copy_of(call.filter), std::move(taken));
    const bool has_values = !secret && !call.children.empty() && !call.children[0]->IsFoldable();
    if (has_values && suppressed_ != nullptr && (strict_ != nullptr || !is_plain))
      taken =
          both(std::move(taken), counts_for_something(*call.children[0], !is_plain && call.function.name != "count"));
    ExpressionPtr result = secret ? release(call, *secret, mark) : add(std::move(expression));
    if (suppressed_ == nullptr || !taken) return result;
    return choose(is_large_enough(taken), std::move(result));
  }

  [[nodiscard]] bool is_column_or_constant(const Expression& value) const {
    return value.IsFoldable() || lineage_.mark_of(value).is_plain;
  }

  // Null unless it is `CASE WHEN … THEN column END`, or the same with a constant.
  [[nodiscard]] const duckdb::BoundCaseCheck* choice_of_rows(const Expression& argument) const {
    const Expression& inner = before_widening(argument);
    if (inner.GetExpressionClass() != ExpressionClass::BOUND_CASE) return nullptr;
    const auto& choice = inner.Cast<duckdb::BoundCaseExpression>();
    const bool is_simple = choice.case_checks.size() == 1 && is_nothing(context_, *choice.else_expr);
    return is_simple && is_column_or_constant(*choice.case_checks[0].then_expr) ? choice.case_checks.data() : nullptr;
  }

  [[nodiscard]] bool is_column_or_zero(const Expression& argument) const {
    const Expression& inner = before_widening(argument);
    if (inner.GetExpressionType() != ExpressionType::OPERATOR_COALESCE) return false;
    const auto& parts = inner.Cast<duckdb::BoundOperatorExpression>().children;
    return parts.size() == 2 && is_column_or_constant(*parts[0]) && is_nothing(context_, *parts[1]);
  }

  // Any other aggregate or argument could give one row all the weight.
  void require_equal_weights(const BoundAggregateExpression& call, bool is_basic, bool is_plain) const {
    if (!is_basic) {
      lineage_.refuse_rows(
          *strict_,
          fmt::format("`{}` is refused{}, since it can give one row's value. COUNT, SUM and AVG are allowed",
                      call.function.name,
                      call.function.name == "first" ? ", as is grouping by an interval or with a collation" : ""));
    }
    // The rows that it adds up would not be those that are counted.
    if (call.IsVolatile())
      lineage_.refuse_rows(*strict_, "an aggregate cannot choose its rows at random; do that in WHERE");
    if (is_plain || is_column_or_zero(*call.children[0]) || choice_of_rows(*call.children[0]) != nullptr) return;
    lineage_.refuse_rows(*strict_,
                         "an aggregate must take one of its columns as it is. Choose rows with WHERE, FILTER or "
                         "CASE WHEN … THEN column END, and do arithmetic on the result");
  }

  ExpressionPtr counts_for_something(const Expression& value, bool unless_zero) const {
    if (unless_zero && value.return_type.IsNumeric())
      return compare(ExpressionType::COMPARE_NOTEQUAL, value.Copy(),
                     constant_of(duckdb::Value::INTEGER(0).DefaultCastAs(value.return_type)));
    auto test =
        duckdb::make_uniq<duckdb::BoundOperatorExpression>(ExpressionType::OPERATOR_IS_NOT_NULL, LogicalType::BOOLEAN);
    test->children.push_back(value.Copy());
    return test;
  }

  ExpressionPtr release(const BoundAggregateExpression& call, const Mark::Secret& secret, Mark& mark) {
    const Trail* trail = secret.trail ? base::find_by(trails_, &Trail::id, *secret.trail) : nullptr;
    if (trail == nullptr) lineage_.refuse_use(secret, "added up after a set operation; aggregate each side");
    if (trail->may_repeat && aggregate_.grouping_sets.size() > 1)
      lineage_.refuse_use(secret, "rolled up after a join; roll up the result of a plain GROUP BY");
    const View& view = lineage_.view_of(*trail);
    const auto noised = [&](const Release& each) {
      return add(noised_aggregate(context_, each, call.children[0]->Copy(),
                                  trail->may_repeat ? lineage_.hidden_column(*trail, 0) : nullptr, copy_of(call.filter),
                                  view.stored_rows));
    };
    const auto start = [&](Measure measure) {
      return lineage_.releases.add(lineage_.name_of(*trail), view, secret.column, measure,
                                   call.children[0]->return_type);
    };
    mark.release = start(call.function.name == "count" ? Measure::Count : Measure::Sum);
    ExpressionPtr value = noised(*mark.release);
    if (!base::is_any_of(call.function.name, "count", "sum")) {
      mark.release->divisor = start(Measure::Count);
      mark.release->divisor->is_divisor = true;
      value = call_of(context_, "stipule_average", std::move(value), noised(*mark.release->divisor),
                      number_of(mark.release->number));
    }
    return duckdb::BoundCastExpression::AddCastToType(context_, std::move(value), call.return_type);
  }

  ExpressionPtr count(const Trail& trail, std::size_t hidden, bool distinct, const ExpressionPtr& filter) {
    if (!distinct && !trail.is_branch && !trail.may_repeat)
      return add(bind_aggregate(context_, "count_star", {}, copy_of(filter)));
    return add(
        bind_aggregate(context_, "count", list_of(lineage_.hidden_column(trail, hidden)), copy_of(filter), distinct));
  }

  // Every mention of a contract must bring k of its own. Of a union's branches, some may bring none.
  ExpressionPtr is_large_enough(const ExpressionPtr& filter) {
    const auto versus = [](ExpressionPtr size, ExpressionType comparison, std::int64_t limit) {
      return compare(comparison, std::move(size), constant_of(duckdb::Value::BIGINT(limit)));
    };
    ExpressionPtr all;
    ExpressionPtr any;
    for (const Trail& trail : trails_) {
      ExpressionPtr enough;
      for (const Suppression& rule : lineage_.view_of(trail).suppressions) {
        enough = both(std::move(enough),
                      versus(count(trail, rule.entity.value_or(0), rule.entity || trail.may_repeat, filter),
                             ExpressionType::COMPARE_GREATERTHANOREQUALTO, lineage_.k));
      }
      if (!enough) continue;
      any = either(std::move(any), enough->Copy());
      if (trail.is_branch)
        enough = either(std::move(enough), versus(count(trail, 0, false, filter), ExpressionType::COMPARE_EQUAL, 0));
      all = both(std::move(all), std::move(enough));
    }
    return both(std::move(all), std::move(any));
  }

  // Only a group that is large enough can cause this refusal.
  ExpressionPtr refusing_repeats(ExpressionPtr is_large) {
    ExpressionPtr repeats;
    for (const Trail& trail : trails_) {
      if (!trail.may_repeat || lineage_.strict({trail}) == nullptr) continue;
      repeats = either(std::move(repeats), compare(ExpressionType::COMPARE_GREATERTHAN, count(trail, 0, false, nullptr),
                                                   count(trail, 0, true, nullptr)));
    }
    if (!repeats) return is_large;
    const std::string message = fmt::format(
        "`{}` releases only aggregates, and this query repeats its rows within a group, which gives some more weight; "
        "join on a key that is unique in the other table, or aggregate first",
        lineage_.name_of(*strict_));
    return choose(std::move(is_large),
                  choose(std::move(repeats), refusal(context_, message), constant_of(duckdb::Value::BOOLEAN(true))));
  }

  Lineage& lineage_;
  ClientContext& context_;
  duckdb::LogicalAggregate& aggregate_;
  const Trails& trails_;
  const Trail* suppressed_;
  const Trail* strict_;
};

}  // namespace

void shape_aggregate(Lineage& lineage, Plan& aggregate, const Trails& trails) {
  AggregateShaper(lineage, aggregate->Cast<duckdb::LogicalAggregate>(), trails).run(aggregate);
}

}  // namespace stipule::db
