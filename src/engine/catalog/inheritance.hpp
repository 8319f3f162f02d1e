// Contract inheritance. A child is stored with a copy of its ancestors' documents, and is never served under a copy
// that shows more than the ancestors' current versions do.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

// The names of a contract's ancestors, the nearest first.
std::vector<std::string> ancestors_of(const contract::Contract& contract);
// A contract's descendants as they are stored, with parents before their children.
std::vector<ContractPtr> descendants_of(const Workspace& workspace, const std::string& name);

// Whether the child's copy of this ancestor has the same rules.
bool has_rules_of(const contract::Contract& child, const contract::Contract& ancestor);
// Compiles the child's document over the current version of the ancestor. The result takes the ancestor's new columns.
// It keeps those of the child's that were not in `before`, the ancestor's previous version, which may be null.
ContractPtr recompile(const Workspace& workspace, const contract::Contract& child, const contract::Contract& ancestor,
                      const contract::Contract* before);

// Compiles the same documents under other policies.
ContractPtr under_policies(const ContractPtr& contract, const std::function<Policies()>& policies);
// The nearest ancestor that is registered; null if there is none.
ContractPtr current_ancestor(const Workspace& workspace, const contract::Contract& child);

// Registering an ancestor stores its descendants anew, but a crash may come between them, and format 1 left them as
// they were. Such a child is served under the stricter of the two sets of rules, and refused if neither is.
ContractPtr under_current_ancestors(const Workspace& workspace, const ContractPtr& stored);

}  // namespace stipule::engine
