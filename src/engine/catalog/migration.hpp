// Stored contracts whose rules were rewritten to keep their meaning for null. See contract/migrate.hpp.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

// The contract that a write registers when it brings this one. A job that brings the same file each night has not
// asked for a new meaning, so it gets the migrated rules.
ContractPtr keeping_migration(const Workspace& workspace, const ContractPtr& given);

// What to register again, for a contract that has migrated rules of its own or of an ancestor's.
std::vector<std::string> migration_notes(const Workspace& workspace, const contract::Contract& contract);

}  // namespace stipule::engine
