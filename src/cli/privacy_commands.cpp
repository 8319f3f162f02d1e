// The command for differential privacy: budget, which sets, lists and resets privacy budgets.
#include <algorithm>

#include <fmt/chrono.h>
#include <stipule/engine.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "shared_arguments.hpp"

namespace stipule::cli {
namespace {

struct BudgetArguments {
  std::string name_or_verb;  // A budget's name, or `list`, `left` or `reset`.
  std::string budget_to_reset;
  BudgetTerms terms;
  CallerArguments caller;
  std::string issuer;
};

std::string budget_text(const Budget& budget) {
  return fmt::format("budget {}: {} epsilon{} per {}{}", budget.name, budget.limit,
                     budget.delta_limit ? fmt::format(" and {} delta", *budget.delta_limit) : "", budget.per,
                     budget.renews == "never" ? "" : ", each " + budget.renews);
}

void list_budgets(const Engine& engine, bool as_json) {
  const std::vector<Budget> budgets = engine.budgets();
  if (as_json) return print_line("{}", to_json(budgets));
  for (const Budget& budget : budgets) {
    print_line("{}", budget_text(budget));
    for (const Budget::Spending& each : budget.callers) {
      print_line(
          "  {:<32} spent {:g}, {:g} left{}", each.caller, each.spent, each.remaining,
          budget.delta_limit ? fmt::format("; of delta, {:g}, {:g} left", each.delta_spent, each.delta_remaining) : "");
    }
  }
}

Caller caller_of(const BudgetArguments& arguments) {
  Caller caller = load_caller(arguments.caller);
  if (!arguments.issuer.empty()) caller.issuer = arguments.issuer;
  return caller;
}

void print_budgets_left(const Engine& engine, const BudgetArguments& arguments, bool as_json) {
  const std::vector<BudgetBalance> balances = engine.budgets_left(caller_of(arguments));
  if (as_json) return print_line("{}", to_json(balances));
  if (balances.empty()) print_note("no contract that this caller may query spends a budget");
  for (const BudgetBalance& each : balances) {
    print_line("budget {}: this {} has {} left{}", each.name, each.per, loss_text(each.remaining, each.delta_remaining),
               each.renews_at
                   ? fmt::format(" until {:%FT%TZ}", std::chrono::floor<std::chrono::seconds>(*each.renews_at))
                   : "");
  }
}

void reset_budget(Engine& engine, const BudgetArguments& arguments, bool as_json) {
  const CallerArguments& named = arguments.caller;
  const bool is_one_caller = named.id || named.file;
  if ((named.id && !named.tenant && !named.file) || (!is_one_caller && !arguments.issuer.empty()))
    throw_usage_error("one caller is named by both --tenant and --id");
  const std::string& name = arguments.budget_to_reset;
  const auto report = [&](const Budget& budget, const std::string& whom) {
    print_report(budget, as_json, fmt::format("budget {}: reset for {}", budget.name, one_line(whom)));
  };
  if (is_one_caller) {
    const Caller caller = caller_of(arguments);
    const Budget budget = engine.reset_budget(name, caller);
    if (std::ranges::count(budget.callers, caller.tenant, &Budget::Spending::caller) > 0)
      print_note("what their tenant spent while it shared this budget still counts; to reset that, leave out --id");
    report(budget, caller.tenant + "/" + caller.id + (caller.issuer.empty() ? "" : "/" + caller.issuer));
  } else if (named.tenant) {
    report(engine.reset_tenant_budget(name, *named.tenant), "every caller of " + *named.tenant);
  } else if (named == CallerArguments()) {
    report(engine.reset_budget(name), "every caller");
  } else {
    throw_usage_error("a budget is reset for every caller, for a --tenant, or for a --tenant and an --id");
  }
}

// The verbs are not subcommands, because a budget may itself have any of their names. Its terms tell them apart.
int run_budget(const BudgetArguments& arguments, const GlobalArguments& global) {
  Engine engine(global.root, global.engine);
  const BudgetTerms& terms = arguments.terms;
  const bool has_terms = terms.limit || terms.delta_limit || terms.per || terms.renews;
  const bool has_caller = arguments.caller != CallerArguments() || !arguments.issuer.empty();
  const bool has_second_name = !arguments.budget_to_reset.empty();
  const std::string verb = has_terms ? "" : arguments.name_or_verb;
  if (has_terms && !has_caller && !has_second_name) {
    const Budget budget = engine.set_budget(arguments.name_or_verb, terms);
    print_report(budget, global.json, budget_text(budget));
  } else if (verb == "list" && !has_caller && !has_second_name) {
    list_budgets(engine, global.json);
  } else if (verb == "left" && !has_second_name) {
    print_budgets_left(engine, arguments, global.json);
  } else if (verb == "reset" && has_second_name) {
    reset_budget(engine, arguments, global.json);
  } else {
    throw_usage_error("say `budget NAME --limit EPSILON`, `budget list`, `budget left` or `budget reset NAME`");
  }
  return 0;
}

}  // namespace

void add_budget_command(Command& program) {
  Command command = program.subcommand(
      "budget", "Set a privacy budget's terms; or `budget list`, `budget left` or `budget reset NAME`");
  BudgetArguments& arguments = command.runs(run_budget);
  command.option("NAME", arguments.name_or_verb, "The budget; or `list`, `left` or `reset`").required();
  command.option("BUDGET", arguments.budget_to_reset, "After `reset`: the budget whose spending is forgotten");
  command.option("--limit", arguments.terms.limit, "The epsilon that each caller or tenant may spend")
      .type_name("EPSILON");
  command.option("--delta", arguments.terms.delta_limit, "The delta that each may spend").type_name("DELTA");
  command.option("--per", arguments.terms.per, "Who has the limit: each caller, or each tenant")
      .type_name("caller|tenant");
  command.option("--renew", arguments.terms.renews, "When spending is forgotten, in UTC")
      .type_name("day|week|month|never");
  add_caller_options(command, arguments.caller);
  command.option("--issuer", arguments.issuer, "With --id: the OIDC issuer that gave it").type_name("URL");
  command.json_flag();
}

}  // namespace stipule::cli
