// The commands on a folder of contracts, policies and tests: test and apply.
#include <algorithm>

#include <stipule/testing.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "shared_arguments.hpp"

namespace stipule::cli {
namespace {

struct TestArguments {
  std::vector<std::string> paths;
  std::string junit_file;
};

void print_test(const TestReport::Test& test) {
  print_line("{}", one_line(fmt::format("{} ({})", test.name, test.file)));
  for (const TestReport::Case& each : test.cases) {
    print_line("  {:<4} {}", each.failure.empty() ? "ok" : "FAIL", one_line(each.name));
    if (!each.failure.empty())
      print_line("       {}", one_line(fmt::format("{}:{}: {}", test.file, each.line, each.failure)));
    for (const std::string& line : each.difference) print_line("       {}", line);
  }
}

int run_test(const TestArguments& arguments, const GlobalArguments& global) {
  if (!arguments.junit_file.empty() && !arguments.junit_file.ends_with(".xml"))
    throw_usage_error("--junit needs a file that ends with .xml");
  const TestReport report =
      run_tests(Engine(global.root, global.engine), {arguments.paths.begin(), arguments.paths.end()});
  if (!arguments.junit_file.empty()) save_junit(report, arguments.junit_file);
  if (global.json) {
    print_line("{}", to_json(report));
  } else {
    std::ranges::for_each(report.tests, print_test);
    if (!report.unexercised.empty()) print_line("no case exercises:");
    for (const TestReport::Rule& rule : report.unexercised)
      print_line("  {}",
                 one_line(fmt::format("{}{}: {}", rule.kind == "policy" ? "policy " : "", rule.source, rule.id)));
    print_line("{} passed, {} failed", report.cases() - report.failures(), report.failures());
  }
  return report.failures() > 0 ? 1 : 0;
}

}  // namespace

void add_test_command(Command& program) {
  Command command = program.subcommand("test", "Run the YAML tests of a folder of contracts and policies");
  TestArguments& arguments = command.runs(run_test);
  command.list_option("PATH", arguments.paths, "Folders or files, with the tests and all that they test").required();
  command.option("--junit", arguments.junit_file, "Also write the results as JUnit XML").type_name("FILE");
  command.json_flag();
}

namespace {

struct ApplyArguments {
  std::string folder;
  ApplyOptions options;
};

void print_step(const ApplyReport::Step& step) {
  const std::string& before = step.version_before;
  const std::string& after = step.version_after;
  std::string versions = before.empty() ? "" : " v" + before;
  if (!after.empty() && after != before) versions += (before.empty() ? " v" : " to v") + after;
  print_line("{}", one_line(fmt::format("{} {} {}{}", step.action, step.kind, step.name, versions)));
  for (const ContractChange& change : step.changes) {
    print_line("  {}{}{}", one_line(change.subject + ": " + change.change), change.breaks ? " [breaks consumers]" : "",
               change.widens ? " [widens access]" : "");
  }
}

int run_apply(const ApplyArguments& arguments, const GlobalArguments& global) {
  const ApplyReport report = Engine(global.root, global.engine).apply(arguments.folder, arguments.options);
  print_warnings(report.warnings);
  if (!global.json) std::ranges::for_each(report.steps, print_step);
  const std::string changes = count_text(std::ssize(report.steps), "change");
  print_report(report, global.json,
               report.steps.empty() ? "the workspace matches the folder"
               : report.applied     ? "applied " + changes
                                    : fmt::format("would apply {}{}", changes, report.widens ? ", with --yes" : ""));
  if (report.applied || arguments.options.dry_run) return 0;
  std::cerr << "refused: this plan widens access, so nothing was applied; say --yes to apply it\n";
  return 1;
}

}  // namespace

void add_apply_command(Command& program) {
  Command command = program.subcommand("apply", "Make the workspace match a folder of contracts and policies");
  ApplyArguments& arguments = command.runs(run_apply);
  command.option("DIR", arguments.folder, "The folder").required();
  command.flag("--dry-run", arguments.options.dry_run, "Only print the plan");
  command.flag("--yes", arguments.options.allow_widening, "Apply it even if it widens access");
  command.flag("--prune", arguments.options.prune,
               "Remove the contracts and policies that the folder lacks; their data stays");
  command.json_flag();
}

}  // namespace stipule::cli
