// Replaces an aggregate over private rows with these steps:
//
// 1. Group by entity, keeping a bounded total for each of a bounded number of groups.
// 2. Add a row of zeros for each public group.
// 3. Group by key, with noise on each total.
// 4. Keep the groups that are public, or whose noisy count of entities reaches the threshold.
// 5. Sort by key, since the order of a hash table would tell which rows came first.
#include <ranges>

#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_dummy_scan.hpp>
#include <duckdb/planner/operator/logical_order.hpp>
#include <duckdb/planner/operator/logical_set_operation.hpp>
#include <duckdb/planner/operator/logical_unnest.hpp>

#include "base/strings.hpp"
#include "privacy/barriers.hpp"
#include "privacy/contribution_bounding.hpp"
#include "privacy/group_keys.hpp"
#include "privacy/private_rows.hpp"

namespace stipule::privacy {
namespace {

constexpr double kMaxPublicGroups = 1'000'000;
constexpr double kMaxBound = 1e18;

// The columns that step 3 reads. Each value's total follows them.
enum ContributionColumn : std::uint8_t { kGroup, kIsPublic, kEntityCount, kFirstTotal };

ExpressionPtr bigint(std::int64_t value) { return constant_of(duckdb::Value::BIGINT(value)); }

ExpressionPtr one_where(ExpressionPtr condition) {
  return condition ? choose(std::move(condition), bigint(1)) : bigint(1);
}

ExpressionPtr is_among(const Expression& key, const std::vector<duckdb::Value>& values) {
  ExpressionPtr any = constant_of(duckdb::Value::BOOLEAN(false));
  auto in =
      duckdb::make_uniq<duckdb::BoundOperatorExpression>(duckdb::ExpressionType::COMPARE_IN, LogicalType::BOOLEAN);
  in->children.push_back(key.Copy());
  for (const duckdb::Value& value : values) {
    if (!value.IsNull()) in->children.push_back(constant_of(value));
    if (value.IsNull())
      any = compare(duckdb::ExpressionType::COMPARE_NOT_DISTINCT_FROM, key.Copy(), constant_of(value));
  }
  return in->children.size() > 1 ? or_of(std::move(any), std::move(in)) : std::move(any);
}

// The public values of the keys that come from one column. Each key has one for each combination that they can take.
using KeyCombinations = std::map<std::size_t, std::vector<duckdb::Value>>;

KeyCombinations combine(const std::map<std::size_t, std::shared_ptr<const PublicValues>>& keys) {
  KeyCombinations combinations;
  for (const auto& [key, listed] : keys) combinations[key];
  std::set<std::vector<std::string>> seen;
  for (const std::size_t position : keys.begin()->second->values | std::views::keys) {
    std::vector<std::string> literals;
    for (const auto& [key, listed] : keys) {
      if (listed->values.contains(position)) literals.push_back(listed->values.at(position).ToSQLString());
    }
    if (literals.size() < keys.size() || !seen.insert(std::move(literals)).second) continue;
    for (const auto& [key, listed] : keys) combinations[key].push_back(listed->values.at(position));
  }
  return combinations;
}

class PrivateAggregate {
 public:
  PrivateAggregate(PlanLineage& lineage, duckdb::LogicalAggregate& original, const RowProvenance& rows)
      : lineage_(lineage),
        context_(lineage.connection.context()),
        original_(original),
        rows_(rows),
        contributions_(new_table()),
        totals_(duckdb::make_uniq<duckdb::LogicalAggregate>(new_table(), new_table(), Expressions())),
        measure_{.contract = lineage.name_of(rows), .column = "*"} {
    const EntityRows& entities = rows.entities.value();
    for (const std::size_t view : entities.views) {
      const gate::EntityPrivacy& privacy = lineage.views.view(view).privacy.value();
      for (const auto& [budget, cost] : privacy.costs) {
        gate::PrivacyLoss& least = measure_.costs.try_emplace(budget, cost).first->second;
        least = {std::min(least.epsilon, cost.epsilon), std::min(least.delta, cost.delta), true};
        has_delta_ = has_delta_ && cost.delta > 0;
      }
      if (entities.is_one_per_entity) continue;
      // A join has about as many rows for an entity as its larger side.
      if (!original.groups.empty())
        measure_.limits.max_groups = std::max(measure_.limits.max_groups, privacy.max_groups);
      measure_.limits.max_rows = std::max(measure_.limits.max_rows, privacy.max_rows);
    }
  }

