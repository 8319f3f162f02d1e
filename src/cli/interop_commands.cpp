// The commands `import`, `export` and `diff`.
#include <algorithm>

#include <fmt/ranges.h>

#include "commands.hpp"
#include "output.hpp"

namespace stipule::cli {
namespace {

void print_table(const ImportedTable& table) {
  const std::string state = table.write        ? ", loaded " + rows_text(table.write->rows_written)
                            : table.registered ? ", registered"
                                               : "";
  say("{}", one_line(fmt::format("{}: {}{}", table.contract, table.file.string(), state)));
  if (table.write) {
    for (const auto& [rule, count] : table.write->violations)
      say("  {}: broken by {}", one_line(rule), rows_text(count));
  }
  const std::string unread =
      table.left_behind.empty() ? " that cannot be read" : " that cannot be read, or that a check left behind rejects,";
  for (const std::filesystem::path& path : table.excluded) {
    const bool is_typed = path.extension() == ".parquet";
    say("  set aside {}{} in {}", rows_text(is_typed ? table.write->rows_excluded : table.rows_unread),
        is_typed ? "" : unread, one_line(path.string()));
  }
  for (const std::string& each : table.left_behind) say("  left behind: {}", one_line(each));
}

Revision revision_of(const std::string& given, const std::vector<std::string>& own_parents,
                     const Arguments& arguments) {
  Revision revision{.registered = given};
  std::error_code absent;
  // A pipe is a file too, as in `<(git show main:orders.yaml)`; a folder may be a binding of the same name.
  if (std::filesystem::exists(given, absent) && !std::filesystem::is_directory(given, absent))
    revision.document = Document::from_file(given);
  std::ranges::transform(own_parents, std::back_inserter(revision.parents), Document::from_file);
  std::ranges::transform(arguments.parents, std::back_inserter(revision.parents), Document::from_file);
  return revision;
}

void print_changes(const ContractDiff& diff, std::string_view heading, bool (*belongs)(const ContractChange&)) {
  if (std::ranges::any_of(diff.changes, belongs)) say("\n{}:", heading);
  for (const ContractChange& each : diff.changes) {
    if (belongs(each)) say("  {}: {}", each.subject, each.change);
  }
}

std::string cells_text(const CellCounts& cells) {
  return fmt::format("{} gained, {} lost{}", cells.gained, cells.lost,
                     cells.changed > 0 ? fmt::format(", {} masked in another way", cells.changed) : "");
}

void print_caller(const std::string& file, const CallerDiff& diff) {
  say("\n{}:", one_line(fmt::format("{} ({}/{})", file, diff.caller.tenant, diff.caller.id)));
  if (!diff.before.refusal.empty()) say("  was refused: {}", diff.before.refusal);
  if (!diff.after.refusal.empty()) say("  is now refused: {}", diff.after.refusal);
  say("  rows: {} gained, {} lost ({} before, {} now)", diff.rows_gained, diff.rows_lost, diff.before.rows,
      diff.after.rows);
  say("  cells: {}", cells_text(diff.cells));
  for (const CellCounts& column : diff.columns) say("    {}: {}", one_line(column.column), cells_text(column));
  if (diff.before.shapes != diff.after.shapes)
    say("  shapes: [{}] before, [{}] now", fmt::join(diff.before.shapes, ", "), fmt::join(diff.after.shapes, ", "));
}

}  // namespace

int import_source(Engine& engine, const Arguments& arguments) {
  Progress progress("importing");
  ImportOptions options = arguments.import;
  options.package = package_options(arguments);
  options.control.progress = progress.callback();
  const ImportReport report = import_contracts(engine, arguments.source, options);
  progress.finish();
  if (arguments.json) {
    say("{}", to_json(report));
  } else {
    std::ranges::for_each(report.tables, print_table);
    for (const std::string& each : report.left_behind) say("left behind: {}", one_line(each));
  }
  std::ranges::for_each(report.notes, note);
  const auto is_invalid = [](const ImportedTable& table) { return table.write && !table.write->verdict.valid; };
  return std::ranges::any_of(report.tables, is_invalid) ? 1 : 0;
}

int export_view(Engine& engine, const Arguments& arguments) {
  Progress progress("exporting");
  ExportOptions options{arguments.convert.format, arguments.convert.overwrite, arguments.columns, arguments.query};
  options.query.control.progress = progress.callback();
  if (arguments.sign) options.query.signer = engine.signer();
  const ExportReport report =
      export_package(engine, arguments.source, caller_of(arguments.caller), arguments.subject, options);
  progress.finish();
  say("{}", arguments.json ? to_json(report)
                           : one_line(fmt::format("wrote {} of {} to {} as {}", rows_text(report.rows), report.contract,
                                                  report.dest, report.format)));
  std::ranges::for_each(report.contracts, print_notes);
  std::ranges::for_each(report.notes, note);
  return 0;
}

int diff(Engine& engine, const Arguments& arguments) {
  DiffOptions options;
  if (!arguments.input.empty()) options.data = input_of(arguments);
  std::ranges::transform(arguments.caller_files, std::back_inserter(options.callers), Caller::from_file);
  const Revision before = revision_of(arguments.source, arguments.old_parents, arguments);
  const Revision after = revision_of(arguments.subject, arguments.new_parents, arguments);
  const ContractDiff found = diff_contracts(engine, before, after, options);
  const int code = (found.breaks() ? 1 : 0) + (found.widens() ? 3 : 0);
  if (arguments.json) {
    say("{}", to_json(found));
    return code;
  }
  say("{} to {}: {}", found.before, found.after,
      found.changes.empty() ? "no change"
                            : fmt::format("{} change{}", found.changes.size(), found.changes.size() == 1 ? "" : "s"));
  print_changes(found, "breaks consumers", [](const ContractChange& each) { return each.breaks; });
  print_changes(found, "may widen access or weaken privacy", [](const ContractChange& each) { return each.widens; });
  print_changes(found, "neither", [](const ContractChange& each) { return !each.breaks && !each.widens; });
  for (std::size_t i = 0; i < found.callers.size(); ++i) print_caller(arguments.caller_files[i], found.callers[i]);
  return code;
}

}  // namespace stipule::cli
