#include "privacy/private_rows.hpp"

#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>

#include "base/strings.hpp"
#include "privacy/barriers.hpp"

namespace stipule::privacy {
namespace {

std::shared_ptr<const PublicValues> typed_values(std::string origin, const std::set<std::optional<std::string>>& listed,
                                                 const LogicalType& type) {
  auto typed = std::make_shared<PublicValues>(std::move(origin));
  for (const auto& text : listed) {
    duckdb::Value value = text ? duckdb::Value(*text) : duckdb::Value();
    // A child contract may expose the column in a type that cannot hold the value.
    if (value.DefaultTryCastAs(type)) typed->values.emplace(typed->values.size(), std::move(value));
  }
  return typed;
}

// Of equal values, the first would be kept, and other entities' rows affect which comes first.
void make_canonical(const PlanLineage& lineage, const RowProvenance& rows, ExpressionPtr& value) {
  if (value->return_type.IsFloating()) {
    value = canonical_float(std::move(value));
  } else if (has_equal_forms(value->return_type)) {
    refuse_private(lineage, rows,
                   "for each entity, a key, MIN or MAX cannot be an interval or a time with a zone, or hold a float "
                   "inside it; use a number, such as epoch() gives");
  }
}

bool names_every_entity(const PlanLineage& lineage, const ExpressionPtr& key) {
  const PrivateColumn* facts = facts_of_column(lineage, *key);
  return facts != nullptr && facts->entity_of && !facts->may_be_null;
}

// An aggregate of one entity's rows is exact, so it must not fail, nor depend on the order in which they come.
PrivateColumn check_entity_aggregate(PlanLineage& lineage, const RowProvenance& rows,
                                     duckdb::BoundAggregateExpression& call) {
  const std::string& name = call.function.name;
  const bool adds = base::is_any_of(name, "sum", "avg", "mean");
  const bool counts = base::is_any_of(name, "count", "count_star", "count_if", "countif");
  if (call.order_bys || call.children.size() > 1 ||
      !(adds || counts || base::is_any_of(name, "min", "max", "bool_and", "bool_or")))
    refuse_private(
        lineage, rows,
        fmt::format("`{}` is refused for each entity; use COUNT, SUM, AVG, MIN, MAX, BOOL_AND or BOOL_OR", name));
  if (call.filter) make_row_local(lineage, rows, call.filter);
  const PrivateColumn argument =
      call.children.empty() ? PrivateColumn() : make_row_local(lineage, rows, call.children[0]);
  if (counts) return {.bounds = {.lower = 0}};
  const LogicalType& type = call.children[0]->return_type;
  const bool is_exact =
      (type.IsIntegral() || type.id() == LogicalTypeId::DECIMAL) && duckdb::GetTypeIdSize(type.InternalType()) <= 8;
  if (adds && !is_exact)
    refuse_private(
        lineage, rows,
        fmt::format(
            "`{}` for each entity needs integers or decimals of up to 18 digits; cast its argument to DECIMAL(18, 4)",
            name));
  if (!adds) make_canonical(lineage, rows, call.children[0]);
  if (name != "sum") return {.bounds = argument.bounds, .growth = argument.growth};
  return {.bounds = {argument.bounds.lower >= 0 ? 0 : -HUGE_VAL, argument.bounds.upper <= 0 ? 0 : HUGE_VAL}};
}

// The caller groups by a column that names the entity. Grouping by the stored entity too makes sure of it.
RowProvenance aggregate_each_entity(PlanLineage& lineage, duckdb::LogicalAggregate& aggregate, RowProvenance rows) {
  rows.entities.value().is_one_per_entity =
      std::ranges::all_of(aggregate.groups, std::bind_front(names_every_entity, std::cref(lineage)));
  for (idx_t i = 0; i < aggregate.groups.size(); ++i) {
    lineage.taints[{aggregate.group_index, i}].facts = make_row_local(lineage, rows, aggregate.groups[i]);
    make_canonical(lineage, rows, aggregate.groups[i]);
  }
  for (idx_t i = 0; i < aggregate.expressions.size(); ++i) {
    lineage.taints[{aggregate.aggregate_index, i}].facts =
        check_entity_aggregate(lineage, rows, aggregate.expressions[i]->Cast<duckdb::BoundAggregateExpression>());
  }
  for (duckdb::GroupingSet& keys : aggregate.grouping_sets) keys.insert(aggregate.groups.size());
  aggregate.groups.push_back(entity_column(lineage, rows));
  rows.hidden = {{aggregate.group_index, aggregate.groups.size() - 1}};
  return rows;
}

Provenances aggregate_private_rows(PlanLineage& lineage, Plan& op, RowProvenance rows) {
  auto& aggregate = op->Cast<duckdb::LogicalAggregate>();
  require_joined_on_entity(lineage, rows);
  if (aggregate.grouping_sets.size() > 1 || !aggregate.grouping_functions.empty())
    refuse_private(lineage, rows, "ROLLUP, CUBE and GROUPING SETS are refused; roll up the result of a plain GROUP BY");
  if (std::ranges::any_of(aggregate.groups, std::bind_front(names_every_entity, std::cref(lineage))))
    return {aggregate_each_entity(lineage, aggregate, std::move(rows))};
  release_private_rows(lineage, op, rows);
  return {};
}

void keep_distinct_rows(PlanLineage& lineage, duckdb::LogicalDistinct& distinct, RowProvenance& rows) {
  const auto names_entity = std::bind_front(names_every_entity, std::cref(lineage));
  require_joined_on_entity(lineage, rows);
  if (distinct.distinct_type != duckdb::DistinctType::DISTINCT ||
      std::ranges::none_of(distinct.distinct_targets, names_entity))
    refuse_private_use(lineage, rows, "made distinct without their entity");
  rows.entities.value().is_one_per_entity = std::ranges::all_of(distinct.distinct_targets, names_entity);
  // One row would stand for others that are equal to it, and yet differ.
  for (const ExpressionPtr& target : distinct.distinct_targets) {
    if (target->GetExpressionType() != duckdb::ExpressionType::BOUND_COLUMN_REF || has_equal_forms(target->return_type))
      refuse_private(lineage, rows, "DISTINCT cannot compare floats, intervals or collated text; use GROUP BY");
  }
  distinct.distinct_targets.push_back(entity_column(lineage, rows));
}

}  // namespace

void refuse_private(const PlanLineage& lineage, const RowProvenance& rows, std::string_view why) {
  const std::string& contract = lineage.name_of(rows);
  throw caller_error(ErrorCode::Refused, fmt::format("`{}` is private, so {}", contract, why), {.contract = contract});
}

void refuse_private_use(const PlanLineage& lineage, const RowProvenance& rows, std::string_view use) {
  refuse_private(
      lineage, rows,
      fmt::format("its rows cannot be {}. Filter them, or join them to an unshaped contract or on the entity; "
                  "then use COUNT, COUNT(DISTINCT entity), SUM or AVG, grouped by anything but the entity",
                  use));
}

ExpressionPtr entity_column(const PlanLineage& lineage, const RowProvenance& rows) {
  return lineage.hidden_column(rows, 0);
}

void start_private_rows(PlanLineage& lineage, Plan& leaf, RowProvenance& rows) {
  const auto& get = leaf->Cast<duckdb::LogicalGet>();
  const gate::SecureView& view = lineage.view_of(rows);
  const gate::EntityPrivacy& privacy = view.privacy.value();
  // An exact threshold, or a value with noise of another scale, would break the guarantee.
  if (!view.suppressions.empty() || !view.noise.empty())
    refuse_private(lineage, rows,
                   "`suppress` or `noise` cannot apply to the same caller; its owner must exempt them from one");
  for (idx_t i = 0; i < get.GetColumnIds().size(); ++i) {
    const duckdb::ColumnIndex& id = get.GetColumnIds()[i];
    if (id.IsVirtualColumn() || id.GetPrimaryIndex() >= view.columns.size()) continue;
    const std::size_t column = id.GetPrimaryIndex();
    PrivateColumn& facts = lineage.taints[{get.table_index, i}].facts;
    facts.name = view.columns[column].name;
    if (privacy.entity_columns.contains(column)) facts.entity_of = rows.id;
    if (privacy.bounds.contains(column)) facts.bounds = {privacy.bounds.at(column)[0], privacy.bounds.at(column)[1]};
    if (privacy.public_groups.contains(column))
      facts.public_values = typed_values(fmt::format("{} {}", rows.id, column), privacy.public_groups.at(column),
                                         get.returned_types[column]);
  }
  rows.hidden = {rows.hidden.at(privacy.entity)};
  rows.entities = {.views = {rows.view}, .references = {{rows.id}}};
  // A row with no entity could be anyone's, so nothing would bound what its person adds.
  leaf = keep_where(is_not_null(entity_column(lineage, rows)), std::move(leaf));
}

Provenances take_private_rows(PlanLineage& lineage, Plan& op, RowProvenance rows) {
  using enum LogicalOperatorType;
  switch (op->type) {
    case LOGICAL_AGGREGATE_AND_GROUP_BY: return aggregate_private_rows(lineage, op, std::move(rows));
    case LOGICAL_DISTINCT: keep_distinct_rows(lineage, op->Cast<duckdb::LogicalDistinct>(), rows); break;
    case LOGICAL_FILTER:
      for (ExpressionPtr& condition : op->expressions) {
        link_entities(lineage, rows.entities.value(), *condition);
        narrow_public_values(lineage, *condition);
        make_row_local(lineage, rows, condition);
      }
      break;
    case LOGICAL_UNNEST:
      for (idx_t i = 0; i < op->expressions.size(); ++i) {
        ExpressionPtr& list = op->expressions[i]->Cast<duckdb::BoundUnnestExpression>().child;
        lineage.taints[{op->GetTableIndex().at(0), i}].facts.growth = make_row_local(lineage, rows, list).growth;
      }
      rows.entities.value().is_one_per_entity = false;
      break;
    default:
      refuse_private_use(lineage, rows,
                         op->type == LOGICAL_WINDOW
                             ? "used in a window, or in a lateral join (put unnest() in a select list)"
                             : "selected, sorted, limited or sampled");
  }
  return {std::move(rows)};
}

}  // namespace stipule::privacy
