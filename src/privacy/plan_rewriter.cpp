#include "privacy/plan_rewriter.hpp"

#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_cteref.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_materialized_cte.hpp>
#include <duckdb/planner/operator/logical_set_operation.hpp>

#include "base/strings.hpp"
#include "duckdb/bound_expressions.hpp"
#include "privacy/private_rows.hpp"

namespace stipule::privacy {
namespace {

using duckdb::ColumnBinding;
using duckdb::JoinType;
using enum LogicalOperatorType;

// Each source adds columns to every operator above it.
constexpr std::size_t kMaxSources = 64;

// A CTE's columns are its own, and then the hidden ones of each source in order.
struct CteDefinition {
  std::vector<ColumnTaint> taints;
  Provenances sources;
};

// How often a plan may read rows under suppression. Each reference to a CTE after its first may read some.
std::size_t count_suppressed_reads(const gate::QueryViews& views, const LogicalOperator& op,
                                   std::set<idx_t>& ctes_read) {
  std::size_t reads = 0;
  for (const Plan& child : op.children) reads += count_suppressed_reads(views, *child, ctes_read);
  if (op.type == LOGICAL_CTE_REF) return ctes_read.insert(op.Cast<duckdb::LogicalCTERef>().cte_index).second ? 0 : 1;
  if (op.type != LOGICAL_GET || op.Cast<duckdb::LogicalGet>().function.name != gate::kLeafName) return reads;
  return views.view(op.Cast<duckdb::LogicalGet>().bind_data->Cast<gate::LeafBindData>().view).suppressions.empty() ? 0
                                                                                                                   : 1;
}

class PlanRewriter {
 public:
  PlanRewriter(Connection& connection, const gate::QueryViews& views, duckdb::Binder& binder, Releases& releases)
      : lineage_(connection, views, binder, releases) {}

  ResultThreshold run(duckdb::Planner& planner) {
    planner.plan->ResolveOperatorTypes();
    std::set<idx_t> ctes_read;
    lineage_.rereads_suppressed_rows = count_suppressed_reads(lineage_.views, *planner.plan, ctes_read) > 1;
    PositionalInput top = visit_branch(planner.plan);
    if (is_private(top.sources)) refuse_private_use(lineage_, top.sources[0], "selected");
    top.columns.resize(planner.types.size());
    for (idx_t i = 0; i < top.columns.size(); ++i) {
      const ColumnTaint taint = lineage_.taint_of(*top.columns[i]);
      if (taint.noised) lineage_.refuse_use(*taint.noised, "selected", ErrorCode::InvalidRequest);
      if (!taint.release) continue;
      taint.release->result_columns.push_back(planner.names[i]);
      if (taint.release->limits) continue;
      planner.types[i] = LogicalType::DOUBLE;
      top.columns[i] =
          duckdb::BoundCastExpression::AddCastToType(context(), std::move(top.columns[i]), planner.types[i]);
    }
    if (const RowProvenance* aggregates_only = lineage_.aggregates_only(top.sources))
      lineage_.refuse_rows(*aggregates_only, "its rows cannot be selected; use COUNT, SUM or AVG, with any GROUP BY");
    const ResultThreshold rule = count_result_rows(top);
    for (idx_t i = planner.types.size(); i < top.columns.size(); ++i)
      planner.types.push_back(top.columns[i]->return_type);
    planner.plan = project(new_table(), std::move(top.columns), std::move(planner.plan));
    return rule;
  }

 private:
  ClientContext& context() { return lineage_.connection.context(); }
  idx_t new_table() { return lineage_.binder.GenerateTableIndex(); }

