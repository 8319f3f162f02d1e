#include "duckdb/connection.hpp"

#include <duckdb/main/client_context_state.hpp>
#include <duckdb/parallel/task_scheduler.hpp>
#include <duckdb/parser/statement/logical_plan_statement.hpp>
#include <duckdb/planner/bound_parameter_map.hpp>

#include "base/stoppable_sleep.hpp"
#include "base/strings.hpp"
#include "duckdb/cache/cached_scan.hpp"
#include "duckdb/optimizer_barrier.hpp"
#include "duckdb/value_conversion.hpp"

namespace stipule::db {
namespace {

constexpr const char* kStateKey = "stipule";
constexpr auto kWatchInterval = std::chrono::milliseconds(50);
constexpr int kTicksUntilStuck = 10;
constexpr idx_t kStreamBuffer = idx_t{16} << 20U;

struct ConnectionSlot : duckdb::ClientContextState {
  explicit ConnectionSlot(Connection& owner) : connection(&owner) {}
  Connection* connection;
};

bool is_small_plan(const LogicalOperator& op, ClientContext& context) {
  constexpr idx_t kFewRows = 10'000;
  if (is_short_cached_scan(op)) return true;
  // A filter's guess says nothing of the rows that its scan must read.
  const auto* scan = dynamic_cast<const duckdb::LogicalGet*>(&op);
  if (scan != nullptr) {
    const auto size =
        scan->function.cardinality != nullptr ? scan->function.cardinality(context, scan->bind_data.get()) : nullptr;
    return size && size->has_estimated_cardinality && size->estimated_cardinality <= kFewRows;
  }
  using enum LogicalOperatorType;
  const bool adds_no_rows = base::is_any_of(op.type, LOGICAL_PROJECTION, LOGICAL_FILTER, LOGICAL_AGGREGATE_AND_GROUP_BY,
                                            LOGICAL_ORDER_BY, LOGICAL_TOP_N, LOGICAL_LIMIT, LOGICAL_DISTINCT);
  return (adds_no_rows || op.estimated_cardinality <= kFewRows) &&
         std::ranges::all_of(op.children, [&](const Plan& child) { return is_small_plan(*child, context); });
}

ErrorCode code_of(duckdb::ExceptionType type) {
  using enum duckdb::ExceptionType;
  if (type == OUT_OF_MEMORY) return ErrorCode::Limit;
  if (type == IO) return ErrorCode::Io;
  const bool planning = base::is_any_of(type, PARSER, SYNTAX, BINDER, CATALOG, NOT_IMPLEMENTED, MISMATCH_TYPE);
  return planning ? ErrorCode::InvalidRequest : ErrorCode::Execution;
}

}  // namespace

Error time_limit_error(std::chrono::milliseconds limit) {
  return caller_error(ErrorCode::Limit, fmt::format("the query passed its time limit of {} s",
                                                    std::chrono::duration<double>(limit).count()));
}

Error memory_limit_error() {
  return caller_error(ErrorCode::Limit, "the work needs more memory, or room to spill, than its limit allows");
}

Connection::Connection(std::shared_ptr<Database> database, SessionLimits limits)
    : database_(std::move(database)), limits_(std::move(limits)), duck_(database_->duck()) {
  context().registered_state->Insert(kStateKey, duckdb::make_shared_ptr<ConnectionSlot>(*this));
  duckdb::ClientConfig& config = context().config;
  config.streaming_buffer_size = kStreamBuffer;
  config.enable_progress_bar = static_cast<bool>(limits_.control.progress);
  config.print_progress_bar = false;
  // Plans are made outside any statement, and the catalog can be read only in a transaction.
  context().transaction.SetAutoCommit(false);
  const auto start_watchdog = [this] {
    watchdog_ = std::jthread([this](const std::stop_token& done) { run_watchdog(done); });
  };
  if (limits_.time || limits_.control.progress) {
    start_watchdog();
  } else {
    // A thread is a large part of a small query's cost, and until a stop it would have nothing to do.
    on_stop_.emplace(limits_.control.stop, start_watchdog);
  }
}

Connection& Connection::of(ClientContext& context) {
  return *context.registered_state->Get<ConnectionSlot>(kStateKey)->connection;
}

void Connection::run_watchdog(const std::stop_token& done) {
  int ticks_overdue = 0;
  while (base::sleep_unless_stopped(done, kWatchInterval)) {
    try {
      check_limits();
    } catch (const Error& error) {
      // The interrupt is repeated at each tick, because starting a statement clears it.
      context().Interrupt();
      if (++ticks_overdue == kTicksUntilStuck && limits_.on_stuck) limits_.on_stuck(error);
    }
    // DuckDB gives -1 for a source that cannot tell how far it is.
    const auto& report_progress = limits_.control.progress;
    if (report_progress) report_progress(std::clamp(context().GetQueryProgress().GetPercentage() / 100, 0.0, 1.0));
  }
}

Session Connection::nested_session() const {
  SessionLimits limits{.control = {.stop = limits_.control.stop}, .is_nested = true};
  const auto elapsed = std::chrono::steady_clock::now() - started_;
  if (limits_.time) limits.time = *limits_.time - std::chrono::floor<std::chrono::milliseconds>(elapsed);
  return {database_, std::move(limits)};
}

void Connection::check_limits() const {
  if (limits_.control.stop.stop_requested()) fail_for_caller(ErrorCode::Cancelled, "cancelled");
  const auto elapsed =
      std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - started_);
  if (limits_.time && elapsed > *limits_.time) throw time_limit_error(*limits_.time);
}

