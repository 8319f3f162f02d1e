// Rewrites an aggregate over protected rows into three operators: the aggregate with noise and group sizes, a filter on
// those sizes, and a projection that gives the caller's columns again.
#include <span>

#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_limit.hpp>

#include "base/strings.hpp"
#include "duckdb/bound_expressions.hpp"
#include "privacy/barriers.hpp"
#include "privacy/plan_lineage.hpp"

namespace stipule::privacy {
namespace {

using duckdb::BoundAggregateExpression;
using duckdb::ExpressionClass;
using duckdb::ExpressionType;

ExpressionPtr copy_of(const ExpressionPtr& expression) { return expression ? expression->Copy() : nullptr; }

const Expression& before_widening(const Expression& expression) {
  const Expression* found = &expression;
  while (found->GetExpressionClass() == ExpressionClass::BOUND_CAST) {
    const Expression& inner = *found->Cast<duckdb::BoundCastExpression>().child;
    if (!gate::widens(inner.return_type, found->return_type)) break;
    found = &inner;
  }
  return *found;
}

// Some of a group's rows, as differencing.hpp has them.
struct ComparedSet {
  std::string topic;
  ExpressionPtr condition;         // Null for all the rows.
  std::vector<std::size_t> calls;  // Those that are withheld with it.
};

class AggregateRewriter {
 public:
  AggregateRewriter(PlanLineage& lineage, duckdb::LogicalAggregate& aggregate, const Provenances& sources)
      : lineage_(lineage),
        context_(lineage.connection.context()),
        aggregate_(aggregate),
        sources_(sources),
        suppressed_(lineage.suppressed(sources)),
        aggregates_only_(lineage.aggregates_only(sources)) {}

  void run(Plan& plan) {
    check_grouping();
    const auto bindings = aggregate_.GetColumnBindings();
    Expressions columns;
    std::vector<ColumnTaint> taints(bindings.size());
    for (idx_t i = 0; i < aggregate_.groups.size(); ++i) {
      lineage_.mask_errors_if_needed(aggregate_.groups[i]);
      columns.push_back(canonical_key(column_of(aggregate_.groups[i]->return_type, bindings[i])));
    }
    for (ExpressionPtr& call : std::exchange(aggregate_.expressions, {})) {
      ColumnTaint& taint = taints[columns.size()];
      columns.push_back(rewrite_call(std::move(call), taint));
    }
    if (suppressed_ != nullptr) withhold_differences(std::span(columns).subspan(aggregate_.groups.size()));
    while (columns.size() < bindings.size())
      columns.push_back(column_of(LogicalType::BIGINT, bindings[columns.size()]));
    if (suppressed_ != nullptr) {
      const ExpressionPtr is_large = is_large_enough(nullptr);
      for (ExpressionPtr& column : columns) column = pushdown_barrier(context_, std::move(column));
      plan = keep_where(refusing_repeats(is_large->Copy()), std::move(plan));
    }
    const idx_t table = lineage_.binder.GenerateTableIndex();
    plan = project(table, std::move(columns), std::move(plan));
    for (idx_t i = 0; i < bindings.size(); ++i) {
      lineage_.remapped[bindings[i]] = {table, i};
      lineage_.taints[{table, i}] = taints[i];
    }
  }

