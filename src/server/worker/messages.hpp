// What the server and a worker say to each other.
//
// The server sends a Setup once, and then one Task at a time. The worker answers with any number of Details for the
// audit log; a Charge, if the query spends a budget, and then waits for Charged or Failed; the Columns; the result as
// Data; and last Done or Failed. Streaming comes before the Data of a query that has not yet ended.
//
// Bodies are as wire.hpp has them. Those that are JSON go as MessagePack, since their text need not be UTF-8.
#pragma once

#include <stipule/serve.hpp>

#include "base/json.hpp"
#include "gate/secure_view.hpp"

namespace stipule::server {

// A worker finds its two sockets under these numbers. The second brings the numbers of the tasks to cancel.
constexpr int kChannelDescriptor = 3;
constexpr int kCancelDescriptor = 4;

struct WorkerSetup {
  base::Path root;
  EngineOptions engine;
  base::Path spill_folder;
  std::int64_t memory_cap = 0;
};

enum class TaskKind : std::uint8_t {
  Check,  // Its Data is an Arrow stream of no rows; and then another, for the parameters, if there are any.
  Stream,
  Json,
  File,
  // Their Data starts with the size and the bytes of a query's description. The second's goes on with DataRow messages.
  PostgresDescribe,
  PostgresRun,
};

struct Task {
  TaskKind kind = TaskKind::Stream;
  std::string sql;
  std::vector<Parameter> parameters;
  Caller caller;
  OnReadViolation on_violation = OnReadViolation::Exclude;
  Format format = Format::Json;
  std::int64_t max_rows = INT64_MAX;
  bool cuts = false;
  std::int64_t max_bytes = INT64_MAX;
  bool always_hash = true;
  std::string audit_id;
  std::string postgres_request;
  bool may_fill_cache = true;

  // It reads no row, so it is audited only if it fails.
  [[nodiscard]] bool is_check() const { return kind == TaskKind::Check || kind == TaskKind::PostgresDescribe; }
};

// The body of Done.
struct TaskOutcome {
  std::int64_t rows = 0;
  std::string envelope;  // Of a check, the cost.
  bool is_cut = false;
  std::vector<Column> parameters;
  std::int64_t cached_bytes = 0;
  int cached_scans = 0;
};

std::string pack(const base::Json& value);
base::Json unpack(std::string_view body);

std::string encode(const WorkerSetup& setup);
std::string encode(const Task& task);
std::string encode(const TaskOutcome& outcome);
std::string encode(const std::vector<Column>& columns);
std::string encode(const gate::LossByBudget& losses);
WorkerSetup decode_setup(std::string_view body);
Task decode_task(std::string_view body);
TaskOutcome decode_outcome(std::string_view body);
std::vector<Column> decode_columns(std::string_view body);
gate::LossByBudget decode_losses(std::string_view body);

}  // namespace stipule::server
