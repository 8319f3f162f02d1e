// The functions of cached_scan.hpp that stand in for DuckDB's optimiser and scheduler.
#include <duckdb/execution/column_binding_resolver.hpp>
#include <duckdb/parallel/thread_context.hpp>
#include <duckdb/planner/filter/constant_filter.hpp>

#include "base/strings.hpp"
#include "duckdb/bound_expressions.hpp"
#include "duckdb/cache/cached_scan.hpp"

namespace stipule::db {
namespace {

using duckdb::BoundColumnRefExpression;
using duckdb::ExpressionType;

struct ColumnComparison {
  idx_t column = 0;
  ExpressionType type = ExpressionType::INVALID;
  duckdb::Value constant;
};

bool add_comparison(const Expression& column, ExpressionType type, const Expression& constant,
                    std::vector<ColumnComparison>& all) {
  using enum ExpressionType;
  if (column.type != BOUND_COLUMN_REF || constant.type != VALUE_CONSTANT) return false;
  const duckdb::Value& value = constant.Cast<duckdb::BoundConstantExpression>().value;
  const duckdb::PhysicalType stored = column.return_type.InternalType();
  if (value.IsNull() || value.type() != column.return_type ||
      (!duckdb::TypeIsIntegral(stored) && stored != duckdb::PhysicalType::VARCHAR))
    return false;
  all.push_back({column.Cast<BoundColumnRefExpression>().binding.column_index, type, value});
  return base::is_any_of(type, COMPARE_EQUAL, COMPARE_LESSTHAN, COMPARE_LESSTHANOREQUALTO, COMPARE_GREATERTHAN,
                         COMPARE_GREATERTHANOREQUALTO);
}

bool add_comparisons(const Expression& filter, std::vector<ColumnComparison>& all) {
  if (const auto* both = dynamic_cast<const duckdb::BoundBetweenExpression*>(&filter)) {
    return add_comparison(*both->input, both->LowerComparisonType(), *both->lower, all) &&
           add_comparison(*both->input, both->UpperComparisonType(), *both->upper, all);
  }
  const auto* one = dynamic_cast<const duckdb::BoundComparisonExpression*>(&filter);
  return one != nullptr && add_comparison(*one->left, one->type, *one->right, all);
}

// What lies beneath any filters and projections.
LogicalOperator& source_of(LogicalOperator& op) {
  using enum LogicalOperatorType;
  return base::is_any_of(op.type, LOGICAL_PROJECTION, LOGICAL_FILTER) ? source_of(*op.children[0]) : op;
}

// One filter or projection.
class RowByRowStep {
 public:
  RowByRowStep(ClientContext& context, LogicalOperator& op) : op_(op), executor_(context) {
    if (op.type == LogicalOperatorType::LOGICAL_FILTER && op.expressions.size() != 1) {
      auto all = duckdb::make_uniq<duckdb::BoundConjunctionExpression>(ExpressionType::CONJUNCTION_AND);
      all->children = std::exchange(op.expressions, {});
      op.expressions.push_back(all->children.empty() ? constant_of(duckdb::Value::BOOLEAN(true)) : std::move(all));
    }
    // Most projections only pass columns on, which needs no buffers.
    only_passes_on_ =
        op.type == LogicalOperatorType::LOGICAL_PROJECTION &&
        std::ranges::all_of(op.expressions, [](const auto& each) { return each->type == ExpressionType::BOUND_REF; });
    if (only_passes_on_ || op.type == LogicalOperatorType::LOGICAL_FILTER) {
      output_.InitializeEmpty(op.types);
    } else {
      output_.Initialize(context, op.types);
    }
    if (only_passes_on_) return;
    for (const ExpressionPtr& expression : op.expressions) executor_.AddExpression(*expression);
  }

  // The result lasts until the next call.
  DataChunk& apply(DataChunk& input) {
    output_.Reset();
    if (op_.type == LogicalOperatorType::LOGICAL_FILTER) return filter(input);
    if (!only_passes_on_) executor_.Execute(input, output_);
    for (idx_t i = 0; only_passes_on_ && i < output_.ColumnCount(); ++i)
      output_.data[i].Reference(input.data[op_.expressions[i]->Cast<duckdb::BoundReferenceExpression>().index]);
    output_.SetCardinality(input.size());
    return output_;
  }

 private:
  DataChunk& filter(DataChunk& input) {
    duckdb::SelectionVector passing(input.size());
    const idx_t count = executor_.SelectExpression(input, passing);
    const auto& kept = op_.Cast<duckdb::LogicalFilter>().projection_map;
    for (idx_t i = 0; i < output_.ColumnCount(); ++i) output_.data[i].Reference(input.data[kept.empty() ? i : kept[i]]);
    output_.SetCardinality(input.size());
    // A selection of every row need not have been filled in.
    if (count < input.size()) output_.Slice(passing, count);
    return output_;
  }