  Plan run() {
    const auto bindings = original_.GetColumnBindings();
    check_keys();
    const bool is_grouped = !key_types_.empty();
    ExpressionPtr is_shown = is_grouped ? select_groups() : nullptr;
    const idx_t table = new_table();
    const ExpressionPtr group = column_of(LogicalType::BLOB, {totals_->group_index, 0});
    Expressions columns;
    for (std::size_t i = 1; i <= key_types_.size(); ++i)
      columns.push_back(decoded_key(context_, group->Copy(), std::span(key_types_).first(i)));
    for (ExpressionPtr& each : original_.expressions) {
      auto& call = each->Cast<duckdb::BoundAggregateExpression>();
      auto [release, value] = release_of(call);
      lineage_.taints[{table, columns.size()}].release = std::move(release);
      columns.push_back(duckdb::BoundCastExpression::AddCastToType(context_, std::move(value), call.return_type));
    }
    for (idx_t i = 0; i < bindings.size(); ++i) {
      lineage_.remapped[bindings[i]] = {table, i};
      columns.at(i) = pushdown_barrier(context_, std::move(columns.at(i)));
    }

    totals_->children.push_back(with_public_groups(bound_contributions()));
    if (!is_grouped) return project(table, std::move(columns), std::move(totals_));
    totals_->groups.push_back(column_of(LogicalType::BLOB, {contributions_, kGroup}));
    totals_->grouping_sets = {{0}};
    duckdb::vector<duckdb::BoundOrderByNode> order;
    order.emplace_back(duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST, group->Copy());
    Plan sorted = duckdb::make_uniq<duckdb::LogicalOrder>(std::move(order));
    sorted->children.push_back(keep_where(std::move(is_shown), std::move(totals_)));
    return project(table, std::move(columns), std::move(sorted));
  }

 private:
  struct Released {
    std::shared_ptr<Release> release;
    ExpressionPtr value;
  };

  idx_t new_table() { return lineage_.binder.GenerateTableIndex(); }
  [[noreturn]] void refuse(std::string_view why) const { refuse_private(lineage_, rows_, why); }

  void check_keys() {
    std::map<std::string, std::map<std::size_t, std::shared_ptr<const PublicValues>>> by_origin;
    bool is_listed = true;
    for (ExpressionPtr& key : original_.groups) {
      if (key->return_type.IsNested()) refuse("a group's key cannot be a list or a struct; group by its parts");
      const auto listed = make_row_local(lineage_, rows_, key).public_values;
      if (listed) by_origin[listed->origin][key_types_.size()] = listed;
      is_listed = is_listed && listed;
      key_types_.push_back(key->return_type);
    }
    if (!is_listed && !has_delta_)
      refuse("with a delta of 0, it can be grouped only by the columns that have `public_groups`");
    if (!is_listed) return;
    double public_groups = 1;
    for (const auto& [origin, keys] : by_origin)
      public_groups *= static_cast<double>(public_keys_.emplace_back(combine(keys)).begin()->second.size());
    if (public_groups > kMaxPublicGroups)
      refuse(fmt::format("a query can have at most {} public groups", kMaxPublicGroups));
    std::int64_t& max_groups = measure_.limits.max_groups;
    if (!has_delta_) max_groups = std::clamp<std::int64_t>(std::llround(public_groups), 1, max_groups);
  }

  ExpressionPtr add_total(ExpressionPtr call) {
    const LogicalType type = call->return_type;
    totals_->expressions.push_back(std::move(call));
    return column_of(type, {totals_->aggregate_index, totals_->expressions.size() - 1});
  }

  ExpressionPtr add_noised(const Release& release, idx_t column) {
    return add_total(noised_aggregate(context_, release, column_of(LogicalType::BIGINT, {contributions_, column}),
                                      nullptr, nullptr, 0));
  }

  Released add_measure(const PrivateMeasure& measure, ExpressionPtr value) {
    auto release = lineage_.releases.add(measure);
    values_.push_back({release, std::move(value)});
    return {release, add_noised(*release, kFirstTotal + values_.size() - 1)};
  }

  [[nodiscard]] PrivateMeasure entity_measure(const std::string& column) const {
    PrivateMeasure measure = measure_;
    measure.column = column;
    measure.kind = ReleaseKind::Entities;
    measure.limits.max_rows = 1;
    return measure;
  }

