#include "engine/policy/budgets.hpp"

#include <cmath>

#include "base/strings.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/core.hpp"
#include "engine/policy/budget_ledger.hpp"

namespace stipule {
namespace engine {
namespace {

constexpr double kDefaultLimit = 10;
constexpr double kRounding = 1e-12;

// The key differs from that of every other caller, and is always UTF-8.
std::string ledger_key_of(const Caller& caller) {
  const auto escaped = [](const std::string& name) {
    const bool is_plain = base::is_utf8(name) && std::ranges::none_of(name, base::is_control) &&
                          name.find_first_of("/%") == std::string::npos;
    return is_plain ? name : base::percent_encode(name);
  };
  return escaped(caller.tenant) + "/" + escaped(caller.id) + (caller.issuer.empty() ? "" : "/" + caller.issuer);
}

double limit_of(const BudgetLedger& ledger, const std::string& budget) {
  return ledger.limits().contains(budget) ? ledger.limits().at(budget) : kDefaultLimit;
}

EpsilonByBudget spend(BudgetLedger& ledger, const Caller& caller, const EpsilonByBudget& charges) {
  const std::string holder = ledger_key_of(caller);
  EpsilonByBudget remaining;
  for (const auto& [budget, epsilon] : charges) {
    const double before = ledger.spent(budget, holder);
    // A charge too small to change the total would be free.
    const double total = std::max(before + epsilon, std::nextafter(before, HUGE_VAL));
    if (total > limit_of(ledger, budget) + kRounding)
      fail_for_caller(ErrorCode::BudgetExhausted, "privacy budget `{}` is exhausted for this caller", budget);
    ledger.set_spent(budget, holder, total);
    remaining[budget] = std::max(limit_of(ledger, budget) - total, 0.0);
  }
  return remaining;
}

Budget describe_budget(const BudgetLedger& ledger, const BudgetLedger::Spending& spending, const std::string& name) {
  Budget budget{name, limit_of(ledger, name)};
  for (auto each = spending.lower_bound({name, ""}); each != spending.end() && each->first.first == name; ++each)
    budget.callers.push_back({each->first.second, each->second});
  return budget;
}

Budget change_ledger(const Workspace& workspace, const std::string& name, base::Json details, std::string_view outcome,
                     const std::function<void(BudgetLedger&)>& edit) {
  if (const std::string fault = contract::budget_name_error(name); !fault.empty()) fail_request("{}", fault);
  const base::File lock = BudgetLedger::lock(workspace.state_folder());
  BudgetLedger ledger(workspace.state_folder());
  edit(ledger);
  Budget changed = describe_budget(ledger, ledger.all_spending(), name);
  details["budget"] = name;
  std::ignore =
      AuditEntry(workspace.state_folder(), "budget", std::move(details)).run_audited(outcome, [&] { ledger.save(); });
  return changed;
}

}  // namespace

EpsilonByBudget charge(const Workspace& workspace, const Caller& caller, const EpsilonByBudget& charges) {
  if (charges.empty()) return {};
  const base::File lock = BudgetLedger::lock(workspace.state_folder());
  BudgetLedger ledger(workspace.state_folder());
  EpsilonByBudget remaining = spend(ledger, caller, charges);
  ledger.save();
  return remaining;
}

void check_affordable(const Workspace& workspace, const Caller& caller, const EpsilonByBudget& charges) {
  if (charges.empty()) return;
  BudgetLedger ledger(workspace.state_folder());
  spend(ledger, caller, charges);
}

}  // namespace engine

Budget Engine::set_budget(const std::string& name, double limit) {
  if (!std::isfinite(limit) || limit < 0) fail_request("a budget's limit must be a finite number, and not negative");
  return engine::change_ledger(state_->workspace(), name, {{"limit", limit}}, "limited",
                               [&](engine::BudgetLedger& ledger) { ledger.set_limit(name, limit); });
}

Budget Engine::reset_budget(const std::string& name, const std::optional<Caller>& caller) {
  const std::vector<Budget> known = budgets();
  if (base::find_by(known, &Budget::name, name) == nullptr) {
    fail_request("there is no budget named `{}`{}", base::excerpt(name),
                 base::suggestion_clause(name, base::pluck(known, &Budget::name)));
  }
  const base::Json details = {{"caller", caller ? base::Json(engine::ledger_key_of(*caller)) : base::Json()}};
  return engine::change_ledger(state_->workspace(), name, details, "reset", [&](engine::BudgetLedger& ledger) {
    for (const auto& [key, total] : ledger.all_spending()) {
      if (key.first == name && (!caller || key.second == engine::ledger_key_of(*caller)))
        ledger.forget(name, key.second);
    }
  });
}

std::vector<Budget> Engine::budgets() const {
  engine::BudgetLedger ledger(state_->workspace().state_folder());
  const engine::BudgetLedger::Spending spending = ledger.all_spending();
  std::set<std::string> names;
  for (const auto& [name, limit] : ledger.limits()) names.insert(name);
  for (const auto& [key, total] : spending) names.insert(key.first);
  for (const engine::ContractPtr& contract : engine::loadable_contracts(state_->workspace())) {
    for (const contract::Shape& shape : contract->shapes) {
      if (const auto* noise = std::get_if<contract::NoiseShape>(&shape.kind)) names.insert(noise->budget);
    }
  }
  std::vector<Budget> all;
  all.reserve(names.size());
  for (const std::string& name : names) all.push_back(engine::describe_budget(ledger, spending, name));
  return all;
}

}  // namespace stipule