  LogicalOperator& op_;
  duckdb::ExpressionExecutor executor_;
  DataChunk output_;
  bool only_passes_on_ = false;
};

class UnscheduledRun {
 public:
  UnscheduledRun(std::shared_ptr<Connection> connection, Plan plan)
      : connection_(std::move(connection)),
        plan_(std::move(plan)),
        scan_(source_of(*plan_).Cast<duckdb::LogicalGet>()) {}

  Chunk next() {
    if (!local_) start();
    duckdb::TableFunctionInput input(scan_.bind_data.get(), local_.get(), global_.get());
    while (true) {
      connection_->check_limits();
      scanned_.Reset();
      scan_.function.function(connection_->context(), input, scanned_);
      if (scanned_.size() == 0) return nullptr;
      DataChunk* rows = &scanned_;
      for (RowByRowStep& step : steps_) rows = rows->size() > 0 ? &step.apply(*rows) : rows;
      if (rows->size() == 0) continue;
      // The steps use their buffers again.
      auto copy = duckdb::make_uniq<DataChunk>();
      copy->Initialize(connection_->context(), plan_->types, rows->size());
      rows->Copy(*copy);
      return copy;
    }
  }

 private:
  void start() {
    ClientContext& context = connection_->context();
    plan_->ResolveOperatorTypes();
    duckdb::ColumnBindingResolver().VisitOperator(*plan_);
    for (LogicalOperator* op = plan_.get(); op != &scan_; op = op->children[0].get())
      steps_.emplace_front(context, *op);
    // A plan keys its filters by column, and a running scan by their places among the columns that it reads.
    const auto& columns = scan_.GetColumnIds();
    for (auto& [column, filter] : scan_.table_filters.filters) {
      const auto place = std::ranges::find(columns, column, &duckdb::ColumnIndex::GetPrimaryIndex) - columns.begin();
      filters_.filters[static_cast<idx_t>(place)] = std::move(filter);
    }
    duckdb::TableFunctionInitInput input(scan_.bind_data.get(), columns, scan_.projection_ids, &filters_);
    duckdb::ThreadContext thread(context);
    duckdb::ExecutionContext execution(context, thread, nullptr);
    global_ = scan_.function.init_global(context, input);
    local_ = scan_.function.init_local(execution, input, global_.get());
    scanned_.Initialize(context, scan_.types);
  }

  std::shared_ptr<Connection> connection_;
  Plan plan_;
  duckdb::LogicalGet& scan_;
  duckdb::TableFilterSet filters_;
  duckdb::unique_ptr<duckdb::GlobalTableFunctionState> global_;
  duckdb::unique_ptr<duckdb::LocalTableFunctionState> local_;
  DataChunk scanned_;
  std::deque<RowByRowStep> steps_;  // From the scan up.
};

}  // namespace

bool optimise_simple_cached_scan(LogicalOperator& projection) {
  Plan& input = projection.children[0];
  const bool is_filtered = input->type == LogicalOperatorType::LOGICAL_FILTER;
  std::vector<ColumnComparison> comparisons;
  const auto is_simple = [&](const ExpressionPtr& filter) { return add_comparisons(*filter, comparisons); };
  if (is_filtered && !std::ranges::all_of(input->expressions, is_simple)) return false;
  if (is_filtered) input = std::move(input->children[0]);

  auto& scan = input->Cast<duckdb::LogicalGet>();
  scan.ClearColumnIds();
  const auto place_of = [&](idx_t column) {
    const auto& columns = scan.GetColumnIds();
    const auto place = static_cast<idx_t>(std::ranges::find(columns, duckdb::ColumnIndex(column)) - columns.begin());
    if (place == columns.size()) scan.AddColumnId(column);
    return place;
  };
  for (ExpressionPtr& output : projection.expressions) {
    duckdb::ExpressionIterator::VisitExpressionMutable<BoundColumnRefExpression>(
        output, [&](BoundColumnRefExpression& column, ExpressionPtr& /*slot*/) {
          column.binding.column_index = place_of(column.binding.column_index);
        });
  }
  if (scan.GetColumnIds().empty()) scan.AddColumnId(duckdb::COLUMN_IDENTIFIER_EMPTY);
  for (idx_t place = 0; place < scan.GetColumnIds().size(); ++place) scan.projection_ids.push_back(place);
  for (const auto& [column, type, constant] : comparisons) {
    place_of(column);
    scan.table_filters.PushFilter(duckdb::ColumnIndex(column),
                                  duckdb::make_uniq<duckdb::ConstantFilter>(type, constant));
  }
  return true;
}

bool needs_no_scheduler(LogicalOperator& plan) { return is_short_cached_scan(source_of(plan)); }

ChunkSource run_without_scheduler(std::shared_ptr<Connection> connection, Plan plan) {
  return [run = std::make_shared<UnscheduledRun>(std::move(connection), std::move(plan))] { return run->next(); };
}

}  // namespace stipule::db