  // The branches of a union add up, if they are of the same contract.
  ResultThreshold count_result_rows(PositionalInput& top) {
    std::map<std::tuple<bool, std::size_t, std::size_t>, std::vector<idx_t>> sets;
    for (const RowProvenance& source : top.sources) {
      for (const gate::SuppressionRule& rule : lineage_.view_of(source).suppressions) {
        const std::size_t hidden = rule.entity.value_or(0);
        sets[{source.is_branch, source.is_branch ? source.view : source.id, hidden}].push_back(top.columns.size());
        top.columns.push_back(lineage_.hidden_column(source, hidden));
      }
    }
    ResultThreshold rule{.k = lineage_.k};
    for (auto& [key, columns] : sets) rule.counted.push_back(std::move(columns));
    return rule;
  }

  PositionalInput visit_branch(Plan& op) {
    const auto bindings = op->GetColumnBindings();
    const LogicalTypes types = op->types;
    PositionalInput branch{.bindings = bindings, .sources = visit(op)};
    for (idx_t i = 0; i < bindings.size(); ++i) {
      const auto remapped = lineage_.remapped.find(bindings[i]);
      branch.columns.push_back(
          column_of(types.at(i), remapped == lineage_.remapped.end() ? bindings[i] : remapped->second));
    }
    return branch;
  }

  Provenances visit(Plan& op) {
    if (op->HasProjectionMap() && has_narrowed_columns(*op))
      fail(ErrorCode::Ungated, "a plan was narrowed before it was shaped");
    if (op->type == LOGICAL_MATERIALIZED_CTE) return definition(op->Cast<duckdb::LogicalMaterializedCTE>());
    if (op->type == LOGICAL_CTE_REF) return reference(op->Cast<duckdb::LogicalCTERef>());
    if (op->type == LOGICAL_UNION && op->Cast<duckdb::LogicalSetOperation>().setop_all)
      return union_all(op->Cast<duckdb::LogicalSetOperation>());
    if (op->type == LOGICAL_GET && op->Cast<duckdb::LogicalGet>().function.name == gate::kLeafName) return leaf(op);
    if (base::is_any_of(op->type, LOGICAL_COMPARISON_JOIN, LOGICAL_DELIM_JOIN, LOGICAL_ANY_JOIN, LOGICAL_ASOF_JOIN,
                        LOGICAL_CROSS_PRODUCT))
      return join(op);
    if (!base::is_any_of(op->type, LOGICAL_PROJECTION, LOGICAL_AGGREGATE_AND_GROUP_BY, LOGICAL_FILTER, LOGICAL_ORDER_BY,
                         LOGICAL_LIMIT, LOGICAL_SAMPLE, LOGICAL_DISTINCT, LOGICAL_WINDOW, LOGICAL_UNNEST)) {
      return untracked_operator(*op);
    }
    Provenances sources = visit(op->children.at(0));
    lineage_.remap_bindings(*op);
    if (op->type == LOGICAL_PROJECTION) return projection(op->Cast<duckdb::LogicalProjection>(), std::move(sources));
    if (is_private(sources)) return take_private_rows(lineage_, op, std::move(sources[0]));
    if (op->type == LOGICAL_AGGREGATE_AND_GROUP_BY && !sources.empty()) {
      rewrite_aggregate(lineage_, op, sources);
      return {};
    }
    return pass_through(*op, std::move(sources));
  }

  static bool has_narrowed_columns(LogicalOperator& op) {
    const auto* join = dynamic_cast<const duckdb::LogicalJoin*>(&op);
    return join == nullptr || !join->left_projection_map.empty() || !join->right_projection_map.empty();
  }

  void check_expressions(LogicalOperator& op, std::string_view use) {
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(op, [&](ExpressionPtr* expression) {
      lineage_.require_no_noised_column(**expression, use);
      lineage_.mask_errors_if_needed(*expression);
    });
  }

