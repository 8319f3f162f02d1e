// The commands for budgets, functions and signatures, and for trying a contract.
#include <algorithm>

#include <fmt/ranges.h>

#include "commands.hpp"
#include "output.hpp"

namespace stipule::cli {
namespace {

void print_budget(const Budget& budget) { say("budget {}: {} epsilon per caller", budget.name, budget.limit); }

int list_budgets(const Engine& engine, const Arguments& arguments) {
  const std::vector<Budget> budgets = engine.budgets();
  if (arguments.json) say("{}", to_json(budgets));
  for (const Budget& each : arguments.json ? std::vector<Budget>() : budgets) {
    print_budget(each);
    for (const auto& [caller, spent] : each.callers)
      say("  {:<32} spent {:g}, {:g} left", caller, spent, std::max(each.limit - spent, 0.0));
  }
  return 0;
}

int reset_budget(Engine& engine, const Arguments& arguments) {
  const CallerArguments& given = arguments.caller;
  if (given.tenant.has_value() != given.id.has_value()) misuse("one caller is named by both --tenant and --id");
  const auto caller = given.id ? std::optional(Caller{.id = *given.id, .tenant = *given.tenant}) : std::nullopt;
  const Budget budget = engine.reset_budget(arguments.budget_to_reset, caller);
  const std::string whom = caller ? one_line(caller->tenant + "/" + caller->id) : "every caller";
  say("{}", arguments.json ? to_json(budget) : fmt::format("budget {}: reset for {}", budget.name, whom));
  return 0;
}

void print_outcome(const std::string& file, const Trial::Outcome& outcome) {
  const std::string who = one_line(fmt::format("{} ({}/{})", file, outcome.caller.tenant, outcome.caller.id));
  if (!outcome.refusal.empty()) return say("\n{}: refused: {}", who, outcome.refusal);
  say("\n{}: {}", who, rows_text(outcome.rows));
  std::vector<std::string> columns;
  columns.reserve(outcome.columns.size());
  for (const auto& [column, treatment] : outcome.columns)
    columns.push_back(one_line(column.name) + (treatment.empty() ? "" : " (" + treatment + ")"));
  say("  columns: {}", fmt::join(columns, ", "));
  if (!outcome.shapes.empty()) say("  shapes: {}", fmt::join(outcome.shapes, ", "));
  if (!outcome.annotations.empty()) say("  guarantees not met: {}", fmt::join(outcome.annotations, ", "));
  std::cout << outcome.preview;
}

}  // namespace

// A budget may itself be named `list` or `reset`, so --limit decides.
int budget(Engine& engine, const Arguments& arguments) {
  const bool names_caller = arguments.caller.tenant || arguments.caller.id;
  const bool has_one_word = arguments.budget_to_reset.empty() && !names_caller;
  if (!arguments.limit && has_one_word && arguments.subject == "list") return list_budgets(engine, arguments);
  if (!arguments.limit && !arguments.budget_to_reset.empty() && arguments.subject == "reset")
    return reset_budget(engine, arguments);
  if (!arguments.limit || !has_one_word)
    misuse("say `budget NAME --limit EPSILON`, `budget list` or `budget reset NAME`");
  const Budget set = engine.set_budget(arguments.subject, *arguments.limit);
  arguments.json ? say("{}", to_json(set)) : print_budget(set);
  return 0;
}

int function(Engine& engine, const Arguments& arguments) {
  if (arguments.subcommand == "register") {
    const FunctionInfo added =
        engine.register_function_file(arguments.subject, Document::from_file(arguments.manifest), arguments.owner);
    say("{}", arguments.json ? to_json(added)
                             : fmt::format("registered {} v{} for {} ({})", added.name, added.version, added.owner,
                                           added.hash.substr(0, 16)));
    return 0;
  }
  const std::vector<FunctionInfo> all = engine.functions();
  if (arguments.json) say("{}", to_json(all));
  for (const FunctionInfo& each : arguments.json ? std::vector<FunctionInfo>() : all)
    say("{:<24} v{:<4} {}  owner {}  {}", each.name, each.version, one_line(each.signature), each.owner,
        each.hash.substr(0, 16));
  return 0;
}

int key(Engine& engine, const Arguments& /*arguments*/) {
  std::cout << engine.public_key();
  return 0;
}

int verify(const Arguments& arguments) {
  const SignatureCheck check =
      verify_result(arguments.subject, arguments.signature, arguments.key, arguments.signed_sql);
  if (arguments.json) {
    say("{}", to_json(check));
  } else if (check.valid) {
    say("verified: {} is the result that this key signed", one_line(arguments.subject));
  } else {
    say("NOT VERIFIED: {}", check.fault);
  }
  return check.valid ? 0 : 1;
}

int check(Engine& engine, const Arguments& arguments) {
  std::vector<Caller> callers;
  std::ranges::transform(arguments.caller_files, std::back_inserter(callers), Caller::from_file);
  TrialOptions options{.preview_rows = arguments.preview_rows,
                       .preview_format = arguments.json ? Format::Json : Format::Table};
  std::ranges::transform(arguments.parents, std::back_inserter(options.parents), Document::from_file);
  const Trial trial =
      engine.try_contract(Document::from_file(arguments.subject), input_of(arguments), callers, options);
  const Verdict& verdict = trial.verdict;
  const bool is_clean = trial.contract.warnings.empty() && trial.violations.empty() && verdict.row_count > 0;
  const int code = verdict.valid && (is_clean || !arguments.strict) ? 0 : 1;
  if (arguments.json) {
    say("{}", to_json(trial));
    return code;
  }
  for (const Diagnostic& warning : trial.contract.warnings) say("{}", warning.to_text());
  say("{} v{}: {}, {}", verdict.contract, trial.contract.version, rows_text(verdict.row_count),
      verdict.valid ? "valid" : fmt::format("NOT VALID ({})", fmt::join(verdict.breached, ", ")));
  for (const auto& [rule, count] : verdict.failures) {
    if (count > 0) say("  {}: {} fail{}", rule, rows_text(count), count == 1 ? "s" : "");
  }
  for (const auto& [rule, holds] : verdict.guarantees) {
    if (!holds) say("  {}: does not hold", rule);
  }
  for (std::size_t i = 0; i < callers.size(); ++i) print_outcome(arguments.caller_files[i], trial.callers[i]);
  if (verdict.row_count == 0) note("the data has no rows, so no row rule was tried");
  if (!trial.violations.empty()) note("a write of this data would be refused, unless it is given --on-violation");
  return code;
}

}  // namespace stipule::cli
