// Charges to privacy budgets. budget_ledger.hpp has how they are stored.
#pragma once

#include <map>
#include <string>

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

using EpsilonByBudget = std::map<std::string, double>;

// Charges every budget or none, and gives what is left of each. The charge is on disk when this returns.
EpsilonByBudget charge(const Workspace& workspace, const Caller& caller, const EpsilonByBudget& charges);
// Throws if `charge` would, and charges nothing.
void check_affordable(const Workspace& workspace, const Caller& caller, const EpsilonByBudget& charges);

}  // namespace stipule::engine
