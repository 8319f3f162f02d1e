// Joins of private rows: to public rows, or to other private rows of the same entity.
#include <duckdb/planner/operator/logical_any_join.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_cteref.hpp>
#include <duckdb/planner/operator/logical_materialized_cte.hpp>

#include "base/strings.hpp"
#include "privacy/private_rows.hpp"

namespace stipule::privacy {
namespace {

using duckdb::JoinType;

constexpr auto kEquals = duckdb::ExpressionType::COMPARE_EQUAL;
constexpr std::string_view kNotOnEntity =
    "its rows can be joined to other private rows only where their entities are equal";
constexpr std::string_view kCorrelated = "a subquery cannot be correlated with its rows; use a join, or IN";

bool reads_outer_query(const LogicalOperator& op) {
  if (op.type == LogicalOperatorType::LOGICAL_DELIM_JOIN) return reads_outer_query(*op.children[0]);
  return op.type == LogicalOperatorType::LOGICAL_DELIM_GET ||
         std::ranges::any_of(op.children, [](const Plan& child) { return reads_outer_query(*child); });
}

// Public rows are worked out whole, by themselves. Otherwise private rows would decide which of them are read, and so
// whether an error in them is reached.
void materialise(PlanLineage& lineage, Plan& rows, PositionalInput& input) {
  const idx_t cte = lineage.binder.GenerateTableIndex();
  const idx_t reference = lineage.binder.GenerateTableIndex();
  const idx_t table = lineage.binder.GenerateTableIndex();
  LogicalTypes types;
  NameList names;
  Expressions columns;
  for (idx_t i = 0; i < input.columns.size(); ++i) {
    types.push_back(input.columns[i]->return_type);
    names.push_back(fmt::format("_stipule_{}", i));
    columns.push_back(column_of(types.back(), {reference, i}));
    lineage.remapped[input.bindings[i]] = {table, i};
  }
  // DuckDB keeps only those of a CTE's columns that are read within it.
  Plan read =
      project(table, std::move(columns), duckdb::make_uniq<duckdb::LogicalCTERef>(reference, cte, types, names));
  Plan definition = project(lineage.binder.GenerateTableIndex(), std::move(input.columns), std::move(rows));
  rows = duckdb::make_uniq<duckdb::LogicalMaterializedCTE>("public", cte, types.size(), std::move(definition),
                                                           std::move(read),
                                                           duckdb::CTEMaterialize::CTE_MATERIALIZE_ALWAYS);
}

void link_if_entities(const PlanLineage& lineage, EntityRows& rows, const Expression& left, const Expression& right) {
  const auto set_of = [&](const Expression& column) {
    const PrivateColumn* facts = facts_of_column(lineage, column);
    return std::ranges::find_if(rows.references, [&](const std::set<std::size_t>& ids) {
      return facts != nullptr && facts->entity_of && ids.contains(*facts->entity_of);
    });
  };
  const auto kept = set_of(left);
  const auto merged = set_of(right);
  if (kept == rows.references.end() || merged == rows.references.end() || kept == merged) return;
  kept->merge(*merged);
  rows.references.erase(merged);
}

std::set<std::string> budgets_of(const PlanLineage& lineage, const EntityRows& rows) {
  std::set<std::string> budgets;
  for (const std::size_t view : rows.views) {
    for (const auto& [budget, cost] : lineage.views.view(view).privacy.value().costs) budgets.insert(budget);
  }
  return budgets;
}

class PrivateJoin {
 public:
  PrivateJoin(PlanLineage& lineage, Plan& join, std::array<PositionalInput, 2> sides)
      : lineage_(lineage),
        join_(join),
        sides_(std::move(sides)),
        type_(join->type == LogicalOperatorType::LOGICAL_CROSS_PRODUCT ? JoinType::INNER
                                                                       : join->Cast<duckdb::LogicalJoin>().join_type),
        kept_(type_ == JoinType::RIGHT || (type_ == JoinType::INNER && !is_private(sides_[0].sources)) ? 1 : 0),
        rows_(sides_.at(is_private(sides_.at(kept_).sources) ? kept_ : 1 - kept_).sources.at(0)) {}

