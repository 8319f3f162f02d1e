#include "privacy/plan_rewriter.hpp"

#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_cteref.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_materialized_cte.hpp>
#include <duckdb/planner/operator/logical_set_operation.hpp>

#include "base/strings.hpp"
#include "duckdb/bound_expressions.hpp"
#include "privacy/plan_lineage.hpp"

namespace stipule::db {
namespace {

using duckdb::ColumnBinding;
using duckdb::JoinType;
using enum LogicalOperatorType;

// Each adds columns to all that lies above it.
constexpr std::size_t kMostTrails = 64;

// An operator's rows, for a parent that takes its columns by position.
struct Branch {
  Expressions columns;
  Trails trails;
};

// A CTE's columns are its own, and then the hidden ones of each trail in turn.
struct Definition {
  std::vector<Mark> marks;
  Trails trails;
};

class Shaper {
 public:
  Shaper(Connection& connection, duckdb::Binder& binder, Releases& releases) : lineage_(connection, binder, releases) {}

  WholeResult run(duckdb::Planner& planner) {
    planner.plan->ResolveOperatorTypes();
    Branch top = visit_branch(planner.plan);
    top.columns.resize(planner.types.size());
    for (idx_t i = 0; i < top.columns.size(); ++i) {
      const Mark mark = lineage_.mark_of(*top.columns[i]);
      if (mark.secret) lineage_.refuse_use(*mark.secret, "selected", ErrorKind::Invalid);
      if (!mark.release) continue;
      mark.release->result_columns.push_back(planner.names[i]);
      planner.types[i] = LogicalType::DOUBLE;
      top.columns[i] =
          duckdb::BoundCastExpression::AddCastToType(context(), std::move(top.columns[i]), planner.types[i]);
    }
    if (const Trail* strict = lineage_.strict(top.trails))
      lineage_.refuse_rows(*strict, "its rows cannot be selected; use COUNT, SUM or AVG, with any GROUP BY");
    const WholeResult rule = count_result_rows(top);
    for (idx_t i = planner.types.size(); i < top.columns.size(); ++i)
      planner.types.push_back(top.columns[i]->return_type);
    planner.plan = project(new_table(), std::move(top.columns), std::move(planner.plan));
    return rule;
  }

 private:
  ClientContext& context() { return lineage_.connection.context(); }
  idx_t new_table() { return lineage_.binder.GenerateTableIndex(); }

  // The branches of a union add up, if they are of the same contract.
  WholeResult count_result_rows(Branch& top) {
    std::map<std::tuple<bool, std::size_t, std::size_t>, std::vector<idx_t>> sets;
    for (const Trail& trail : top.trails) {
      for (const Suppression& rule : lineage_.view_of(trail).suppressions) {
        const std::size_t hidden = rule.entity.value_or(0);
        sets[{trail.is_branch, trail.is_branch ? trail.view : trail.id, hidden}].push_back(top.columns.size());
        top.columns.push_back(lineage_.hidden_column(trail, hidden));
      }
    }
    WholeResult rule{.k = lineage_.k};
    for (auto& [key, columns] : sets) rule.counted.push_back(std::move(columns));
    return rule;
  }

  Branch visit_branch(Plan& op) {
    const auto bindings = op->GetColumnBindings();
    const LogicalTypes types = op->types;
    Branch branch{.trails = visit(op)};
    for (idx_t i = 0; i < bindings.size(); ++i) {
      const auto moved = lineage_.moved.find(bindings[i]);
      branch.columns.push_back(column_of(types.at(i), moved == lineage_.moved.end() ? bindings[i] : moved->second));
    }
    return branch;
  }