  Provenances leaf(Plan& op) {
    auto& get = op->Cast<duckdb::LogicalGet>();
    RowProvenance source{.id = next_source_id_++, .view = get.bind_data->Cast<gate::LeafBindData>().view};
    const gate::SecureView& view = lineage_.view_of(source);
    if (view.hidden.empty()) return {};
    for (idx_t i = 0; i < get.GetColumnIds().size(); ++i) {
      const duckdb::ColumnIndex& id = get.GetColumnIds()[i];
      if (id.IsVirtualColumn()) continue;
      ColumnTaint& taint = lineage_.taints[{get.table_index, i}];
      taint.is_unmodified = !view.suppressions.empty();
      taint.name = base::lower(get.names.at(id.GetPrimaryIndex()));
      if (!view.noise_on(id.GetPrimaryIndex(), false).empty())
        taint.noised = {source.view, id.GetPrimaryIndex(), source.id};
    }
    // The hidden columns are added after binding, so that no caller can name them.
    for (const cel::Field& field : view.hidden) {
      source.hidden.emplace_back(get.table_index, get.GetColumnIds().size());
      get.AddColumnId(get.returned_types.size());
      get.returned_types.push_back(lineage_.connection.stored_type(field.type));
      get.names.push_back(field.name);
    }
    if (view.privacy) start_private_rows(lineage_, op, source);
    return {source};
  }

  Provenances projection(duckdb::LogicalProjection& op, Provenances sources) {
    for (idx_t i = 0; i < op.expressions.size(); ++i) {
      if (is_private(sources)) {
        lineage_.taints[{op.table_index, i}].facts = make_row_local(lineage_, sources[0], op.expressions[i]);
        continue;
      }
      lineage_.taints[{op.table_index, i}] = lineage_.taint_of(*op.expressions[i]);
      lineage_.mask_errors_if_needed(op.expressions[i]);
    }
    carry(sources, op.table_index, op.expressions);
    return sources;
  }

  void carry(Provenances& sources, idx_t table, Expressions& columns) {
    for (RowProvenance& source : sources) {
      for (std::size_t i = 0; i < source.hidden.size(); ++i) {
        columns.push_back(lineage_.hidden_column(source, i));
        source.hidden[i] = {table, columns.size() - 1};
      }
    }
  }

  Provenances pass_through(LogicalOperator& op, Provenances sources) {
    static const std::map<LogicalOperatorType, std::string_view> kUses = {{LOGICAL_FILTER, "tested"},
                                                                          {LOGICAL_ORDER_BY, "sorted by"},
                                                                          {LOGICAL_WINDOW, "used in a window"},
                                                                          {LOGICAL_DISTINCT, "made distinct"}};
    check_expressions(op, kUses.contains(op.type) ? kUses.at(op.type) : "used here");
    if (const RowProvenance* aggregates_only = lineage_.aggregates_only(sources);
        aggregates_only != nullptr && op.type == LOGICAL_WINDOW)
      lineage_.refuse_rows(*aggregates_only,
                           "a window cannot run over its rows, nor a lateral join over its lists; aggregate first, or "
                           "put unnest() in a subquery's select list");
    // One of each set of equal rows then stands for them all, which can only make a count smaller.
    if (op.type == LOGICAL_DISTINCT && !sources.empty())
      op.Cast<duckdb::LogicalDistinct>().distinct_type = duckdb::DistinctType::DISTINCT_ON;
    for (RowProvenance& source : sources) source.may_repeat = source.may_repeat || op.type == LOGICAL_UNNEST;
    return sources;
  }

