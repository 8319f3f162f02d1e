#include "gate/gated_query.hpp"

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>

#include "base/strings.hpp"
#include "duckdb/value_conversion.hpp"
#include "gate/steps.hpp"
#include "privacy/plan_rewriter.hpp"

namespace stipule::db {

struct GatedQuery::Planned {
  std::shared_ptr<Connection> connection;
  Releases releases{*connection};
  Plan plan;
  cel::Schema declared;
  LogicalTypes types;
  WholeResult whole_result;
  bool is_repeatable = true;
  std::vector<Column> absent_parameters;
  std::shared_ptr<bool> is_cut = std::make_shared<bool>();
};

namespace {

// The type that a contract declares for a result column, if the column comes from it untouched.
std::optional<cel::ColumnType> declared_type(const Gate& gate, LogicalOperator& op, duckdb::ColumnBinding binding) {
  const auto follow = [&](const Expression& source) -> std::optional<cel::ColumnType> {
    if (source.GetExpressionType() != duckdb::ExpressionType::BOUND_COLUMN_REF) return std::nullopt;
    return declared_type(gate, *op.children[0], source.Cast<duckdb::BoundColumnRefExpression>().binding);
  };
  if (!base::contains(op.GetTableIndex(), binding.table_index)) {
    for (Plan& child : op.children) {
      if (auto type = declared_type(gate, *child, binding)) return type;
    }
  } else if (op.type == LogicalOperatorType::LOGICAL_PROJECTION) {
    return follow(*op.expressions[binding.column_index]);
  } else if (op.type == LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY) {
    auto& aggregate = op.Cast<duckdb::LogicalAggregate>();
    if (binding.table_index == aggregate.group_index) return follow(*aggregate.groups[binding.column_index]);
  } else if (op.type == LogicalOperatorType::LOGICAL_GET && op.Cast<duckdb::LogicalGet>().function.name == kLeafName) {
    const auto& get = op.Cast<duckdb::LogicalGet>();
    const duckdb::ColumnIndex& id = get.GetColumnIds()[binding.column_index];
    if (!id.IsVirtualColumn()) return gate.view(get.bind_data->Cast<Leaf>().view).columns[id.GetPrimaryIndex()].type;
  }
  return std::nullopt;
}

// DuckDB sums integers in 128 bits, which few clients have a type for. A total past 64 bits is an error.
void narrow_sums(duckdb::Planner& planner, ClientContext& context) {
  const auto narrowed = [](const LogicalType& type) {
    if (!duckdb::TypeVisitor::Contains(type, LogicalTypeId::HUGEINT)) return type;
    return duckdb::TypeVisitor::VisitReplace(type, [](const LogicalType& part) {
      return part.id() == LogicalTypeId::HUGEINT ? LogicalType(LogicalType::BIGINT) : part;
    });
  };
  if (std::ranges::equal(planner.types, planner.types, {}, narrowed)) return;
  const auto bindings = planner.plan->GetColumnBindings();
  duckdb::vector<ExpressionPtr> columns;
  for (idx_t i = 0; i < planner.types.size(); ++i) {
    ExpressionPtr column = duckdb::make_uniq<duckdb::BoundColumnRefExpression>(planner.types[i], bindings[i]);
    planner.types[i] = narrowed(planner.types[i]);
    columns.push_back(duckdb::BoundCastExpression::AddCastToType(context, std::move(column), planner.types[i]));
  }
  auto top = duckdb::make_uniq<duckdb::LogicalProjection>(planner.binder->GenerateTableIndex(), std::move(columns));
  top->children.push_back(std::move(planner.plan));
  planner.plan = std::move(top);
}

ChunkSource bounded(ChunkSource source, const Bounds& bounds, ClientContext& context, std::shared_ptr<bool> is_cut) {
  if (bounds.rows == Bounds::kAny) return source;
  return [source = std::move(source), is_cut = std::move(is_cut), bounds, &context,
          left = static_cast<idx_t>(bounds.rows), bytes_left = bounds.bytes]() mutable -> Chunk {
    Chunk chunk = *is_cut ? nullptr : source();
    if (chunk && chunk->size() > left) {
      if (!bounds.cuts) fail(ErrorKind::Limit, "the result is past the limit of {} rows; ask for fewer", bounds.rows);
      *is_cut = true;
      chunk->SetCardinality(left);
    }
    if (chunk && chunk->size() > 0) {
      left -= chunk->size();
      // A chunk may hold one long value once, and be written with it in every row.
      constexpr std::int64_t kMostChunkBytes = std::int64_t{256} << 20;
      const std::int64_t bytes = least_bytes(*chunk, kMostChunkBytes);
      bytes_left -= bytes;
      if (bytes_left < 0)
        fail(ErrorKind::Limit, "the result is past the limit of {} bytes; ask for less, or for Arrow", bounds.bytes);
      if (bytes > kMostChunkBytes)
        fail(ErrorKind::Limit, "a batch of the result is past the limit of 256 MiB; ask for less");
      return chunk;
    }
    // The engine's threads must be off the files before the observer lets go of them.
    if (*is_cut) context.CancelTransaction();
    return nullptr;
  };
}

bool is_instant(const ParameterValues::value_type& parameter) {
  return parameter.second.GetValue().type().id() == LogicalTypeId::TIMESTAMP_TZ;
}

// DuckDB compares an instant with no timestamp of another unit, so beside one it goes as its time in UTC.
void fit_instants(ParameterValues& values, const ParameterValues& stand_ins) {
  using enum LogicalTypeId;
  for (auto& each : values) {
    const LogicalTypeId wanted = stand_ins.at(each.first).GetValue().type().id();
    if (!is_instant(each) || !base::is_any_of(wanted, TIMESTAMP_NS, TIMESTAMP_MS, TIMESTAMP_SEC)) continue;
    const duckdb::timestamp_t time(each.second.GetValue().GetValueUnsafe<std::int64_t>());
    each.second = duckdb::BoundParameterData(duckdb::Value::TIMESTAMP(time));
  }
}

void plan_query(GatedQuery::Planned& planned, Gate& gate, const std::string& sql,
                const std::optional<Parameters>& parameters) {
  Connection& connection = *planned.connection;
  ClientContext& context = connection.context();
  const auto authorise = [&](duckdb::CatalogEntry& entry) {
    connection.called_back([&] { authorise_entry(gate, entry); });
  };
  auto statement = parse_query(context, sql, parameters.has_value());
  duckdb::Planner planner(context);
  planner.binder->SetCatalogLookupCallback(authorise);
  const auto stand_ins = [&](std::vector<Column>& described) {
    duckdb::Planner trial(context);
    trial.binder->SetCatalogLookupCallback(authorise);
    return stand_in_parameters(trial, *statement, described);
  };
  if (parameters && parameters->may_be_absent && parameters->given.empty() && !statement->named_param_map.empty()) {
    planner.parameter_data = stand_ins(planned.absent_parameters);
  } else if (parameters) {
    planner.parameter_data = given_parameters(connection, *statement, parameters->given);
    if (std::vector<Column> described; std::ranges::any_of(planner.parameter_data, is_instant))
      fit_instants(planner.parameter_data, stand_ins(described));
  }
  planner.CreatePlan(std::move(statement));
  connection.throw_if_failed();
  if (!planner.plan) fail_invalid("the query could not be planned");

  std::vector<std::optional<cel::ColumnType>> declared;
  for (const duckdb::ColumnBinding& binding : planner.plan->GetColumnBindings())
    declared.push_back(declared_type(gate, *planner.plan, binding));
  const idx_t columns = planner.types.size();
  planned.whole_result = apply_shapes(connection, planner, planned.releases);
  narrow_sums(planner, context);
  for (idx_t i = 0; i < columns; ++i) {
    planned.types.push_back(planner.types[i]);
    planned.declared.push_back({planner.names[i], declared[i].value_or(column_type_of(planner.types[i]))});
  }
  duckdb::Optimizer optimizer(*planner.binder, context);
  planned.plan = splice_views(connection, optimizer, optimizer.Optimize(std::move(planner.plan)), planned.releases);
  planned.releases.settle(*planned.plan);
  planned.is_repeatable = gate.is_repeatable;
  connection.conceals_errors = std::ranges::any_of(gate.views(), [](const View& view) {
    return std::ranges::any_of(view.suppressions, &Suppression::aggregates_only);
  });
}

}  // namespace

GatedQuery::GatedQuery(const Session& session, const std::string& sql, const Authorise& authorise,
                       const std::optional<Parameters>& parameters)
    : planned_(std::make_shared<Planned>(session.connection())) {
  Connection& connection = *planned_->connection;
  Gate gate(authorise);
  const std::unique_ptr<Connection, void (*)(Connection*)> close_gate(&connection,
                                                                      [](Connection* open) { open->gate = nullptr; });
  connection.gate = &gate;
  connection.guarded([&] { plan_query(*planned_, gate, sql, parameters); });
}

std::vector<Column> GatedQuery::columns() const { return public_columns(planned_->declared); }

const std::vector<Column>& GatedQuery::absent_parameters() const { return planned_->absent_parameters; }

std::shared_ptr<Result> GatedQuery::no_rows() const {
  return std::make_shared<Result>(planned_->connection, planned_->declared, planned_->types, nullptr);
}

bool GatedQuery::is_cut() const { return *planned_->is_cut; }

std::string GatedQuery::explain() {
  Connection& connection = *planned_->connection;
  return connection.guarded([&] {
    return duckdb::PhysicalPlanGenerator(connection.context()).Plan(std::move(planned_->plan))->Root().ToString();
  });
}

std::map<std::string, double> GatedQuery::charges() const { return planned_->releases.charges(); }

std::vector<NoiseInterval> GatedQuery::intervals() const { return planned_->releases.intervals(); }

bool GatedQuery::is_repeatable() const { return planned_->is_repeatable; }

std::shared_ptr<Result> GatedQuery::run(std::shared_ptr<Observer> observer, bool hashed, Recorder recorder,
                                        const Bounds& bounds) {
  Planned& planned = *planned_;
  ChunkSource rows = withholding(*planned.connection, rows_of(planned.connection, std::move(planned.plan)),
                                 planned.whole_result, planned.types.size());
  rows = bounded(std::move(rows), bounds, planned.connection->context(), planned.is_cut);
  auto result =
      std::make_shared<Result>(planned.connection, planned.declared, planned.types,
                               recorded(std::move(rows), planned.declared, planned.types, std::move(recorder)));
  result->start(std::move(observer), hashed, bounds.hashed_rows);
  return result;
}

}  // namespace stipule::db