  RowProvenance run() {
    using enum LogicalOperatorType;
    if (join_->type == LOGICAL_DELIM_JOIN || type_ == JoinType::SINGLE) refuse(kCorrelated);
    // A row that stands for the lack of a match depends on every entity at once.
    if (join_->type == LOGICAL_ASOF_JOIN || !is_private(sides_.at(kept_).sources) ||
        (!only_tests() && !base::is_any_of(type_, JoinType::INNER, JoinType::LEFT, JoinType::RIGHT)))
      refuse(
          "its rows cannot be in a full or ASOF join, nor be what other rows are tested against or padded for; use an "
          "inner join, or put them on the left");
    is_private(other().sources) ? join_entities() : join_public_rows();
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(
        *join_, [&](ExpressionPtr* each) { make_row_local(lineage_, rows_, *each); });
    return std::move(rows_);
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const { refuse_private(lineage_, rows_, why); }
  [[nodiscard]] bool only_tests() const {
    return base::is_any_of(type_, JoinType::SEMI, JoinType::ANTI, JoinType::MARK);
  }
  PositionalInput& other() { return sides_.at(1 - kept_); }

  void join_public_rows() {
    if (!other().sources.empty())
      refuse(fmt::format("its rows cannot be joined to those of `{}`, which has another shape; aggregate that first",
                         lineage_.name_of(other().sources[0])));
    Plan& rows = join_->children[1 - kept_];
    if (reads_outer_query(*rows)) refuse(kCorrelated);
    materialise(lineage_, rows, other());
    lineage_.remap_bindings(*join_);
    if (!only_tests()) rows_.entities.value().is_one_per_entity = false;
  }

  void join_entities() {
    lineage_.remap_bindings(*join_);
    EntityRows& entities = rows_.entities.value();
    const RowProvenance& joined = other().sources[0];
    const EntityRows& others = joined.entities.value();
    if (type_ != JoinType::INNER) check_optional_side(joined);
    const std::size_t sets_before = entities.references.size();
    entities.views.insert(others.views.begin(), others.views.end());
    entities.references.insert(entities.references.end(), others.references.begin(), others.references.end());
    entities.is_one_per_entity = entities.is_one_per_entity && (only_tests() || others.is_one_per_entity);
    join_on_stored_entities();
    // An inner join's equality may yet come in a WHERE clause.
    const bool is_equated =
        entities.references.size() == sets_before && !base::contains(entities.references, others.references[0]);
    if (type_ != JoinType::INNER && !is_equated) refuse(kNotOnEntity);
    if (!base::is_any_of(type_, JoinType::LEFT, JoinType::RIGHT)) return;
    for (const ExpressionPtr& column : other().columns)
      lineage_.taints[column->Cast<duckdb::BoundColumnRefExpression>().binding].facts.may_be_null = true;
  }

  // Taking an entity from this side alone changes its rows without removing them, which costs twice the epsilon. So it
  // must be one person with the entity on the other side, as a shared budget says.
  void check_optional_side(const RowProvenance& optional) const {
    require_joined_on_entity(lineage_, optional);
    if (!std::ranges::includes(budgets_of(lineage_, rows_.entities.value()),
                               budgets_of(lineage_, optional.entities.value())))
      refuse(fmt::format("only an inner join can take the rows of `{}`, which has another budget",
                         lineage_.name_of(optional)));
  }

  // The invariant rests on this condition, not on the caller's, which only shows that it changes no answer.
  void join_on_stored_entities() {
    duckdb::JoinCondition same = stored_entities_equal();
    EntityRows& entities = rows_.entities.value();
    if (join_->type == LogicalOperatorType::LOGICAL_ANY_JOIN) {
      ExpressionPtr& condition = join_->Cast<duckdb::LogicalAnyJoin>().condition;
      link_entities(lineage_, entities, *condition);
      condition = and_of(std::move(condition), duckdb::JoinCondition::CreateExpression(std::move(same)));
      return;
    }
    if (join_->type == LogicalOperatorType::LOGICAL_CROSS_PRODUCT) {
      Plan inner = duckdb::make_uniq<duckdb::LogicalComparisonJoin>(JoinType::INNER);
      inner->children = std::move(join_->children);
      join_ = std::move(inner);
    }
    auto& conditions = join_->Cast<duckdb::LogicalComparisonJoin>().conditions;
    for (const duckdb::JoinCondition& each : conditions) {
      if (each.comparison == kEquals) link_if_entities(lineage_, entities, *each.left, *each.right);
    }
    if (type_ == JoinType::MARK) {
      // With a null on either side, IN would depend on whether any other entity has a row.
      const auto is_never_null = [&](const ExpressionPtr& column) {
        const PrivateColumn* facts = facts_of_column(lineage_, *column);
        return facts != nullptr && !facts->may_be_null;
      };
      if (conditions.size() != 1 || !is_never_null(conditions[0].left) || !is_never_null(conditions[0].right))
        refuse("IN can compare only its entity with that of other private rows");
      conditions.clear();
    }
    conditions.push_back(std::move(same));
  }

  [[nodiscard]] duckdb::JoinCondition stored_entities_equal() const {
    duckdb::JoinCondition same;
    same.comparison = kEquals;
    same.left = entity_column(lineage_, sides_[0].sources[0]);
    same.right = entity_column(lineage_, sides_[1].sources[0]);
    if (same.left->return_type == same.right->return_type) return same;
    if (!same.left->return_type.IsIntegral() || !same.right->return_type.IsIntegral())
      refuse("its rows cannot be joined to those of an entity of another type");
    const LogicalType type = LogicalType::ForceMaxLogicalType(same.left->return_type, same.right->return_type);
    for (ExpressionPtr* side : {&same.left, &same.right})
      *side = duckdb::BoundCastExpression::AddCastToType(lineage_.connection.context(), std::move(*side), type);
    return same;
  }

  PlanLineage& lineage_;
  Plan& join_;
  std::array<PositionalInput, 2> sides_;
  JoinType type_;
  std::size_t kept_;  // The side whose entity the joined rows have.
  RowProvenance rows_;
};

}  // namespace

RowProvenance join_private_rows(PlanLineage& lineage, Plan& join, std::array<PositionalInput, 2> sides) {
  return PrivateJoin(lineage, join, std::move(sides)).run();
}

void link_entities(const PlanLineage& lineage, EntityRows& rows, const Expression& condition) {
  if (condition.GetExpressionType() == duckdb::ExpressionType::CONJUNCTION_AND) {
    duckdb::ExpressionIterator::EnumerateChildren(condition,
                                                  [&](const Expression& part) { link_entities(lineage, rows, part); });
  } else if (condition.GetExpressionType() == kEquals) {
    const auto& equality = condition.Cast<duckdb::BoundComparisonExpression>();
    link_if_entities(lineage, rows, *equality.left, *equality.right);
  }
}

void require_joined_on_entity(const PlanLineage& lineage, const RowProvenance& rows) {
  if (rows.entities.value().references.size() > 1) refuse_private(lineage, rows, kNotOnEntity);
}

}  // namespace stipule::privacy