  Trails visit(Plan& op) {
    if (op->HasProjectionMap() && has_narrowed_columns(*op))
      fail(ErrorKind::Ungated, "a plan was narrowed before it was shaped");
    if (op->type == LOGICAL_MATERIALIZED_CTE) return definition(op->Cast<duckdb::LogicalMaterializedCTE>());
    if (op->type == LOGICAL_CTE_REF) return reference(op->Cast<duckdb::LogicalCTERef>());
    if (op->type == LOGICAL_UNION && op->Cast<duckdb::LogicalSetOperation>().setop_all)
      return union_all(op->Cast<duckdb::LogicalSetOperation>());
    if (op->type == LOGICAL_GET && op->Cast<duckdb::LogicalGet>().function.name == kLeafName)
      return leaf(op->Cast<duckdb::LogicalGet>());
    if (base::is_any_of(op->type, LOGICAL_COMPARISON_JOIN, LOGICAL_DELIM_JOIN, LOGICAL_ANY_JOIN, LOGICAL_ASOF_JOIN,
                        LOGICAL_CROSS_PRODUCT))
      return join(*op);
    if (!base::is_any_of(op->type, LOGICAL_PROJECTION, LOGICAL_AGGREGATE_AND_GROUP_BY, LOGICAL_FILTER, LOGICAL_ORDER_BY,
                         LOGICAL_LIMIT, LOGICAL_SAMPLE, LOGICAL_DISTINCT, LOGICAL_WINDOW, LOGICAL_UNNEST)) {
      return dead_end(*op);
    }
    Trails trails = visit(op->children.at(0));
    follow_moves(*op);
    if (op->type == LOGICAL_PROJECTION) return projection(op->Cast<duckdb::LogicalProjection>(), std::move(trails));
    if (op->type == LOGICAL_AGGREGATE_AND_GROUP_BY && !trails.empty()) {
      shape_aggregate(lineage_, op, trails);
      return {};
    }
    return pass_through(*op, std::move(trails));
  }

  static bool has_narrowed_columns(LogicalOperator& op) {
    const auto* join = dynamic_cast<const duckdb::LogicalJoin*>(&op);
    return join == nullptr || !join->left_projection_map.empty() || !join->right_projection_map.empty();
  }

  void follow_moves(LogicalOperator& op) {
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(op, [&](ExpressionPtr* expression) {
      duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
          *expression, [&](duckdb::BoundColumnRefExpression& column, ExpressionPtr&) {
            if (const auto moved = lineage_.moved.find(column.binding); moved != lineage_.moved.end())
              column.binding = moved->second;
          });
    });
  }

  void check_expressions(LogicalOperator& op, std::string_view use) {
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(op, [&](ExpressionPtr* expression) {
      lineage_.require_no_secret(**expression, use);
      lineage_.shield_if_strict(*expression);
    });
  }

  Trails leaf(duckdb::LogicalGet& get) {
    Trail trail{.id = trails_made_++, .view = get.bind_data->Cast<Leaf>().view};
    const View& view = lineage_.view_of(trail);
    if (view.hidden.empty()) return {};
    for (idx_t i = 0; i < get.GetColumnIds().size(); ++i) {
      const duckdb::ColumnIndex& id = get.GetColumnIds()[i];
      if (id.IsVirtualColumn()) continue;
      Mark& mark = lineage_.marks[{get.table_index, i}];
      mark.is_plain = !view.suppressions.empty();
      if (!view.noise_on(id.GetPrimaryIndex(), false).empty())
        mark.secret = {trail.view, id.GetPrimaryIndex(), trail.id};
    }
    // Added after binding, so that no caller can name them.
    for (const cel::Field& field : view.hidden) {
      trail.hidden.emplace_back(get.table_index, get.GetColumnIds().size());
      get.AddColumnId(get.returned_types.size());
      get.returned_types.push_back(lineage_.connection.stored_type(field.type));
      get.names.push_back(field.name);
    }
    return {trail};
  }

  Trails projection(duckdb::LogicalProjection& op, Trails trails) {
    for (idx_t i = 0; i < op.expressions.size(); ++i) {
      lineage_.marks[{op.table_index, i}] = lineage_.mark_of(*op.expressions[i]);
      lineage_.shield_if_strict(op.expressions[i]);
    }
    carry(trails, op.table_index, op.expressions);
    return trails;
  }

  void carry(Trails& trails, idx_t table, Expressions& columns) {
    for (Trail& trail : trails) {
      for (std::size_t i = 0; i < trail.hidden.size(); ++i) {
        columns.push_back(lineage_.hidden_column(trail, i));
        trail.hidden[i] = {table, columns.size() - 1};
      }
    }
  }

