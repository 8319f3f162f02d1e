// What a Session is made of, for the rest of this layer.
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
  Database(const EngineOptions& options, const base::Path& spill_folder, SqlHabits habits);
  duckdb::DuckDB& duck() { return *duck_; }
  // Keeps a vacuum from taking the spill folder for a crash's. Its parent may come to exist only later.
  void claim_spill_folder();

  // What httpfs has been told so far, by the scope that it holds for.
  struct Reached {
    std::mutex mutex;
    bool is_loaded = false;
    std::map<std::string, std::string> scopes;
  };
  Reached reached;

 private:
  base::Path spill_folder_;
  std::mutex mutex_;
  std::optional<base::Claim> claim_;
  std::unique_ptr<duckdb::DuckDB> duck_;
};

// Each part of this layer adds its functions to a new database.
void register_rule_functions(duckdb::ExtensionLoader& loader);
void register_file_scan(duckdb::ExtensionLoader& loader);
void register_batch_scan(duckdb::ExtensionLoader& loader);
void register_arrow_scan(duckdb::ExtensionLoader& loader);
void register_host_scan(duckdb::ExtensionLoader& loader);
void register_gate(duckdb::ExtensionLoader& loader);
void register_depth_limits(duckdb::ExtensionLoader& loader);
void register_seal(duckdb::ExtensionLoader& loader);
void register_shield_functions(duckdb::ExtensionLoader& loader);
void register_noise_functions(duckdb::ExtensionLoader& loader);
void register_custom_calls(duckdb::ExtensionLoader& loader);
void register_row_marks(duckdb::ExtensionLoader& loader);
void register_vector_search(duckdb::ExtensionLoader& loader);
void register_geometry(duckdb::ExtensionLoader& loader);

// For a function that gives the type of its first argument.
duckdb::unique_ptr<duckdb::FunctionData> bind_as_first_argument(ClientContext& context,
                                                                duckdb::ScalarFunction& function,
                                                                duckdb::vector<ExpressionPtr>& arguments);

// DuckDB's own count leaves out the pages of a Parquet file.
duckdb::unique_ptr<duckdb::FileSystem> counting_file_system();

struct ScanCounters {
  std::atomic<std::int64_t> rows_scanned = 0;
  std::atomic<std::int64_t> rows_released = 0;
  std::atomic<std::int64_t> scanned_bytes = 0;
  std::atomic<std::int64_t> bytes_read = 0;
  std::atomic<std::int64_t> files_pruned = 0;
  std::atomic<std::int64_t> row_groups_pruned = 0;
};

class Gate;

class Connection {
 public:
  Connection(std::shared_ptr<Database> database, Limits limits);
  static Connection& of(ClientContext& context);

  ClientContext& context() { return *duck_.context; }
  Database& database() { return *database_; }

  // Runs work that calls DuckDB, and turns whatever it throws into an Error.
  template <class Work>
  auto guarded(const Work& work) {
    try {
      return work();
    } catch (const std::exception& exception) {
      throw translate(exception);
    }
  }

  // Runs work that DuckDB has called. DuckDB keeps only an exception's text, so the Error is kept here.
  template <class Work>
  auto called_back(const Work& work) {
    try {
      return work();
    } catch (const Error& error) {
      keep(error);
      throw duckdb::InvalidInputException("stopped by the engine");
    }
  }

  // The binder catches errors to try other readings of a name, so it may have passed over a kept one.
  void throw_if_failed();
  void check_limits() const;

  // Gives a table function an object, by the number that it takes as its argument.
  template <class T>
  std::size_t offer(std::shared_ptr<T> object) {
    offered_.emplace_back(std::move(object));
    return offered_.size() - 1;
  }
  template <class T>
  std::shared_ptr<T> offered(const duckdb::Value& number) const {
    return std::any_cast<std::shared_ptr<T>>(offered_.at(number.GetValue<std::uint64_t>()));
  }

  // Binds the engine's own SQL with the session's constants.
  duckdb::BoundStatement bind(duckdb::Binder& binder, const std::string& sql);
  Plan plan(const std::string& sql);
  // Runs statements that give no rows, with the session's constants.
  void change(const std::string& sql);
  // Runs a plan exactly as it is: nothing optimises it again.
  duckdb::unique_ptr<duckdb::QueryResult> execute(Plan plan, bool streamed);

  const LogicalType& type_named(const std::string& sql);
  const LogicalType& stored_type(const cel::ColumnType& type) { return type_named(cel::stored_sql_type(type)); }

  std::shared_ptr<const void> owner;  // First, so that it goes last.
  cel::Constants constants;
  std::optional<ScanCounters> counters;
  Gate* gate = nullptr;  // Set while a caller's query is planned.
  bool conceals_errors = false;
  cel::CallCustom call_custom;

 private:
  void update_parameters();
  Error translate(const std::exception& exception);
  void keep(const Error& error);
  void watch(const std::stop_token& done);

  std::shared_ptr<Database> database_;
  Limits limits_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::deque<std::any> offered_;
  std::mutex mutex_;
  std::optional<Error> kept_;
  duckdb::Connection duck_;
  duckdb::case_insensitive_map_t<duckdb::BoundParameterData> parameters_;
  std::map<std::string, LogicalType> types_;
  std::jthread watcher_;
};

}  // namespace stipule::db
