// Charges to privacy budgets. budget_account.hpp has their rules, and budget_ledger.hpp how they are stored.
#pragma once

#include "engine/catalog/workspace.hpp"
#include "gate/secure_view.hpp"

namespace stipule::engine {

using gate::LossByBudget;

// Charges every budget or none, and gives what is left of each. The charge is on disk when this returns.
LossByBudget charge(const Workspace& workspace, const Caller& caller, const LossByBudget& charges);
// Throws or returns as `charge` would, and charges nothing.
LossByBudget check_affordable(const Workspace& workspace, const Caller& caller, const LossByBudget& charges);

// What the caller has left of the budgets that these contracts' shapes charge.
std::vector<BudgetBalance> budgets_left(const Workspace& workspace, const Caller& caller,
                                        const std::vector<Description>& contracts);

// For a workspace that is thrown away.
void lift_budget_limits(Engine& sandbox);

}  // namespace stipule::engine