void Connection::record_error(const Error& error) {
  const std::scoped_lock lock(mutex_);
  if (!callback_error_) callback_error_ = error;
}

void Connection::throw_if_failed() {
  const std::scoped_lock lock(mutex_);
  if (callback_error_) throw Error(*callback_error_);
}

Error Connection::translate(const std::exception& exception) {
  throw_if_failed();
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return *error;
  check_limits();
  const duckdb::ErrorData data(exception);
  const ErrorCode code = code_of(data.Type());
  // DuckDB's own text gives sizes that depend on hidden rows, and advises settings that are locked.
  if (code == ErrorCode::Limit) return memory_limit_error();
  ErrorDetails details{.audience = code == ErrorCode::Io ? ErrorAudience::Operator : error_audience};
  if (base::is_any_of(data.Type(), duckdb::ExceptionType::INTERNAL, duckdb::ExceptionType::FATAL)) {
    // DuckDB's text may quote any value, and holds a stack trace.
    details.database_class = "INTERNAL";
    return {code, "INTERNAL Error: this met a fault in DuckDB; try writing it another way", details};
  }
  if (conceals_errors)
    return caller_error(ErrorCode::Execution, "the query failed; the reason is withheld, since it could quote one row");
  details.database_class = duckdb::Exception::ExceptionTypeToString(data.Type());
  if (const auto state = data.ExtraInfo().find("sqlstate"); state != data.ExtraInfo().end()) {
    details.sqlstate = state->second;
    return {code, data.RawMessage(), details};
  }
  return {code, std::string(base::trim(details.database_class + " Error: " + data.RawMessage())), details};
}

const LogicalType& Connection::parse_type(const std::string& sql) {
  const auto cached = types_.find(sql);
  if (cached != types_.end()) return cached->second;
  return types_[sql] = database_->parse_type(sql, context());
}

void Connection::update_parameters() {
  while (parameters_.size() < constants.size()) {
    const cel::Constant& constant = constants[parameters_.size()];
    const LogicalType& type = stored_type(cel::ColumnType::for_rule_type(constant.type));
    parameters_.emplace(std::to_string(parameters_.size() + 1),
                        duckdb::BoundParameterData(to_duck(constant.value, type), type));
  }
}

void Connection::execute_statements(const std::string& sql) {
  update_parameters();
  for (auto& statement : context().ParseStatements(sql)) {
    auto values = parameters_;
    std::erase_if(values, [&](const auto& each) { return !statement->named_param_map.contains(each.first); });
    const auto pending = context().PendingQuery(std::move(statement), values, false);
    if (pending->HasError()) pending->ThrowError();
    const auto result = pending->Execute();
    if (result->HasError()) result->ThrowError();
  }
}

duckdb::BoundStatement Connection::bind(duckdb::Binder& binder, const std::string& sql) {
  update_parameters();
  duckdb::Parser parser(context().GetParserOptions());
  parser.ParseQuery(sql);
  duckdb::BoundParameterMap values(parameters_);
  binder.SetParameters(values);
  return binder.Bind(*parser.statements.at(0));
}

Plan Connection::plan(const std::string& sql) {
  const auto binder = duckdb::Binder::CreateBinder(context());
  Plan optimised = duckdb::Optimizer(*binder, context()).Optimize(std::move(bind(*binder, sql).plan));
  optimised->ResolveOperatorTypes();
  return optimised;
}

duckdb::unique_ptr<duckdb::QueryResult> Connection::execute(Plan plan, bool streamed) {
  check_limits();
  database_->claim_spill_folder();
  if (!limits_.is_nested) database_->use_one_thread(limits_.has_database_alone && is_small_plan(*plan, context()));
  auto result = context().Query(
      duckdb::make_uniq<duckdb::LogicalPlanStatement>(with_optimizer_barrier(std::move(plan))), streamed);
  if (result->HasError()) result->ThrowError();
  return result;
}

Session::Session(std::shared_ptr<Database> database, SessionLimits limits, cel::CallCustom call_custom)
    : connection_(std::make_shared<Connection>(std::move(database), std::move(limits))) {
  connection_->call_custom = std::move(call_custom);
}

cel::Constants& Session::constants() const { return connection_->constants; }

void Session::check_limits() const { connection_->check_limits(); }

void Session::keep_alive(std::shared_ptr<const void> object) const { connection_->owner = std::move(object); }

int Session::threads() const { return duckdb::TaskScheduler::GetScheduler(connection_->context()).NumberOfThreads(); }

std::vector<std::vector<cel::Value>> Session::run(const std::string& sql) const {
  return connection_->translating_errors([&] {
    std::vector<std::vector<cel::Value>> rows;
    const auto result = connection_->execute(connection_->plan(sql), false);
    while (const auto chunk = result->Fetch()) {
      for (idx_t row = 0; row < chunk->size(); ++row) {
        auto& values = rows.emplace_back();
        for (const Vector& column : chunk->data) values.push_back(from_duck(column.GetValue(row)));
      }
    }
    return rows;
  });
}

void Session::measure_scans() const { connection_->counters.emplace(); }

ScanStats Session::scan_stats() const {
  const std::optional<ScanCounters>& counters = connection_->counters;
  if (!counters) return {};
  return {.rows_scanned = counters->rows_scanned,
          .rows_released = counters->rows_released,
          .scanned_bytes = counters->scanned_bytes,
          .bytes_read = counters->bytes_read,
          .files_pruned = counters->files_pruned,
          .row_groups_pruned = counters->row_groups_pruned};
}

}  // namespace stipule::db
