// Makes a version of a contract the current one, and recompiles its descendants.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

class EngineCore;

// Refuses a version below the current one, which would be stored but not served.
void require_highest_version(const Workspace& workspace, const contract::Contract& contract);

// Checks a contract against the stored data and stores it and its descendants, with their lines in the audit log.
Registration register_contract(EngineCore& core, const ContractPtr& contract, const RegisterOptions& options);

// Recompiles the descendants of a contract that has been stored in place of `before`, which may be null. The caller
// holds the lock that keeps writers out.
Registration update_descendants(EngineCore& core, const ContractPtr& before, const ContractPtr& contract);

}  // namespace stipule::engine