  ExpressionPtr select_groups() {
    ExpressionPtr is_shown;
    if (!public_keys_.empty())
      is_shown = add_total(bind_aggregate(
          context_, "bool_or", list_of(column_of(LogicalType::BOOLEAN, {contributions_, kIsPublic})), nullptr));
    if (!has_delta_) return is_shown;
    Released& count = entity_count_.emplace(lineage_.releases.add(entity_measure("*")));
    count.release->selects_groups = true;
    count.value = add_noised(*count.release, kEntityCount);
    return or_of(std::move(is_shown), reaches_threshold(context_, *count.release, count.value->Copy()));
  }

  Released release_of(duckdb::BoundAggregateExpression& call) {
    const std::string& name = call.function.name;
    if (name == "pg_numeric_sum")
      refuse("a quotient, or a numeric of over 38 digits, has no bounds; work in float8, or divide the result");
    const bool counts = base::is_any_of(name, "count_star", "count", "count_if", "countif");
    if ((!counts && !base::is_any_of(name, "sum", "avg", "mean")) || call.order_bys) {
      refuse(fmt::format(
          "`{}` is refused{}. COUNT, COUNT(DISTINCT entity), SUM and AVG are allowed", name,
          name == "first"
              ? ", as is a subquery that gives one of its rows, or grouping by an interval or with a collation"
              : ""));
    }
    if (call.filter) make_row_local(lineage_, rows_, call.filter);
    const PrivateColumn argument =
        call.children.empty() ? PrivateColumn{.name = "*"} : make_row_local(lineage_, rows_, call.children[0]);
    if (call.IsDistinct() && (name != "count" || !argument.entity_of))
      refuse(
          "DISTINCT is allowed only in COUNT(DISTINCT entity); to count other values, group by them and count the "
          "groups");
    if (!counts) return release_sum(call, argument);
    Released count = release_count(call, argument);
    // No count is negative, so this only brings it nearer the truth.
    count.value = call_of(context_, "greatest", std::move(count.value), constant_of(duckdb::Value::DOUBLE(0)));
    return count;
  }

  Released release_count(duckdb::BoundAggregateExpression& call, const PrivateColumn& argument) {
    // The count that decides whether a group appears can be shown at no more cost.
    if (call.IsDistinct() && entity_count_ && !call.filter && !argument.may_be_null) {
      entity_count_->release->column = argument.name;
      return {entity_count_->release, entity_count_->value->Copy()};
    }
    PrivateMeasure measure = call.IsDistinct() ? entity_measure(argument.name) : measure_;
    measure.column = argument.name;
    ExpressionPtr is_counted = call.children.empty() ? nullptr : std::move(call.children[0]);
    if (is_counted && call.function.name == "count") is_counted = is_not_null(std::move(is_counted));
    return add_measure(measure, one_where(and_of(std::move(call.filter), std::move(is_counted))));
  }

  Released release_sum(duckdb::BoundAggregateExpression& call, const PrivateColumn& argument) {
    const bool is_boolean = call.children[0]->return_type.id() == LogicalTypeId::BOOLEAN;
    ValueBounds bounds = is_boolean ? ValueBounds{0, 1} : argument.bounds;
    if (bounds.lower > bounds.upper) bounds = {0, 0};
    if (bounds.lower < -kMaxBound || bounds.upper > kMaxBound ||
        !(is_boolean || call.children[0]->return_type.IsNumeric())) {
      refuse(
          fmt::format("`{}` needs bounds, and {} has none. Use columns that have `bounds`, with arithmetic, CASE or "
                      "coalesce; or give your own, as in CASE WHEN x IS NOT NULL THEN least(greatest(x, 0), 100) END",
                      call.function.name, argument.name.empty() ? "its argument" : base::backquoted(argument.name)));
    }
    PrivateMeasure count = measure_;
    count.column = argument.name;
    PrivateMeasure sum = count;
    sum.kind = ReleaseKind::Sum;
    sum.bounds = {bounds.lower, bounds.upper};
    sum.type = call.children[0]->return_type;
    sum.is_centered = call.function.name != "sum";
    ExpressionPtr value =
        call.filter ? choose(std::move(call.filter), std::move(call.children[0])) : std::move(call.children[0]);
    Released total = add_measure(sum, value->Copy());
    if (!sum.is_centered) return total;
    Released divisor = add_measure(count, one_where(is_not_null(std::move(value))));
    divisor.release->is_divisor = true;
    total.release->divisor = divisor.release;
    total.value = noised_average(context_, *total.release, std::move(total.value), std::move(divisor.value));
    return total;
  }

