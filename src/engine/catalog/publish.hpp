// Which tenants a contract is published to: those that its document names or the `publish` command has added, less
// those that the command has revoked.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

// The audience that stands for every tenant.
constexpr std::string_view kPublic = "public";

// The tenants that a contract is published to, sorted.
std::vector<std::string> audiences_of(const Workspace& workspace, const std::string& name);

// The same, for a version that has been loaded.
std::vector<std::string> audiences_of(const Workspace& workspace, const contract::Contract& contract);

// Forgets what the command has added and revoked, so that the document alone decides.
void reset_audiences(const Workspace& workspace, const std::string& name);

// A note for each tenant that the document names, and that a revocation still holds back.
std::vector<std::string> withheld_notes(const Workspace& workspace, const contract::Contract& contract);

// Says why no served caller can see the contract, and how to change that. It is empty if some caller can.
std::optional<std::string> unserved_note(const Workspace& workspace, const contract::Contract& contract);

}  // namespace stipule::engine
