#include "engine/policy/budgets.hpp"

#include <cmath>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/core.hpp"
#include "engine/policy/budget_account.hpp"
#include "engine/policy/description.hpp"

namespace stipule {
namespace engine {
namespace {

// `is_saved` says that the ledger will be. Each step is then saved before the next, so that a crash can refund nothing.
void change_terms(BudgetLedger& ledger, const std::string& name, const BudgetTerms& change, bool is_saved) {
  BudgetTerms terms = ledger.terms().contains(name) ? ledger.terms().at(name) : BudgetTerms();
  BudgetAccount account(ledger, name, true, base::now());
  if (change.renews && change.renews != terms.renews) account.date_spending_now();
  const std::vector<std::string> callers =
      change.per == "tenant" ? account.add_callers_to_tenants() : std::vector<std::string>();
  if (is_saved && (change.renews || change.per)) ledger.save();
  for (const std::string& caller : callers) ledger.forget(name, caller);
  if (change.limit) terms.limit = change.limit;
  if (change.delta_limit) terms.delta_limit = change.delta_limit;
  if (change.per) terms.per = change.per;
  if (change.renews) terms.renews = change.renews;
  ledger.set_terms(name, terms);
}

// Once `private` draws on a budget, the tenant holds it for `noise` too. Otherwise new ids could pass its limit.
void share_unless_set(BudgetLedger& ledger, const std::string& name, bool is_saved) {
  if (!ledger.terms().contains(name) || !ledger.terms().at(name).per)
    change_terms(ledger, name, {.per = "tenant"}, is_saved);
}

LossByBudget spend(BudgetLedger& ledger, const Caller& caller, const LossByBudget& charges, bool is_saved) {
  for (const auto& [budget, loss] : charges) {
    if (!loss.is_per_tenant) continue;
    share_unless_set(ledger, budget, is_saved);
    // This holds even if the charge is then refused.
    if (is_saved) ledger.save();
  }
  LossByBudget remaining;
  for (const auto& [budget, loss] : charges) {
    BudgetAccount account(ledger, budget, loss.is_per_tenant, base::now());
    account.spend(caller, loss.epsilon, loss.delta);
    const BudgetBalance balance = account.balance_of(holder_name(caller));
    remaining[budget] = {balance.remaining, balance.delta_remaining};
  }
  return remaining;
}

// The budgets that contracts name, and whether a `private` shape does.
std::map<std::string, bool> budgets_in_contracts(const Workspace& workspace) {
  std::map<std::string, bool> named;
  for (const ContractPtr& contract : loadable_contracts(workspace)) {
    for (const contract::Shape& shape : contract->shapes) {
      if (const auto* noise = std::get_if<contract::NoiseShape>(&shape.kind)) named.emplace(noise->budget, false);
      if (const auto* privacy = std::get_if<contract::PrivateShape>(&shape.kind)) named[privacy->budget] = true;
    }
  }
  return named;
}

Budget change_ledger(const Workspace& workspace, const std::string& name, base::Json details, std::string_view outcome,
                     const std::function<void(BudgetLedger&)>& edit) {
  if (const std::string fault = contract::budget_name_error(name); !fault.empty()) fail_request("{}", fault);
  const bool is_private = budgets_in_contracts(workspace)[name];
  const base::File lock = BudgetLedger::lock(workspace.state_folder());
  BudgetLedger ledger(workspace.state_folder());
  // A damaged file must stop the change before it is audited.
  std::ignore = ledger.all_spending();
  details["budget"] = name;
  std::ignore = AuditEntry(workspace.state_folder(), "budget", std::move(details)).run_audited(outcome, [&] {
    edit(ledger);
    ledger.save();
  });
  return BudgetAccount(ledger, name, is_private, base::now()).describe(ledger.all_spending());
}

// Checks the terms, and gives them as the audit log has them.
base::Json checked_terms(const BudgetTerms& terms) {
  base::Json details = base::Json::object();
  const auto add_limit = [&](const char* key, const std::optional<double>& limit) {
    if (!limit) return;
    if (!std::isfinite(*limit) || *limit < 0)
      fail_request("a budget's limit must be a finite number, and not negative");
    details[key] = *limit;
  };
  add_limit("limit", terms.limit);
  add_limit("delta_limit", terms.delta_limit);
  if (terms.per) {
    if (!base::is_any_of(*terms.per, "caller", "tenant")) fail_request("a budget is per `caller` or per `tenant`");
    details["per"] = *terms.per;
  }
  if (terms.renews) {
    if (!base::is_any_of(*terms.renews, "never", "day", "week", "month"))
      fail_request("a budget renews each `day`, `week` or `month`, or `never`");
    details["renews"] = *terms.renews;
  }
  if (details.empty()) fail_request("no term of the budget was given");
  return details;
}

Budget require_budget(const std::vector<Budget>& known, const std::string& name) {
  if (const Budget* budget = base::find_by(known, &Budget::name, name)) return *budget;
  fail_request("there is no budget named `{}`{}", base::excerpt(name),
               base::suggestion_clause(name, base::pluck(known, &Budget::name)));
}

Budget forget_spending(const Workspace& workspace, const std::string& name, const base::Json& whose,
                       const std::function<bool(const std::string& holder)>& is_forgotten) {
  return change_ledger(workspace, name, {{"caller", whose}}, "reset", [&](BudgetLedger& ledger) {
    for (const auto& [key, total] : ledger.all_spending()) {
      if (key.first == name && is_forgotten(key.second)) ledger.forget(name, key.second);
    }
  });
}

}  // namespace

LossByBudget charge(const Workspace& workspace, const Caller& caller, const LossByBudget& charges) {
  if (charges.empty()) return {};
  const base::File lock = BudgetLedger::lock(workspace.state_folder());
  BudgetLedger ledger(workspace.state_folder());
  LossByBudget remaining = spend(ledger, caller, charges, true);
  ledger.save();
  return remaining;
}

LossByBudget check_affordable(const Workspace& workspace, const Caller& caller, const LossByBudget& charges) {
  if (charges.empty()) return {};
  BudgetLedger ledger(workspace.state_folder());
  return spend(ledger, caller, charges, false);
}

std::vector<BudgetBalance> budgets_left(const Workspace& workspace, const Caller& caller,
                                        const std::vector<Description>& contracts) {
  std::map<std::string, bool> is_private;
  for (const Description& contract : contracts) {
    for (const Description::Shape& shape : contract.shapes) {
      if (!shape.budget.empty()) is_private[shape.budget] |= shape.kind == "private";
    }
  }
  BudgetLedger ledger(workspace.state_folder());
  std::vector<BudgetBalance> balances;
  balances.reserve(is_private.size());
  for (const auto& [name, is_per_tenant] : is_private) {
    if (is_per_tenant) share_unless_set(ledger, name, false);
    balances.push_back(BudgetAccount(ledger, name, is_per_tenant, base::now()).balance_of(holder_name(caller)));
  }
  return balances;
}

void lift_budget_limits(Engine& sandbox) {
  constexpr double kUnlimited = std::numeric_limits<double>::max();
  for (const Budget& budget : sandbox.budgets())
    sandbox.set_budget(budget.name, {.limit = kUnlimited, .delta_limit = kUnlimited});
}

}  // namespace engine

Budget Engine::set_budget(const std::string& name, const BudgetTerms& terms) {
  return engine::change_ledger(state_->workspace(), name, engine::checked_terms(terms), "limited",
                               [&](engine::BudgetLedger& ledger) { engine::change_terms(ledger, name, terms, true); });
}

Budget Engine::reset_budget(const std::string& name, const std::optional<Caller>& caller) {
  if (engine::require_budget(budgets(), name).per == "tenant" && caller)
    fail_request("a tenant's callers share the budget `{}`, so it is reset for a tenant, not for one id", name);
  const auto only = caller ? std::optional(engine::holder_name(*caller)) : std::nullopt;
  return engine::forget_spending(state_->workspace(), name, only ? base::Json(*only) : base::Json(),
                                 [&](const std::string& holder) { return !only || holder == *only; });
}

Budget Engine::reset_tenant_budget(const std::string& name, const std::string& tenant) {
  engine::require_budget(budgets(), name);
  const std::string shared = engine::tenant_holder_name(tenant);
  return engine::forget_spending(state_->workspace(), name, shared, [&](const std::string& holder) {
    return holder == shared || holder.starts_with(shared + "/");
  });
}

std::vector<BudgetBalance> Engine::budgets_left(const Caller& caller) const {
  return engine::budgets_left(state_->workspace(), caller, engine::describe_all(*state_, caller, false));
}

std::vector<Budget> Engine::budgets() const {
  engine::BudgetLedger ledger(state_->workspace().state_folder());
  const engine::BudgetLedger::Spending spending = ledger.all_spending();
  std::map<std::string, bool> is_private = engine::budgets_in_contracts(state_->workspace());
  for (const auto& [name, terms] : ledger.terms()) is_private.emplace(name, false);
  for (const auto& [key, total] : spending) is_private.emplace(key.first, false);
  std::vector<Budget> all;
  all.reserve(is_private.size());
  for (const auto& [name, is_per_tenant] : is_private)
    all.push_back(engine::BudgetAccount(ledger, name, is_per_tenant, base::now()).describe(spending));
  return all;
}

}  // namespace stipule