  Trails pass_through(LogicalOperator& op, Trails trails) {
    static const std::map<LogicalOperatorType, std::string_view> kUses = {{LOGICAL_FILTER, "tested"},
                                                                          {LOGICAL_ORDER_BY, "sorted by"},
                                                                          {LOGICAL_WINDOW, "used in a window"},
                                                                          {LOGICAL_DISTINCT, "made distinct"}};
    check_expressions(op, kUses.contains(op.type) ? kUses.at(op.type) : "used here");
    if (const Trail* strict = lineage_.strict(trails); strict != nullptr && op.type == LOGICAL_WINDOW)
      lineage_.refuse_rows(*strict,
                           "a window cannot run over its rows, nor a lateral join over its lists; aggregate first, or "
                           "put unnest() in a subquery's select list");
    // One of each set of equal rows then stands for them all, which can only make a count smaller.
    if (op.type == LOGICAL_DISTINCT && !trails.empty())
      op.Cast<duckdb::LogicalDistinct>().distinct_type = duckdb::DistinctType::DISTINCT_ON;
    for (Trail& trail : trails) trail.may_repeat = trail.may_repeat || op.type == LOGICAL_UNNEST;
    return trails;
  }

  Trails join(LogicalOperator& op) {
    Trails left = visit(op.children[0]);
    Trails right = visit(op.children[1]);
    follow_moves(op);
    check_expressions(op, "joined on, or passed to a subquery");
    const JoinType type = op.type == LOGICAL_CROSS_PRODUCT ? JoinType::INNER : op.Cast<duckdb::LogicalJoin>().join_type;
    const bool only_tests = base::is_any_of(type, JoinType::SEMI, JoinType::ANTI, JoinType::MARK);
    if (!only_tests &&
        !base::is_any_of(type, JoinType::INNER, JoinType::LEFT, JoinType::RIGHT, JoinType::OUTER, JoinType::SINGLE))
      fail(ErrorKind::Ungated, "a join of an unknown kind cannot be shaped");
    if (const Trail* strict = lineage_.strict(left); strict != nullptr && op.type == LOGICAL_DELIM_JOIN)
      lineage_.refuse_rows(*strict, "a subquery cannot be correlated with its rows; use a join");
    // Such rows shape the answer without being in it, so nothing could count them.
    const Trail* unseen = only_tests || type == JoinType::SINGLE ? lineage_.strict(right) : nullptr;
    if (only_tests && unseen == nullptr && lineage_.suppressed(left) == nullptr) unseen = lineage_.suppressed(right);
    if (unseen != nullptr)
      lineage_.refuse_rows(
          *unseen, "a subquery cannot test or give one of its rows; use a join, or aggregate them in the subquery");
    if (only_tests) return left;
    // A row that is padded with nulls says that none of them matched, and belongs to none of them.
    const Trail* padded = duckdb::IsLeftOuterJoin(type) ? lineage_.strict(right) : nullptr;
    if (padded == nullptr && duckdb::IsRightOuterJoin(type)) padded = lineage_.strict(left);
    if (padded != nullptr)
      lineage_.refuse_rows(*padded,
                           "an outer join cannot show where its rows are missing; use an inner join, or aggregate "
                           "them first");
    left.insert(left.end(), right.begin(), right.end());
    for (Trail& trail : left) trail.may_repeat = true;
    check_number(left);
    return left;
  }

  static void check_number(const Trails& trails) {
    if (trails.size() > kMostTrails)
      fail(ErrorKind::Refused, "shaped contracts can be joined or united at most {} times before they are aggregated",
           kMostTrails);
  }

