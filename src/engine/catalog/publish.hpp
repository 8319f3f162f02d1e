// Which tenants a contract is published to.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

// The audience that stands for every tenant.
constexpr std::string_view kPublic = "public";

// The tenants that a contract is published to, sorted.
std::vector<std::string> audiences_of(const Workspace& workspace, const std::string& name);

// Says why no served caller can see the contract, and how to change that. It is empty if some caller can.
std::optional<std::string> unserved_note(const Workspace& workspace, const contract::Contract& contract);

}  // namespace stipule::engine
