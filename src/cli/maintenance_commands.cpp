// The commands that correct, tidy and retire tables.
#include <algorithm>

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include "commands.hpp"
#include "output.hpp"

namespace stipule::cli {
namespace {

std::string files_text(std::int64_t count) { return fmt::format("{} file{}", count, count == 1 ? "" : "s"); }

template <class Report>
int report(const Arguments& arguments, const Report& outcome, const std::string& text) {
  say("{}", arguments.json ? to_json(outcome) : text);
  if constexpr (requires { outcome.notes; }) std::ranges::for_each(outcome.notes, note);
  return 0;
}

}  // namespace

int delete_rows(Engine& engine, const Arguments& arguments) {
  Progress progress("deleting");
  const DeleteReport done = engine.delete_rows(
      arguments.subject, arguments.where, {.dry_run = arguments.dry_run, .control = {.progress = progress.callback()}});
  progress.finish();
  const bool is_in_history = !done.dry_run && done.rows_deleted > 0;
  return report(arguments, done,
                fmt::format("{} {} from {} ({}){}", done.dry_run ? "would delete" : "deleted",
                            rows_text(done.rows_deleted), done.contract, files_text(done.files_rewritten),
                            is_in_history ? "\n  they stay in its history until `stipule vacuum` erases them" : ""));
}

int compact(Engine& engine, const Arguments& arguments) {
  Progress progress("compacting");
  const CompactReport done = engine.compact(arguments.subject, {.progress = progress.callback()});
  progress.finish();
  if (done.files_rewritten == 0) return report(arguments, done, fmt::format("{} is already in shape", done.contract));
  const std::string order =
      done.clustered_by.empty() ? "" : one_line(fmt::format(", clustered by {}", fmt::join(done.clustered_by, ", ")));
  return report(arguments, done,
                fmt::format("compacted {}: {} from {} into {}{}", done.contract, rows_text(done.rows_rewritten),
                            files_text(done.files_rewritten), done.files_written, order));
}

int vacuum(Engine& engine, const Arguments& arguments) {
  const VacuumReport done = engine.vacuum(arguments.subject, arguments.vacuum);
  return report(arguments, done,
                fmt::format("vacuumed {}: removed {} ({} bytes)", done.contract, files_text(done.files_removed),
                            done.bytes_removed));
}

int history(Engine& engine, const Arguments& arguments) {
  if (arguments.keep_history) engine.keep_history(arguments.subject, *arguments.keep_history);
  const std::vector<TableSnapshot> snapshots = engine.history(arguments.subject);
  if (arguments.json) return report(arguments, snapshots, "");
  std::size_t width = 0;
  for (const TableSnapshot& each : snapshots) width = std::max(width, std::to_string(each.snapshot_id).size());
  for (const TableSnapshot& each : snapshots) {
    say("{:>{}}  {:%Y-%m-%d %H:%M:%S}  {:<9}  {}{}", each.snapshot_id, width,
        std::chrono::floor<std::chrono::seconds>(each.committed_at), one_line(each.operation),
        each.rows ? rows_text(*each.rows) : "", each.is_current ? "  (current)" : "");
  }
  if (snapshots.empty()) note("the table has no data yet");
  return 0;
}

int restore(Engine& engine, const Arguments& arguments) {
  Progress progress("restoring");
  RestoreOptions options = arguments.restore;
  options.control.progress = progress.callback();
  const RestoreReport done = engine.restore(arguments.subject, options);
  progress.finish();
  return report(arguments, done,
                fmt::format("restored {} to state {}, as state {}{}", done.contract, done.restored, done.snapshot_id,
                            done.rows ? ": " + rows_text(*done.rows) : ""));
}

int unregister(Engine& engine, const Arguments& arguments) {
  const Unregistration done = engine.unregister(arguments.subject, arguments.version);
  report(arguments, done,
         fmt::format("unregistered {} (v{}); its data is kept", done.contract, fmt::join(done.versions, ", v")));
  if (done.served && !arguments.json) say("v{} is now served", done.served->contract.version);
  if (done.served) print_registration(*done.served);
  if (!done.children.empty())
    note(fmt::format("its children still serve that data: {}", fmt::join(done.children, ", ")));
  return 0;
}

// The text form is the document under some comments, so that it can be saved and edited.
int show(Engine& engine, const Arguments& arguments) {
  const Definition found = engine.show(arguments.subject, arguments.version);
  if (arguments.json) return report(arguments, found, "");
  const ContractInfo& info = found.contract;
  say("# {} v{} ({})", info.name, info.version, info.compilation_hash.substr(0, 16));
  say("# versions: {}", fmt::join(found.versions, ", "));
  for (const Definition::Ancestor& ancestor : found.ancestors) say("# inherits the rules of {}", ancestor.contract);
  for (const Column& column : found.row_schema) say("# column {}", one_line(column.name + ": " + column.type));
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string_view document = found.document;
  if (document.starts_with(kByteOrderMark)) document.remove_prefix(kByteOrderMark.size());
  std::cout << document << (document.ends_with('\n') ? "" : "\n");
  return 0;
}

}  // namespace stipule::cli