  Trails union_all(duckdb::LogicalSetOperation& op) {
    std::vector<Branch> branches;
    Trails all;
    for (Plan& child : op.children) {
      branches.push_back(visit_branch(child));
      all.insert(all.end(), branches.back().trails.begin(), branches.back().trails.end());
      check_number(all);
    }
    for (idx_t i = 0; i < op.column_count; ++i) {
      Mark united{.is_plain = true};
      for (const Branch& branch : branches) {
        const Mark mark = lineage_.mark_of(*branch.columns.at(i));
        united.is_plain = united.is_plain && mark.is_plain;
        if (mark.secret) united.secret = {mark.secret->view, mark.secret->column};
      }
      lineage_.marks[{op.table_index, i}] = united;
    }
    for (Trail& trail : all) {
      for (std::size_t i = 0; i < trail.hidden.size(); ++i) {
        for (Branch& branch : branches) {
          ExpressionPtr column = lineage_.hidden_column(trail, i);
          const bool is_own = base::find_by(branch.trails, &Trail::id, trail.id) != nullptr;
          branch.columns.push_back(is_own ? std::move(column) : constant_of(duckdb::Value(column->return_type)));
        }
        trail.hidden[i] = {op.table_index, op.column_count++};
      }
      trail.is_branch = true;
    }
    for (std::size_t i = 0; i < branches.size(); ++i)
      op.children[i] = project(new_table(), std::move(branches[i].columns), std::move(op.children[i]));
    return all;
  }

  Trails definition(duckdb::LogicalMaterializedCTE& op) {
    Branch branch = visit_branch(op.children[0]);
    Definition& known = definitions_[op.table_index];
    for (const ExpressionPtr& column : branch.columns) known.marks.push_back(lineage_.mark_of(*column));
    const idx_t table = new_table();
    carry(branch.trails, table, branch.columns);
    known.trails = branch.trails;
    op.column_count += branch.columns.size() - known.marks.size();
    op.children[0] = project(table, std::move(branch.columns), std::move(op.children[0]));
    return visit(op.children[1]);
  }

  // Each mention of a CTE has trails of its own, as if it named the contract again.
  Trails reference(duckdb::LogicalCTERef& op) {
    const auto known = definitions_.find(op.cte_index);
    if (known == definitions_.end()) return {};
    auto [marks, trails] = known->second;
    if (marks.size() != op.chunk_types.size()) fail(ErrorKind::Ungated, "a CTE does not have its definition's columns");
    for (Trail& trail : trails) {
      for (Mark& mark : marks) {
        if (mark.secret && mark.secret->trail == trail.id) mark.secret->trail = trails_made_;
      }
      trail.id = trails_made_++;
      for (std::size_t i = 0; i < trail.hidden.size(); ++i) {
        trail.hidden[i] = {op.table_index, op.chunk_types.size()};
        op.chunk_types.push_back(lineage_.hidden_column(trail, i)->return_type);
        op.bound_columns.push_back(fmt::format("_stipule_{}", op.chunk_types.size()));
      }
    }
    for (idx_t i = 0; i < marks.size(); ++i) lineage_.marks[{op.table_index, i}] = marks[i];
    return trails;
  }

  // No trail is followed through any other operator, so what needs one cannot enter it.
  Trails dead_end(LogicalOperator& op) {
    constexpr std::string_view kWhere = "in a set operation, a recursive query, a pivot or a positional join";
    for (Plan& child : op.children) {
      const auto before = child->GetColumnBindings();
      Branch branch = visit_branch(child);
      if (const Trail* suppressed = lineage_.suppressed(branch.trails))
        lineage_.refuse_rows(*suppressed,
                             fmt::format("its rows cannot be counted {}; aggregate first, or use UNION ALL", kWhere));
      for (const ExpressionPtr& column : branch.columns)
        lineage_.require_no_secret(*column, fmt::format("used {}", kWhere));
      // A positional join passes its children's columns on by name. The others take them by position.
      if (op.type == LOGICAL_POSITIONAL_JOIN || child->GetColumnBindings() == before) continue;
      const idx_t table = new_table();
      for (idx_t i = 0; i < before.size(); ++i) lineage_.moved[before[i]] = {table, i};
      child = project(table, std::move(branch.columns), std::move(child));
    }
    follow_moves(op);
    check_expressions(op, "used here");
    return {};
  }

  Lineage lineage_;
  std::map<idx_t, Definition> definitions_;
  std::size_t trails_made_ = 0;
};

}  // namespace

WholeResult apply_shapes(Connection& connection, duckdb::Planner& planner, Releases& releases) {
  const auto needs_following = [](const View& view) {
    return !view.suppressions.empty() || !std::ranges::all_of(view.noise, &NoiseRule::at_row);
  };
  if (std::ranges::none_of(connection.gate->views(), needs_following)) return {};
  return Shaper(connection, *planner.binder, releases).run(planner);
}

}  // namespace stipule::db
