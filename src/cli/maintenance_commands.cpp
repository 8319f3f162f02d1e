// The commands that look after a table's files and snapshots: compact, vacuum, history and restore.
#include <algorithm>
#include <cmath>

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include "commands.hpp"
#include "output.hpp"
#include "progress_bar.hpp"
#include "shared_arguments.hpp"

namespace stipule::cli {
namespace {

struct CompactArguments {
  std::string name;
};

std::string compaction_text(const CompactReport& report) {
  if (report.files_rewritten == 0) return fmt::format("{} is already in shape", report.contract);
  const std::string clustering = report.clustered_by.empty()
                                     ? ""
                                     : one_line(fmt::format(", clustered by {}", fmt::join(report.clustered_by, ", ")));
  return fmt::format("compacted {}: {} from {} into {}{}", report.contract, rows_text(report.rows_rewritten),
                     count_text(report.files_rewritten, "file"), report.files_written, clustering);
}

int run_compact(const CompactArguments& arguments, const GlobalArguments& global) {
  Engine engine(global.root, global.engine);
  ProgressBar progress("compacting");
  const CompactReport report = engine.compact(arguments.name, {.progress = progress.callback()});
  progress.finish();
  print_report(report, global.json, compaction_text(report));
  return 0;
}

}  // namespace

void add_compact_command(Command& program) {
  Command command =
      program.subcommand("compact", "Merge small files, refresh flags and masks, and cluster rows by tenant");
  CompactArguments& arguments = command.runs(run_compact);
  add_contract_name_and_json(command, arguments.name);
}

namespace {

struct VacuumArguments {
  std::string name;
  VacuumOptions options;
};

int run_vacuum(const VacuumArguments& arguments, const GlobalArguments& global) {
  Engine engine(global.root, global.engine);
  const VacuumReport report = engine.vacuum(arguments.name, arguments.options);
  print_report(report, global.json,
               fmt::format("vacuumed {}: removed {} ({} bytes)", report.contract,
                           count_text(report.files_removed, "file"), report.bytes_removed));
  return 0;
}

}  // namespace

void add_vacuum_command(Command& program) {
  Command command = program.subcommand("vacuum", "End a table's history, and remove all files that no reader needs");
  VacuumArguments& arguments = command.runs(run_vacuum);
  add_contract_name_and_json(command, arguments.name);
  const auto set_age = [&arguments](const std::string& text) {
    arguments.options.older_than.emplace(parse_decimal("--older-than", text));
  };
  command
      .text_callback("--older-than", set_age,
                     "On S3 and Iceberg: keep what was replaced since (default: 3600 on S3, else 0)")
      .type_name("SECONDS");
  command.flag("--force", arguments.options.force,
               "Also expire Iceberg snapshots that are staged, or that retention keeps");
}

namespace {

struct HistoryArguments {
  std::string name;
  std::optional<std::chrono::seconds> retention;
};

int run_history(const HistoryArguments& arguments, const GlobalArguments& global) {
  Engine engine(global.root, global.engine);
  if (arguments.retention) engine.keep_history(arguments.name, *arguments.retention);
  const std::vector<TableSnapshot> snapshots = engine.history(arguments.name);
  if (global.json) {
    print_line("{}", to_json(snapshots));
    return 0;
  }
  std::size_t id_width = 0;
  for (const TableSnapshot& snapshot : snapshots)
    id_width = std::max(id_width, std::to_string(snapshot.snapshot_id).size());
  for (const TableSnapshot& snapshot : snapshots) {
    print_line("{:>{}}  {:%Y-%m-%d %H:%M:%S}  {:<9}  {}{}", snapshot.snapshot_id, id_width,
               std::chrono::floor<std::chrono::seconds>(snapshot.committed_at), one_line(snapshot.operation),
               snapshot.rows ? rows_text(*snapshot.rows) : "", snapshot.is_current ? "  (current)" : "");
  }
  if (snapshots.empty()) print_note("the table has no data yet");
  return 0;
}

}  // namespace

void add_history_command(Command& program) {
  Command command = program.subcommand("history", "List the states that a table can be read at, or restored to");
  HistoryArguments& arguments = command.runs(run_history);
  add_contract_name_and_json(command, arguments.name);
  const auto set_retention = [&arguments](double days) { arguments.retention.emplace(std::llround(days * 24 * 3600)); };
  command.number_callback("--keep-days", set_retention, "From now on, keep replaced states this long (default: 7)")
      .in_range(0.0, 36'500.0)
      .type_name("DAYS");
}

namespace {

struct RestoreArguments {
  std::string name;
  RestoreOptions options;
};

int run_restore(const RestoreArguments& arguments, const GlobalArguments& global) {
  Engine engine(global.root, global.engine);
  ProgressBar progress("restoring");
  RestoreOptions options = arguments.options;
  options.control.progress = progress.callback();
  const RestoreReport report = engine.restore(arguments.name, options);
  progress.finish();
  print_report(report, global.json,
               fmt::format("restored {} to state {}, as state {}{}", report.contract, report.restored,
                           report.snapshot_id, report.rows ? ": " + rows_text(*report.rows) : ""));
  return 0;
}

}  // namespace

void add_restore_command(Command& program) {
  Command command = program.subcommand("restore", "Make an earlier state of a table the newest");
  RestoreArguments& arguments = command.runs(run_restore);
  add_contract_name_and_json(command, arguments.name);
  const auto set_snapshot = [&arguments](const std::string& text) {
    arguments.options.to = parse_decimal("--to", text);
  };
  command.text_callback("--to", set_snapshot, "From `history` (default: before the last change)").type_name("COMMIT");
  command.flag("--force", arguments.options.force, "Even if the rows do not fit the contract, or had stricter rules");
}

}  // namespace stipule::cli
