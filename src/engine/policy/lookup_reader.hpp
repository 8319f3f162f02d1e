// Reads a contract's lookups for one query. They always read the current commit, whatever snapshot the query names, so
// that time travel cannot bring back an entitlement.
#pragma once

#include "engine/policy/access.hpp"

namespace stipule::engine {

// Opens each contract that the lookups read, and throws NotServable unless all can be served. `workspace` has
// `contract`.
void open_lookups(EngineCore& core, const Workspace& workspace, const ContractPtr& contract,
                  const AccessRequest& request);

// Runs a lookup for the request's caller, once for the whole query.
std::shared_ptr<const cel::ValueSet> lookup_values(EngineCore& core, const Workspace& workspace,
                                                   const ContractPtr& contract, const std::string& name,
                                                   const AccessRequest& request);

}  // namespace stipule::engine
