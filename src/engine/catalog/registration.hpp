// Makes a version of a contract the current one, and recompiles its descendants.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

class EngineCore;

// Writers check the contracts and commit under this lock, so no write can commit between a check of a contract and its
// store.
std::optional<base::File> lock_out_writers(const Workspace& workspace, const contract::Contract& contract);

// For a contract that is being removed. `contract` is null if it no longer loads.
void remove_manifests(const Workspace& workspace, const std::string& name, const ContractPtr& contract);

// Why the contract's lookups cannot be read, as a note. Empty if they can.
std::string lookup_fault(const Workspace& workspace, const contract::Contract& contract);

// Refuses a version below the current one, which would be stored but not served.
void require_highest_version(const Workspace& workspace, const contract::Contract& contract);

// Checks a contract against the stored data and stores it and its descendants, with their lines in the audit log.
Registration register_contract(EngineCore& core, const ContractPtr& contract, const RegisterOptions& options);

// Recompiles the descendants of a contract that has been stored in place of `before`, which may be null. The caller
// holds the lock that keeps writers out.
Registration update_descendants(EngineCore& core, const ContractPtr& before, const ContractPtr& contract);

}  // namespace stipule::engine
