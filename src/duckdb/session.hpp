// The embedded database, and a session, which is one operation's connection to it. No DuckDB header is included here.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <stipule/options.hpp>
#include <stipule/reports.hpp>

#include "base/file_location.hpp"
#include "base/files.hpp"
#include "cel/custom_function.hpp"
#include "cel/sql_writer.hpp"

namespace duckdb {
class ExtensionLoader;
}  // namespace duckdb

namespace stipule::db {

// In the dialect of contracts, integers divide as integers, and nulls sort as the largest value.
enum class SqlDialect : std::uint8_t { Contracts, DuckDb };

// A database is in memory, with no tables of its own, no extensions to load and a locked configuration. Threads may
// share it.
class Database;
// Adds a higher layer's SQL functions to a new database, before its configuration is locked.
using Registrar = void (*)(duckdb::ExtensionLoader& loader);
std::shared_ptr<Database> open_database(const EngineOptions& options, const base::Path& spill_folder,
                                        const std::vector<Registrar>& registrars,
                                        SqlDialect dialect = SqlDialect::Contracts);

// What this process may use: the machine's memory and cores, or its container's limits.
struct MachineSize {
  std::int64_t memory = 0;
  int cores = 1;
};
MachineSize machine_size();

using PartitionValues = std::vector<std::optional<std::string>>;

struct ScanFile {
  base::FileLocation location;
  std::int64_t rows = 0;
  PartitionValues constants;  // The file's value, as text, for each of the set's `constants`.
};

// Every table of files also has this column, which `*` leaves out: each row's position in its file, from 0.
constexpr std::string_view kRowNumber = "_stipule_row";

// Parquet files to read as one table. Their paths are taken as they are: never as patterns, and never as SQL.
struct FileSet {
  cel::Schema columns;    // The columns that are stored in the files.
  cel::Schema constants;  // Columns that have one value in each file.
  std::vector<ScanFile> files;
  // Unless empty, this replaces a reader's error, which could quote a hidden row.
  std::string concealed_error;
};

struct SessionLimits {
  std::optional<std::chrono::milliseconds> time;
  Control control;
  // Called once, on another thread, if the session outlives its time limit or its stop by half a second.
  std::function<void(const Error&)> on_stuck;
  // No other session runs while this one does. A small plan then runs on one thread, since waking others costs more.
  bool has_database_alone = false;
  bool is_nested = false;  // It runs inside another session's query, so it must leave the threads as they are.
};

Error time_limit_error(std::chrono::milliseconds limit);
Error memory_limit_error();

class Connection;

// A session must not be used by two threads at once.
class Session {
 public:
  Session(std::shared_ptr<Database> database, SessionLimits limits, cel::CallCustom call_custom = {});

  // The values that `$n` stands for in this session's SQL.
  [[nodiscard]] cel::Constants& constants() const;
  // SQL for a table that reads these files.
  [[nodiscard]] std::string table(FileSet files) const;
  // Runs the engine's own SQL. Every column must be of a type that rules hold.
  [[nodiscard]] std::vector<std::vector<cel::Value>> run(const std::string& sql) const;
  // Throws if the work has been cancelled or is out of time.
  void check_limits() const;
  [[nodiscard]] int threads() const;
  // Keeps an object that the session's tables refer to, since a result may outlive the code that made it.
  void keep_alive(std::shared_ptr<const void> object) const;

  // Must be called before anything runs, for `scan_stats` to count.
  void measure_scans() const;
  [[nodiscard]] ScanStats scan_stats() const;

  [[nodiscard]] const std::shared_ptr<Connection>& connection() const { return connection_; }

 private:
  std::shared_ptr<Connection> connection_;
};

// Whether the text is exactly a value of that type, as a CSV cell or in a partition's folder name.
bool parses_as(std::string_view text, const cel::ColumnType& type);

}  // namespace stipule::db
