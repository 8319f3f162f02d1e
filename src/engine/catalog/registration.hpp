// Putting a version of a contract into service.
#pragma once

#include "engine/core.hpp"

namespace stipule::engine {

// Refuses a version below the current one, which would be stored but not served.
void require_highest_version(const Workspace& workspace, const contract::Contract& contract);

// For a contract that has been stored in place of `before`, which may be null. The caller keeps writers out.
Registration update_descendants(Engine::State& state, const ContractPtr& before, const ContractPtr& contract);

}  // namespace stipule::engine