  Provenances join(Plan& plan) {
    std::array<PositionalInput, 2> sides = {visit_branch(plan->children[0]), visit_branch(plan->children[1])};
    if (is_private(sides[0].sources) || is_private(sides[1].sources))
      return {join_private_rows(lineage_, plan, std::move(sides))};
    LogicalOperator& op = *plan;
    Provenances& left = sides[0].sources;
    const Provenances& right = sides[1].sources;
    lineage_.remap_bindings(op);
    check_expressions(op, "joined on, or passed to a subquery");
    const JoinType type = op.type == LOGICAL_CROSS_PRODUCT ? JoinType::INNER : op.Cast<duckdb::LogicalJoin>().join_type;
    const bool only_tests = base::is_any_of(type, JoinType::SEMI, JoinType::ANTI, JoinType::MARK);
    if (!only_tests &&
        !base::is_any_of(type, JoinType::INNER, JoinType::LEFT, JoinType::RIGHT, JoinType::OUTER, JoinType::SINGLE))
      fail(ErrorCode::Ungated, "a join of an unknown kind cannot be shaped");
    if (const RowProvenance* aggregates_only = lineage_.aggregates_only(left);
        aggregates_only != nullptr && op.type == LOGICAL_DELIM_JOIN)
      lineage_.refuse_rows(*aggregates_only, "a subquery cannot be correlated with its rows; use a join");
    // Such rows affect the answer without being in it, so nothing could count them.
    const RowProvenance* uncounted = only_tests || type == JoinType::SINGLE ? lineage_.aggregates_only(right) : nullptr;
    if (only_tests && uncounted == nullptr && lineage_.suppressed(left) == nullptr)
      uncounted = lineage_.suppressed(right);
    if (uncounted != nullptr)
      lineage_.refuse_rows(
          *uncounted, "a subquery cannot test or give one of its rows; use a join, or aggregate them in the subquery");
    if (only_tests) return left;
    // A row that is padded with nulls says that none of them matched, and belongs to none of them.
    const RowProvenance* padded = duckdb::IsLeftOuterJoin(type) ? lineage_.aggregates_only(right) : nullptr;
    if (padded == nullptr && duckdb::IsRightOuterJoin(type)) padded = lineage_.aggregates_only(left);
    if (padded != nullptr)
      lineage_.refuse_rows(*padded,
                           "an outer join cannot show where its rows are missing; use an inner join, or aggregate "
                           "them first");
    left.insert(left.end(), right.begin(), right.end());
    for (RowProvenance& source : left) source.may_repeat = true;
    check_source_count(left);
    return left;
  }

  static void check_source_count(const Provenances& sources) {
    if (sources.size() > kMaxSources)
      fail_for_caller(ErrorCode::Refused,
                      "shaped contracts can be joined or united at most {} times before they are aggregated",
                      kMaxSources);
  }

  Provenances union_all(duckdb::LogicalSetOperation& op) {
    std::vector<PositionalInput> branches;
    Provenances all;
    for (Plan& child : op.children) {
      branches.push_back(visit_branch(child));
      if (is_private(branches.back().sources))
        refuse_private_use(lineage_, branches.back().sources[0], "put in a union");
      all.insert(all.end(), branches.back().sources.begin(), branches.back().sources.end());
      check_source_count(all);
    }
    for (idx_t i = 0; i < op.column_count; ++i) {
      ColumnTaint merged{.is_unmodified = true};
      for (const PositionalInput& branch : branches) {
        const ColumnTaint taint = lineage_.taint_of(*branch.columns.at(i));
        merged.is_unmodified = merged.is_unmodified && taint.is_unmodified;
        if (merged.name.empty()) merged.name = taint.name;
        if (taint.noised) merged.noised = {taint.noised->view, taint.noised->column};
      }
      lineage_.taints[{op.table_index, i}] = merged;
    }
    for (RowProvenance& source : all) {
      for (std::size_t i = 0; i < source.hidden.size(); ++i) {
        for (PositionalInput& branch : branches) {
          ExpressionPtr column = lineage_.hidden_column(source, i);
          const bool has_source = base::find_by(branch.sources, &RowProvenance::id, source.id) != nullptr;
          branch.columns.push_back(has_source ? std::move(column) : constant_of(duckdb::Value(column->return_type)));
        }
        source.hidden[i] = {op.table_index, op.column_count++};
      }
      source.is_branch = true;
    }
    for (std::size_t i = 0; i < branches.size(); ++i)
      op.children[i] = project(new_table(), std::move(branches[i].columns), std::move(op.children[i]));
    return all;
  }

