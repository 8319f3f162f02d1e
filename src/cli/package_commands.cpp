#include <algorithm>
#include <fstream>
#include <iostream>
#include <sstream>

#include "commands.hpp"
#include "output.hpp"

namespace stipule::cli {
namespace {

int validate(const Package& package, const Arguments& arguments, Progress& progress) {
  ValidateOptions options = arguments.validate;
  options.locate = !arguments.out.empty();
  options.control.progress = progress.callback();
  const ValidationReport report = package.validate(options);
  progress.finish();
  if (!arguments.out.empty()) report.save_html(arguments.out);
  std::cout << (arguments.json ? to_json(report) + "\n" : report.to_text());
  if (report.verdict() == ValidationVerdict::Invalid) return 1;
  if (report.rows.empty() && report.not_run() > 0) {
    std::cerr << "error: no table could be checked\n";
    return 2;
  }
  if (report.verdict() != ValidationVerdict::Unchecked || arguments.allow_unchecked) return 0;
  std::cerr << "error: a declared check could not run; say `--allow-unchecked` to pass on those that did\n";
  return 2;
}

int info(const Package& package, const Arguments& arguments, Progress& progress) {
  const PackageInfo about = package.info({.progress = progress.callback()});
  progress.finish();
  if (arguments.json) {
    say("{}", to_json(about));
    return 0;
  }
  say("{}: {} table{}", one_line(about.name), about.tables.size(), about.tables.size() == 1 ? "" : "s");
  for (const TableInfo& table : about.tables) {
    say("\n{}: {}", one_line(table.name),
        table.rows ? rows_text(*table.rows) : "cannot be read: " + one_line(table.cause));
    for (const Column& column : table.columns) say("  {:<24} {}", one_line(column.name), column.type);
  }
  return 0;
}

int infer(const Package& package, const Arguments& arguments, Progress& progress) {
  const Inferred inferred = package.infer({.update = arguments.update, .control = {.progress = progress.callback()}});
  progress.finish();
  const std::filesystem::path path = arguments.out.empty() ? inferred.path : std::filesystem::path(arguments.out);
  const bool saves = !path.empty() && path != "-";
  if (saves && arguments.out.empty() && !arguments.update && std::filesystem::exists(path)) {
    misuse(fmt::format("`{}` exists; say where the descriptor goes with `--out`, or give that file and `--update`",
                       path.string()));
  }
  if (saves) inferred.save(path);
  if (saves && !arguments.json) say("wrote {}", path.string());
  if (!saves || arguments.json) std::cout << inferred.descriptor;
  std::ranges::for_each(inferred.notes, note);
  return 0;
}

int query(const Package& package, const Arguments& arguments, Progress& progress) {
  const Format format = result_format(arguments);
  print_rows(package.query(arguments.subject, {.progress = progress.callback()}), format, arguments, progress);
  return 0;
}

int convert(const Package& package, const Arguments& arguments, Progress& progress) {
  ConvertOptions options = arguments.convert;
  options.control.progress = progress.callback();
  const ConvertReport report = package.convert(arguments.subject, options);
  progress.finish();
  if (arguments.json) {
    say("{}", to_json(report));
  } else {
    say("wrote {} as {}", report.dest, report.format);
    for (const auto& [table, rows] : report.rows) say("  {}: {}", one_line(table), rows_text(rows));
  }
  std::ranges::for_each(report.notes, note);
  return 0;
}

std::string shape_in(const std::string& given) {
  std::error_code is_no_path;
  if (!std::filesystem::is_regular_file(given, is_no_path)) return given;
  std::ostringstream text;
  text << std::ifstream(given).rdbuf();
  return text.str();
}

int scope(const Package& package, const Arguments& arguments, Progress& progress) {
  ScopeOptions options = arguments.scope;
  if (!arguments.kept_tables.empty()) options.tables = arguments.kept_tables;
  for (const auto& [table, names] : arguments.kept_columns) {
    std::istringstream list(names);
    for (std::string name; std::getline(list, name, ',');) options.columns[table].push_back(name);
  }
  const std::vector<double>& box = arguments.bbox;
  if (!box.empty()) options.area = {.bbox = {{box[0], box[1], box[2], box[3]}}};
  if (arguments.shape) options.area = {.shape = shape_in(*arguments.shape), .distance = arguments.buffer};
  Arguments writing = arguments;
  writing.convert.keep_layout = true;
  return convert(package.scope(options), writing, progress);
}

struct Command {
  int (*run)(const Package&, const Arguments&, Progress&);
  Operation operation;
};

}  // namespace

PackageOptions package_options(const Arguments& arguments) {
  PackageOptions options = arguments.package;
  options.csv = arguments.csv;
  options.engine = arguments.engine;
  options.note = note;
  options.fetcher.emplace(RemoteOptions{.fetch_urls = arguments.fetch_urls, .warn = note});
  if (!arguments.tables.empty()) options.tables = arguments.tables;
  return options;
}

int run_package_command(const Arguments& arguments) {
  static const std::map<std::string, Command> kCommands = {
      {"validate", {validate, Operation::Validate}}, {"info", {info, Operation::Count}},
      {"infer", {infer, Operation::Validate}},       {"query", {query, Operation::Count}},
      {"convert", {convert, Operation::Convert}},    {"scope", {scope, Operation::Scope}}};
  const Package package(arguments.source, package_options(arguments));
  const bool updates_in_place = arguments.update && std::filesystem::path(arguments.out).extension() == ".json";
  if (!arguments.out.empty() && !updates_in_place) package.refuse_own_file(arguments.out);
  const Command& command = kCommands.at(arguments.subcommand);
  if (!passes_cost_gate(package.estimated_seconds(command.operation), arguments)) return 1;
  Progress progress("reading");
  return command.run(package, arguments, progress);
}

}  // namespace stipule::cli