 private:
  void check_grouping() const {
    for (const ExpressionPtr& group : aggregate_.groups) {
      if (const auto noised = lineage_.taint_of(*group).noised)
        lineage_.refuse_use(*noised, "grouped by", ErrorCode::InvalidRequest);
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

  [[nodiscard]] ExpressionPtr canonical_key(ExpressionPtr key) const {
    const LogicalType type = key->return_type;
    if (aggregates_only_ == nullptr || !has_equal_forms(type)) return key;
    if (!type.IsFloating())
      lineage_.refuse_rows(*aggregates_only_,
                           "a group's key cannot be an interval, or hold a float inside it; cast it to text");
    return canonical_float(std::move(key));
  }

  // Adds an aggregate function, unless an equal one is there, and gives its column.
  ExpressionPtr add(ExpressionPtr call) {
    Expressions& calls = aggregate_.expressions;
    const auto same = [&](const ExpressionPtr& each) { return each->Equals(*call); };
    const auto position = static_cast<idx_t>(std::ranges::find_if(calls, same) - calls.begin());
    const LogicalType type = call->return_type;
    if (position == calls.size()) calls.push_back(std::move(call));
    return column_of(type, {aggregate_.aggregate_index, position});
  }

  ExpressionPtr rewrite_call(ExpressionPtr expression, ColumnTaint& taint) {
    auto& call = expression->Cast<BoundAggregateExpression>();
    const bool is_basic = base::is_any_of(call.function.name, "count_star", "count", "sum", "avg", "mean");
    const bool may_release = is_basic && call.children.size() == 1 && !call.IsDistinct() && !call.order_bys;
    const auto noised = may_release ? lineage_.taint_of(*call.children[0]).noised : std::nullopt;
    if (call.filter) lineage_.require_no_noised_column(*call.filter, "tested");
    if (!noised) lineage_.require_no_noised_column(call, fmt::format("given to this form of `{}`", call.function.name));
    const bool is_unmodified = call.children.empty() || is_column_or_constant(*call.children[0]);
    if (aggregates_only_ != nullptr) require_equal_weights(call, is_basic, is_unmodified);
    const duckdb::BoundCaseCheck* case_when = call.children.empty() ? nullptr : row_selector(*call.children[0]);
    ExpressionPtr selector = case_when != nullptr ? case_when->when_expr->Copy() : nullptr;
    if (selector) lineage_.mask_errors_if_needed(selector);
    // The values of a noised column may not decide whether its result is shown.
    ExpressionPtr contributing = noised ? copy_of(selector) : nullptr;
    const std::string topic = is_basic && !noised ? topic_of(call) : "";
    lineage_.mask_errors_if_needed(expression);
    if (suppressed_ != nullptr) add_compared_sets(call, topic, and_of(copy_of(call.filter), std::move(selector)));

    contributing = and_of(copy_of(call.filter), std::move(contributing));
    const bool has_values = !noised && !call.children.empty() && !call.children[0]->IsFoldable();
    if (has_values && suppressed_ != nullptr && (aggregates_only_ != nullptr || !is_unmodified))
      contributing =
          and_of(std::move(contributing), contributes(call, !is_unmodified && call.function.name != "count"));
    ExpressionPtr result = noised ? release(call, *noised, taint) : add(std::move(expression));
    if (suppressed_ == nullptr || !contributing) return result;
    return choose(is_large_enough(contributing), std::move(result));
  }

  // What a count, a sum or an average is of. Empty if that is an expression.
  [[nodiscard]] std::string topic_of(const BoundAggregateExpression& call) const {
    if (call.children.empty() || (call.function.name == "count" && !call.IsDistinct())) return "count";
    const Expression* value = &before_widening(*call.children[0]);
    if (const duckdb::BoundCaseCheck* case_when = row_selector(*value)) value = case_when->then_expr.get();
    if (is_column_or_zero(*value))
      value = before_widening(*value).Cast<duckdb::BoundOperatorExpression>().children[0].get();
    if (value->IsFoldable()) return "count";
    const std::string column = lineage_.taint_of(*value).name;
    return column.empty() ? "" : fmt::format("{} of {}", call.IsDistinct() ? "values" : "sum", column);
  }

  void add_compared_sets(const BoundAggregateExpression& call, const std::string& topic, ExpressionPtr selection) {
    const auto add_set = [&](const std::string& of, ExpressionPtr condition) {
      auto same = std::ranges::find_if(sets_, [&](const ComparedSet& each) {
        return each.topic == of && Expression::Equals(each.condition, condition);
      });
      if (same == sets_.end()) same = sets_.insert(same, {of, std::move(condition)});
      same->calls.push_back(calls_rewritten_);
    };
    if (!topic.empty()) {
      const bool has_values = !call.children.empty() && !call.children[0]->IsFoldable();
      add_set(topic,
              and_of(copy_of(call.filter), has_values ? contributes(call, call.function.name != "count") : nullptr));
    }
    add_set("selection", std::move(selection));
    ++calls_rewritten_;
  }

  [[nodiscard]] bool is_column_or_constant(const Expression& value) const {
    return value.IsFoldable() || lineage_.taint_of(value).is_unmodified;
  }

  // The branch of `CASE WHEN … THEN column END`, or of the same with a constant. Null for any other argument.
  [[nodiscard]] const duckdb::BoundCaseCheck* row_selector(const Expression& argument) const {
    const Expression& inner = before_widening(argument);
    if (inner.GetExpressionClass() != ExpressionClass::BOUND_CASE) return nullptr;
    const auto& case_when = inner.Cast<duckdb::BoundCaseExpression>();
    const bool is_simple = case_when.case_checks.size() == 1 && is_null_or_zero(context_, *case_when.else_expr);
    return is_simple && is_column_or_constant(*case_when.case_checks[0].then_expr) ? case_when.case_checks.data()
                                                                                   : nullptr;
  }

  [[nodiscard]] bool is_column_or_zero(const Expression& argument) const {
    const Expression& inner = before_widening(argument);
    if (inner.GetExpressionType() != ExpressionType::OPERATOR_COALESCE) return false;
    const auto& parts = inner.Cast<duckdb::BoundOperatorExpression>().children;
    return parts.size() == 2 && is_column_or_constant(*parts[0]) && is_null_or_zero(context_, *parts[1]);
  }

  // Any other aggregate or argument could give one row all the weight.
  void require_equal_weights(const BoundAggregateExpression& call, bool is_basic, bool is_unmodified) const {
    if (!is_basic) {
      lineage_.refuse_rows(
          *aggregates_only_,
          fmt::format("`{}` is refused{}, since it can give one row's value. COUNT, SUM and AVG are allowed",
                      call.function.name,
                      call.function.name == "first" ? ", as is grouping by an interval or with a collation" : ""));
    }
    // With a volatile argument or filter, the rows that are summed would not be those that are counted.
    if (call.IsVolatile())
      lineage_.refuse_rows(*aggregates_only_, "an aggregate cannot choose its rows at random; do that in WHERE");
    if (is_unmodified || is_column_or_zero(*call.children[0]) || row_selector(*call.children[0]) != nullptr) return;
    lineage_.refuse_rows(*aggregates_only_,
                         "an aggregate must take one of its columns as it is. Choose rows with WHERE, FILTER or "
                         "CASE WHEN … THEN column END, and do arithmetic on the result");
  }

  ExpressionPtr contributes(const BoundAggregateExpression& call, bool unless_zero) const {
    const Expression& value = *call.children[0];
    // This one takes its numbers as text.
    if (unless_zero && call.function.name == "pg_numeric_sum")
      return compare(ExpressionType::COMPARE_NOTEQUAL, call_of(context_, "pg_numeric_trim", value.Copy()),
                     constant_of(duckdb::Value("0")));
    if (unless_zero && value.return_type.IsNumeric())
      return compare(ExpressionType::COMPARE_NOTEQUAL, value.Copy(),
                     constant_of(duckdb::Value::INTEGER(0).DefaultCastAs(value.return_type)));
    return is_not_null(value.Copy());
  }

  ExpressionPtr release(const BoundAggregateExpression& call, const ColumnTaint::NoisedColumn& noised,
                        ColumnTaint& taint) {
    const RowProvenance* source = noised.source ? base::find_by(sources_, &RowProvenance::id, *noised.source) : nullptr;
    if (source == nullptr) lineage_.refuse_use(noised, "added up after a set operation; aggregate each side");
    if (source->may_repeat && aggregate_.grouping_sets.size() > 1)
      lineage_.refuse_use(noised, "rolled up after a join; roll up the result of a plain GROUP BY");
    const gate::SecureView& view = lineage_.view_of(*source);
    const auto add_noised = [&](const Release& each) {
      return add(noised_aggregate(context_, each, call.children[0]->Copy(),
                                  source->may_repeat ? lineage_.hidden_column(*source, 0) : nullptr,
                                  copy_of(call.filter), view.stored_rows));
    };
    const auto start = [&](ReleaseKind kind) {
      return lineage_.releases.add(lineage_.name_of(*source), view, noised.column, kind, call.children[0]->return_type);
    };
    taint.release = start(call.function.name == "count" ? ReleaseKind::Count : ReleaseKind::Sum);
    ExpressionPtr value = add_noised(*taint.release);
    if (!base::is_any_of(call.function.name, "count", "sum")) {
      taint.release->divisor = start(ReleaseKind::Count);
      taint.release->divisor->is_divisor = true;
      value = noised_average(context_, *taint.release, std::move(value), add_noised(*taint.release->divisor));
    }
    return duckdb::BoundCastExpression::AddCastToType(context_, std::move(value), call.return_type);
  }

  ExpressionPtr count(const RowProvenance& source, std::size_t hidden, bool distinct, const ExpressionPtr& filter) {
    if (!distinct && !source.is_branch && !source.may_repeat)
      return add(bind_aggregate(context_, "count_star", {}, copy_of(filter)));
    return add(
        bind_aggregate(context_, "count", list_of(lineage_.hidden_column(source, hidden)), copy_of(filter), distinct));
  }

  // Each reference to a contract must contribute k rows or entities. A branch of a union may contribute none instead.
  ExpressionPtr is_large_enough(const ExpressionPtr& filter) {
    const auto versus = [](ExpressionPtr size, ExpressionType comparison, std::int64_t limit) {
      return compare(comparison, std::move(size), constant_of(duckdb::Value::BIGINT(limit)));
    };
    ExpressionPtr all;
    ExpressionPtr any;
    for (const RowProvenance& source : sources_) {
      ExpressionPtr enough;
      for (const gate::SuppressionRule& rule : lineage_.view_of(source).suppressions) {
        enough = and_of(std::move(enough),
                        versus(count(source, rule.entity.value_or(0), rule.entity || source.may_repeat, filter),
                               ExpressionType::COMPARE_GREATERTHANOREQUALTO, lineage_.k));
      }
      if (!enough) continue;
      any = or_of(std::move(any), enough->Copy());
      if (source.is_branch)
        enough = or_of(std::move(enough), versus(count(source, 0, false, filter), ExpressionType::COMPARE_EQUAL, 0));
      all = and_of(std::move(all), std::move(enough));
    }
    return and_of(std::move(all), std::move(any));
  }

  // A hidden column of the source. The branches of a union over one contract are taken together.
  [[nodiscard]] ExpressionPtr hidden_of_all_branches(const RowProvenance& source, std::size_t hidden) const {
    ExpressionPtr value = lineage_.hidden_column(source, hidden);
    for (const RowProvenance& other : sources_) {
      if (&other != &source && source.is_branch && other.is_branch && other.view == source.view)
        value = choose(is_not_null(lineage_.hidden_column(other, 0)), lineage_.hidden_column(other, hidden),
                       std::move(value));
    }
    return value;
  }

  // Makes a call's column null where its rows are nearly those of another call.
  void withhold_differences(std::span<ExpressionPtr> columns) {
    DifferencingCheck check{.k = static_cast<std::size_t>(lineage_.k),
                            .topics = base::pluck(sets_, &ComparedSet::topic),
                            .aggregation = aggregate_.aggregate_index};
    const bool has_pair = std::set(check.topics.begin(), check.topics.end()).size() < check.topics.size();
    std::set<std::size_t> united_views;
    for (const RowProvenance& source : sources_) {
      // Groups can share rows if the query reads them twice, or if a join puts one row in several groups.
      const bool may_overlap = lineage_.rereads_suppressed_rows || (source.may_repeat && !aggregate_.groups.empty());
      if (check.k < 2 || columns.empty() || (!has_pair && !may_overlap)) continue;
      if (source.is_branch && !united_views.insert(source.view).second) continue;
      for (const gate::SuppressionRule& rule : lineage_.view_of(source).suppressions) {
        check.released = may_overlap ? lineage_.released_rows(rule.population) : nullptr;
        check.reference = source.id;
        Expressions is_in_set;
        for (const ComparedSet& each : sets_)
          is_in_set.push_back(each.condition ? each.condition->Copy() : constant_of(duckdb::Value::BOOLEAN(true)));
        const ExpressionPtr verdict = add(
            differencing_aggregate(lineage_.connection, check, hidden_of_all_branches(source, rule.entity.value_or(0)),
                                   hidden_of_all_branches(source, 0), std::move(is_in_set)));
        for (std::size_t i = 0; i < sets_.size(); ++i) {
          for (const std::size_t call : sets_[i].calls)
            columns[call] = choose(passes_differencing(context_, verdict->Copy(), i), std::move(columns[call]));
        }
      }
    }
  }

  // Adds a run-time refusal of repeated rows to the size test. Only a group that is large enough can raise it.
  ExpressionPtr refusing_repeats(ExpressionPtr is_large) {
    ExpressionPtr repeats;
    for (const RowProvenance& source : sources_) {
      if (!source.may_repeat || lineage_.aggregates_only({source}) == nullptr) continue;
      repeats = or_of(std::move(repeats), compare(ExpressionType::COMPARE_GREATERTHAN, count(source, 0, false, nullptr),
                                                  count(source, 0, true, nullptr)));
    }
    if (!repeats) return is_large;
    const std::string message = fmt::format(
        "`{}` releases only aggregates, and this query repeats its rows within a group, which gives some more weight; "
        "join on a key that is unique in the other table, or aggregate first",
        lineage_.name_of(*aggregates_only_));
    return choose(std::move(is_large), choose(std::move(repeats), runtime_refusal(context_, message),
                                              constant_of(duckdb::Value::BOOLEAN(true))));
  }

  PlanLineage& lineage_;
  ClientContext& context_;
  duckdb::LogicalAggregate& aggregate_;
  const Provenances& sources_;
  const RowProvenance* suppressed_;
  const RowProvenance* aggregates_only_;
  std::vector<ComparedSet> sets_;
  std::size_t calls_rewritten_ = 0;
};

}  // namespace

void rewrite_aggregate(PlanLineage& lineage, Plan& aggregate, const Provenances& sources) {
  AggregateRewriter(lineage, aggregate->Cast<duckdb::LogicalAggregate>(), sources).run(aggregate);
}

}  // namespace stipule::privacy