  // Gives the plan a row for each position in the lists, and gives their elements.
  Expressions unnest(Plan& plan, Expressions lists) {
    const idx_t table = new_table();
    Plan op = duckdb::make_uniq<duckdb::LogicalUnnest>(table);
    Expressions elements;
    for (ExpressionPtr& list : lists) {
      auto element =
          duckdb::make_uniq<duckdb::BoundUnnestExpression>(duckdb::ListType::GetChildType(list->return_type));
      element->child = std::move(list);
      elements.push_back(column_of(element->return_type, {table, elements.size()}));
      op->expressions.push_back(std::move(element));
    }
    op->children.push_back(std::move(plan));
    plan = std::move(op);
    return elements;
  }

  Plan bound_contributions() {
    Plan rows = std::move(original_.children[0]);
    // A group that cannot appear should not use up one of an entity's.
    for (const auto& [key, values] : public_keys_ | std::views::join) {
      if (!has_delta_) rows = keep_where(is_among(*original_.groups[key], values), std::move(rows));
    }
    const std::size_t value_count = values_.size();
    ExpressionPtr contributions =
        bounded_contributions(lineage_.connection, measure_.limits.max_groups, entity_column(lineage_, rows_),
                              encoded_group(context_, std::move(original_.groups)), std::move(values_));
    const LogicalType type = contributions->return_type;
    const idx_t table = new_table();
    auto by_entity = duckdb::make_uniq<duckdb::LogicalAggregate>(new_table(), table, list_of(std::move(contributions)));
    by_entity->groups.push_back(entity_column(lineage_, rows_));
    by_entity->grouping_sets = {{0}};
    by_entity->children.push_back(std::move(rows));
    Plan plan = std::move(by_entity);
    const ExpressionPtr contribution = std::move(unnest(plan, list_of(column_of(type, {table, 0})))[0]);
    const auto field = [&](std::size_t i) {
      return call_of(context_, "struct_extract_at", contribution->Copy(), bigint(static_cast<std::int64_t>(i) + 1));
    };
    Expressions columns = list_of(field(0), constant_of(duckdb::Value::BOOLEAN(false)), bigint(1));
    for (std::size_t i = 0; i < value_count; ++i) columns.push_back(field(i + 1));
    return project(public_keys_.empty() ? contributions_ : new_table(), std::move(columns), std::move(plan));
  }

  // A public group must appear even with no rows, or its absence would tell that it has none.
  Plan with_public_groups(Plan contributions) {
    if (public_keys_.empty()) return contributions;
    Plan plan = duckdb::make_uniq<duckdb::LogicalDummyScan>(new_table());
    Expressions keys(key_types_.size());
    for (const KeyCombinations& combinations : public_keys_) {
      Expressions lists;
      for (const auto& [key, values] : combinations)
        lists.push_back(constant_of(duckdb::Value::LIST(key_types_[key], {values.begin(), values.end()})));
      Expressions elements = unnest(plan, std::move(lists));
      for (std::size_t i = 0; const auto& [key, values] : combinations) keys[key] = std::move(elements[i++]);
    }
    const idx_t column_count = contributions->expressions.size();
    Expressions columns = list_of(encoded_group(context_, std::move(keys)), constant_of(duckdb::Value::BOOLEAN(true)));
    while (columns.size() < column_count) columns.push_back(bigint(0));
    return duckdb::make_uniq<duckdb::LogicalSetOperation>(contributions_, column_count, std::move(contributions),
                                                          project(new_table(), std::move(columns), std::move(plan)),
                                                          LogicalOperatorType::LOGICAL_UNION, true);
  }

  PlanLineage& lineage_;
  ClientContext& context_;
  duckdb::LogicalAggregate& original_;
  const RowProvenance& rows_;
  idx_t contributions_;  // The table whose columns step 3 reads.
  duckdb::unique_ptr<duckdb::LogicalAggregate> totals_;
  PrivateMeasure measure_;  // That of `count(*)`, from which the others are made.
  bool has_delta_ = true;
  std::vector<LogicalType> key_types_;
  std::vector<KeyCombinations> public_keys_;  // Empty unless every key has public values.
  std::optional<Released> entity_count_;
  std::vector<BoundedValue> values_;
};

}  // namespace

void release_private_rows(PlanLineage& lineage, Plan& aggregate, const RowProvenance& rows) {
  aggregate = PrivateAggregate(lineage, aggregate->Cast<duckdb::LogicalAggregate>(), rows).run();
}

}  // namespace stipule::privacy
