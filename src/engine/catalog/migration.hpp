// Stored contracts whose rules were rewritten to keep their meaning for null. See contract/migrate.hpp.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

// The contract to register for a write that brings `incoming`. A job that brings the same file each night has not asked
// for a new meaning, so it gets the migrated rules.
ContractPtr keeping_migration(const Workspace& workspace, const ContractPtr& incoming);

// Notes that say what to register again, for a contract whose rules, or whose ancestors' rules, were migrated.
std::vector<std::string> migration_notes(const Workspace& workspace, const contract::Contract& contract);

}  // namespace stipule::engine
