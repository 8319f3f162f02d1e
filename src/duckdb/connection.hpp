// The implementation of Database and Session, for the layers that include DuckDB's headers.
#pragma once

#include <any>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "base/fail.hpp"
#include "duckdb/prelude.hpp"
#include "duckdb/session.hpp"

namespace stipule::db {

class Database {
 public:
  Database(const EngineOptions& options, const base::Path& spill_folder, const std::vector<Registrar>& registrars,
           SqlDialect dialect);
  duckdb::DuckDB& duck() { return *duck_; }
  // Locks the spill folder, so that a vacuum does not take it for a crash's leftovers. The folder's parent may be
  // created only after the database is opened.
  void claim_spill_folder();

  // Changes the number of threads, so no other query may be running. It does nothing until it is first given true.
  void use_one_thread(bool is_enough);

  // Parsing a type costs as much as parsing a short query, and every query names the same few.
  LogicalType parse_type(const std::string& sql, ClientContext& context);

 private:
  base::Path spill_folder_;
  std::mutex mutex_;
  std::optional<base::NameLock> claim_;
  std::unique_ptr<duckdb::DuckDB> duck_;
  std::map<std::string, LogicalType> types_;
  std::optional<std::int32_t> all_threads_;  // Set while it is down to one.
};

// Each part of this layer adds its functions to a new database.
void register_rule_functions(duckdb::ExtensionLoader& loader);
void register_file_scan(duckdb::ExtensionLoader& loader);
void register_batch_scan(duckdb::ExtensionLoader& loader);
void register_arrow_scan(duckdb::ExtensionLoader& loader);
void register_host_scan(duckdb::ExtensionLoader& loader);
void register_custom_calls(duckdb::ExtensionLoader& loader);
void register_set_aside(duckdb::ExtensionLoader& loader);
void register_row_bitmap(duckdb::ExtensionLoader& loader);
void register_value_sets(duckdb::ExtensionLoader& loader);
void register_geometry(duckdb::ExtensionLoader& loader);
void register_postgres_functions(duckdb::ExtensionLoader& loader);

// Runs work on a table's files. Unless `concealed_error` is empty, a caller is told that in place of why it failed.
template <class Work>
auto concealing(const std::string& concealed_error, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (concealed_error.empty() || error.code() == ErrorCode::Limit || error.code() == ErrorCode::Cancelled) throw;
    throw caller_error(ErrorCode::InvalidState, concealed_error, {.operator_detail = error.what()});
  }
}

struct ScanCounters {
  std::atomic<std::int64_t> rows_scanned = 0;
  std::atomic<std::int64_t> rows_released = 0;
  std::atomic<std::int64_t> scanned_bytes = 0;
  std::atomic<std::int64_t> bytes_read = 0;
  std::atomic<std::int64_t> files_pruned = 0;
  std::atomic<std::int64_t> row_groups_pruned = 0;
};

class Connection {
 public:
  Connection(std::shared_ptr<Database> database, SessionLimits limits);
  static Connection& of(ClientContext& context);

  ClientContext& context() { return *duck_.context; }
  [[nodiscard]] const std::shared_ptr<Database>& database() const { return database_; }

  // Runs work that calls DuckDB, and turns whatever it throws into an Error.
  template <class Work>
  auto translating_errors(const Work& work) {
    try {
      return work();
    } catch (const std::exception& exception) {
      throw translate(exception);
    }
  }

  // Runs work that DuckDB has called. DuckDB keeps only an exception's text, so the Error is kept here.
  template <class Work>
  auto in_callback(const Work& work) {
    try {
      return work();
    } catch (const Error& error) {
      record_error(error);
      throw duckdb::InvalidInputException("stopped by the engine");
    }
  }

  // Throws the first error that a callback recorded. The binder catches errors to try other meanings of a name, so it
  // may have swallowed one.
  void throw_if_failed();
  void check_limits() const;
  // A session for work that this one's running query needs. It has what is left of this one's limits.
  [[nodiscard]] Session nested_session() const;

  // Keeps an object for the life of the connection, and gives a handle that SQL can pass to a function.
  template <class T>
  std::size_t register_object(std::shared_ptr<T> object) {
    objects_.emplace_back(std::move(object));
    return objects_.size() - 1;
  }
  template <class T>
  std::shared_ptr<T> object(const duckdb::Value& handle) const {
    return std::any_cast<std::shared_ptr<T>>(objects_.at(handle.GetValue<std::uint64_t>()));
  }

  // Binds the engine's own SQL with the session's constants.
  duckdb::BoundStatement bind(duckdb::Binder& binder, const std::string& sql);
  Plan plan(const std::string& sql);
  // Runs statements that give no rows, with the session's constants.
  void execute_statements(const std::string& sql);
  // Runs a plan exactly as it is: nothing optimises it again.
  duckdb::unique_ptr<duckdb::QueryResult> execute(Plan plan, bool streamed);

  const LogicalType& parse_type(const std::string& sql);
  const LogicalType& stored_type(const cel::ColumnType& type) { return parse_type(cel::stored_sql_type(type)); }

  std::shared_ptr<const void> owner;  // Declared first, so that it is destroyed last.
  cel::Constants constants;
  std::optional<ScanCounters> counters;
  // Who may read DuckDB's errors. Only the gate says that the caller may, for the caller's own SQL.
  ErrorAudience error_audience = ErrorAudience::Operator;
  bool conceals_errors = false;  // Whether DuckDB's text is withheld from errors, since it could quote one row.
  cel::CallCustom call_custom;

 private:
  void update_parameters();
  Error translate(const std::exception& exception);
  void record_error(const Error& error);
  void run_watchdog(const std::stop_token& done);

  std::shared_ptr<Database> database_;
  SessionLimits limits_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::deque<std::any> objects_;
  std::mutex mutex_;
  std::optional<Error> callback_error_;
  duckdb::Connection duck_;
  duckdb::case_insensitive_map_t<duckdb::BoundParameterData> parameters_;
  std::map<std::string, LogicalType> types_;
  std::jthread watchdog_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace stipule::db
