#include "gate/gated_query.hpp"

#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>

#include "base/strings.hpp"
#include "duckdb/cache/cached_scan.hpp"
#include "duckdb/result/result_limiter.hpp"
#include "duckdb/value_conversion.hpp"
#include "duckdb/workarounds/timestamp_units.hpp"
#include "duckdb/workarounds/union_try_cast.hpp"
#include "gate/privacy_enforcer.hpp"
#include "gate/steps.hpp"

namespace stipule::gate {

struct GatedQuery::PlannedQuery {
  std::shared_ptr<Connection> connection;
  std::unique_ptr<PrivacyEnforcer> privacy;
  Plan plan;
  cel::Schema declared;
  std::vector<std::string> descriptions;  // One for each of `declared`.
  LogicalTypes types;
  bool is_repeatable = true;
  bool is_cached_lookup = false;
  ColumnsRead columns_read;
  std::vector<Column> absent_parameters;
  std::shared_ptr<ResultLimiter> limiter;  // Null until the query runs.
};

namespace {

struct DeclaredColumn {
  cel::ColumnType type;
  std::string description;
};

// What a contract declares of a result column, if the column comes from it untouched.
std::optional<DeclaredColumn> declared_column(const QueryViews& views, LogicalOperator& op,
                                              duckdb::ColumnBinding binding) {
  const auto follow = [&](const Expression& source) -> std::optional<DeclaredColumn> {
    if (source.GetExpressionType() != duckdb::ExpressionType::BOUND_COLUMN_REF) return std::nullopt;
    return declared_column(views, *op.children[0], source.Cast<duckdb::BoundColumnRefExpression>().binding);
  };
  if (!base::contains(op.GetTableIndex(), binding.table_index)) {
    for (Plan& child : op.children) {
      if (auto column = declared_column(views, *child, binding)) return column;
    }
  } else if (op.type == LogicalOperatorType::LOGICAL_PROJECTION) {
    return follow(*op.expressions[binding.column_index]);
  } else if (op.type == LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY) {
    auto& aggregate = op.Cast<duckdb::LogicalAggregate>();
    if (binding.table_index == aggregate.group_index) return follow(*aggregate.groups[binding.column_index]);
  } else if (op.type == LogicalOperatorType::LOGICAL_GET && op.Cast<duckdb::LogicalGet>().function.name == kLeafName) {
    const auto& get = op.Cast<duckdb::LogicalGet>();
    const duckdb::ColumnIndex& id = get.GetColumnIds()[binding.column_index];
    if (id.IsVirtualColumn()) return std::nullopt;
    const SecureView& view = views.view(get.bind_data->Cast<LeafBindData>().view);
    const idx_t index = id.GetPrimaryIndex();
    return DeclaredColumn{view.columns[index].type, index < view.descriptions.size() ? view.descriptions[index] : ""};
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

void add_types_read(const QueryViews& views, const LogicalOperator& op, std::vector<cel::ColumnType>& types) {
  for (const Plan& child : op.children) add_types_read(views, *child, types);
  if (op.type != duckdb::LogicalOperatorType::LOGICAL_GET) return;
  const auto& get = op.Cast<duckdb::LogicalGet>();
  if (get.function.name != kLeafName) return;
  for (const duckdb::ColumnIndex& id : get.GetColumnIds()) {
    if (!id.IsVirtualColumn())
      types.push_back(views.view(get.bind_data->Cast<LeafBindData>().view).columns[id.GetPrimaryIndex()].type);
  }
}

// SQL has one type for nanoseconds. A result of it is an instant, unless the query reads only nanoseconds with no zone.
cel::ColumnType computed_type(const std::vector<cel::ColumnType>& types_read, const LogicalType& type) {
  const auto reads_nanoseconds = [&](bool is_zoneless) {
    const auto is_such = [&](const cel::ColumnType& part) {
      return part.kind == cel::ColumnKind::Timestamp && part.scale == 9 && part.is_zoneless == is_zoneless;
    };
    return std::ranges::any_of(types_read, [&](const cel::ColumnType& each) { return each.contains(is_such); });
  };
  return cel::with_scalars_changed(column_type_of(type), nullptr, [&](cel::ColumnType& scalar, const cel::ColumnType*) {
    if (scalar.kind == cel::ColumnKind::Timestamp && scalar.scale == 9)
      scalar.is_zoneless = reads_nanoseconds(true) && !reads_nanoseconds(false);
  });
}

std::unique_ptr<duckdb::Planner> bind_query(GatedQuery::PlannedQuery& planned, QueryViews& views,
                                            const std::string& sql, const std::optional<QueryParameters>& parameters) {
  Connection& connection = *planned.connection;
  const auto new_planner = [&] {
    auto planner = std::make_unique<duckdb::Planner>(connection.context());
    planner->binder->SetCatalogLookupCallback([&connection, &views](duckdb::CatalogEntry& entry) {
      connection.in_callback([&] { authorise_entry(views, entry); });
    });
    return planner;
  };
  require_sql_size(sql, parameters ? parameters->max_sql_bytes : kMaxSqlBytes);
  auto statement = parse_query(connection.context(), sql, parameters.has_value());
  auto planner = new_planner();
  if (parameters && parameters->may_be_absent && parameters->values.empty() && !statement->named_param_map.empty()) {
    planned.absent_parameters.clear();
    planner->parameter_data = placeholder_parameters(new_planner, *statement, planned.absent_parameters);
  } else if (parameters) {
    planner->parameter_data = bind_parameters(connection, new_planner, *statement, parameters->values);
  }
  planner->CreatePlan(std::move(statement));
  return planner;
}

void plan_query(GatedQuery::PlannedQuery& planned, QueryViews& views, const std::string& sql,
                const std::optional<QueryParameters>& parameters) {
  Connection& connection = *planned.connection;
  ClientContext& context = connection.context();
  std::unique_ptr<duckdb::Planner> bound;
  binding_mixed_timestamps(context, [&] { bound = bind_query(planned, views, sql, parameters); });
  duckdb::Planner& planner = *bound;
  connection.throw_if_failed();
  if (!planner.plan) fail_for_caller(ErrorCode::InvalidRequest, "the query could not be planned");
  refuse_union_try_casts(*planner.plan);

  std::vector<std::optional<DeclaredColumn>> declared;
  for (const duckdb::ColumnBinding& binding : planner.plan->GetColumnBindings())
    declared.push_back(declared_column(views, *planner.plan, binding));
  std::vector<cel::ColumnType> types_read;
  add_types_read(views, *planner.plan, types_read);
  const idx_t columns = planner.types.size();
  planned.privacy->rewrite_plan(views, planner);
  narrow_sums(planner, context);
  for (idx_t i = 0; i < columns; ++i) {
    planned.types.push_back(planner.types[i]);
    const DeclaredColumn column = declared[i].value_or(DeclaredColumn{computed_type(types_read, planner.types[i])});
    planned.declared.push_back({planner.names[i], column.type});
    planned.descriptions.push_back(column.description);
  }
  duckdb::Optimizer optimizer(*planner.binder, context);
  const bool is_lookup = optimise_lookup(context, *planner.plan);
  if (!is_lookup) planner.plan = optimizer.Optimize(std::move(planner.plan));
  planned.plan = splice_views(connection, views, optimizer, std::move(planner.plan), *planned.privacy);
  planned.is_cached_lookup = is_lookup && needs_no_scheduler(*planned.plan);
  planned.privacy->allocate_epsilon(*planned.plan);
  planned.is_repeatable = views.is_repeatable;
  planned.columns_read = views.columns_read;
  connection.conceals_errors = std::ranges::any_of(views.all(), &SecureView::is_aggregates_only);
}

}  // namespace

void register_gate(duckdb::ExtensionLoader& loader) {
  register_leaf(loader);
  register_boundary_copy(loader);
  register_vector_search(loader);
}

GatedQuery::GatedQuery(EnforcerFactory& make_enforcer, const Session& session, const std::string& sql,
                       const ViewResolver& authorise, const std::optional<QueryParameters>& parameters)
    : planned_(std::make_shared<PlannedQuery>(session.connection(), make_enforcer(*session.connection()))) {
  Connection& connection = *planned_->connection;
  // Opening a contract runs the engine's own SQL, whose errors may name its files.
  const ViewResolver resolve = [&](const std::string& name) {
    connection.error_audience = ErrorAudience::Operator;
    SecureView view = authorise(name);
    connection.error_audience = ErrorAudience::Caller;
    return view;
  };
  connection.error_audience = ErrorAudience::Caller;
  QueryViews views(connection.context(), resolve);
  connection.translating_errors([&] { plan_query(*planned_, views, sql, parameters); });
}

std::vector<Column> GatedQuery::columns() const {
  std::vector<Column> columns = public_columns(planned_->declared);
  for (std::size_t i = 0; i < columns.size(); ++i) columns[i].description = planned_->descriptions[i];
  return columns;
}

const std::vector<Column>& GatedQuery::absent_parameters() const { return planned_->absent_parameters; }

std::shared_ptr<Result> GatedQuery::no_rows() const {
  return std::make_shared<Result>(planned_->connection, planned_->declared, planned_->types, nullptr);
}

const ColumnsRead& GatedQuery::columns_read() const { return planned_->columns_read; }

bool GatedQuery::is_cut() const { return planned_->limiter && planned_->limiter->is_cut(); }

std::string GatedQuery::explain() {
  Connection& connection = *planned_->connection;
  return connection.translating_errors([&] {
    return duckdb::PhysicalPlanGenerator(connection.context()).Plan(std::move(planned_->plan))->Root().ToString();
  });
}

LossByBudget GatedQuery::charges() const { return planned_->privacy->charges(); }

std::vector<NoiseInterval> GatedQuery::intervals() const { return planned_->privacy->intervals(); }

bool GatedQuery::is_cached_lookup() const { return planned_->is_cached_lookup; }

bool GatedQuery::is_repeatable() const { return planned_->is_repeatable; }

std::shared_ptr<Result> GatedQuery::run(std::shared_ptr<QueryObserver> observer, bool hashed, ResultRecorder recorder,
                                        const ResultLimits& limits) {
  PlannedQuery& planned = *planned_;
  ChunkSource rows =
      planned.privacy->suppress_result(rows_of(planned.connection, std::move(planned.plan)), planned.types.size());
  planned.limiter = std::make_shared<ResultLimiter>(planned.connection->context(), limits);
  rows = [source = std::move(rows), limiter = planned.limiter] { return limiter->next(source); };
  auto result =
      std::make_shared<Result>(planned.connection, planned.declared, planned.types,
                               with_recorder(std::move(rows), planned.declared, planned.types, std::move(recorder)));
  result->start(std::move(observer), hashed, planned.limiter);
  return result;
}

}  // namespace stipule::gate