  Provenances definition(duckdb::LogicalMaterializedCTE& op) {
    PositionalInput branch = visit_branch(op.children[0]);
    if (is_private(branch.sources)) require_joined_on_entity(lineage_, branch.sources[0]);
    CteDefinition& known = definitions_[op.table_index];
    for (const ExpressionPtr& column : branch.columns) known.taints.push_back(lineage_.taint_of(*column));
    const idx_t table = new_table();
    carry(branch.sources, table, branch.columns);
    known.sources = branch.sources;
    op.column_count += branch.columns.size() - known.taints.size();
    op.children[0] = project(table, std::move(branch.columns), std::move(op.children[0]));
    return visit(op.children[1]);
  }

  // Each reference to a CTE has sources of its own, as if it named the contract again.
  Provenances reference(duckdb::LogicalCTERef& op) {
    const auto known = definitions_.find(op.cte_index);
    if (known == definitions_.end()) return {};
    auto [taints, sources] = known->second;
    if (taints.size() != op.chunk_types.size())
      fail(ErrorCode::Ungated, "a CTE does not have its definition's columns");
    for (RowProvenance& source : sources) {
      for (ColumnTaint& taint : taints) {
        if (taint.noised && taint.noised->source == source.id) taint.noised->source = next_source_id_;
        if (taint.facts.entity_of) taint.facts.entity_of = next_source_id_;
        if (auto& listed = taint.facts.public_values; listed && !listed->origin.empty())
          listed =
              std::make_shared<PublicValues>(fmt::format("{} {}", next_source_id_, listed->origin), listed->values);
      }
      if (source.entities) source.entities->references = {{next_source_id_}};
      source.id = next_source_id_++;
      for (std::size_t i = 0; i < source.hidden.size(); ++i) {
        source.hidden[i] = {op.table_index, op.chunk_types.size()};
        op.chunk_types.push_back(lineage_.hidden_column(source, i)->return_type);
        op.bound_columns.push_back(fmt::format("_stipule_{}", op.chunk_types.size()));
      }
    }
    for (idx_t i = 0; i < taints.size(); ++i) lineage_.taints[{op.table_index, i}] = taints[i];
    return sources;
  }

  // Lineage is not tracked through any other operator, so protected rows and noised columns cannot enter one.
  Provenances untracked_operator(LogicalOperator& op) {
    constexpr std::string_view kWhere = "in a set operation, a recursive query, a pivot or a positional join";
    for (Plan& child : op.children) {
      const auto before = child->GetColumnBindings();
      PositionalInput branch = visit_branch(child);
      if (is_private(branch.sources)) refuse_private_use(lineage_, branch.sources[0], fmt::format("used {}", kWhere));
      if (const RowProvenance* suppressed = lineage_.suppressed(branch.sources))
        lineage_.refuse_rows(*suppressed,
                             fmt::format("its rows cannot be counted {}; aggregate first, or use UNION ALL", kWhere));
      for (const ExpressionPtr& column : branch.columns)
        lineage_.require_no_noised_column(*column, fmt::format("used {}", kWhere));
      // A positional join passes its children's columns on by name. The others take them by position.
      if (op.type == LOGICAL_POSITIONAL_JOIN || child->GetColumnBindings() == before) continue;
      const idx_t table = new_table();
      for (idx_t i = 0; i < before.size(); ++i) lineage_.remapped[before[i]] = {table, i};
      child = project(table, std::move(branch.columns), std::move(child));
    }
    lineage_.remap_bindings(op);
    check_expressions(op, "used here");
    return {};
  }

  PlanLineage lineage_;
  std::map<idx_t, CteDefinition> definitions_;
  std::size_t next_source_id_ = 0;
};

}  // namespace

ResultThreshold apply_privacy_rules(Connection& connection, const gate::QueryViews& views, duckdb::Planner& planner,
                                    Releases& releases) {
  const auto needs_lineage = [](const gate::SecureView& view) {
    return view.privacy || !view.suppressions.empty() || !std::ranges::all_of(view.noise, &gate::NoiseRule::at_row);
  };
  if (std::ranges::none_of(views.all(), needs_lineage)) return {};
  return PlanRewriter(connection, views, *planner.binder, releases).run(planner);
}

}  // namespace stipule::privacy
