// A child is stored with a copy of its ancestors' documents. It is never served under a copy that shows more than they
// do now.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

// The names of its ancestors, the nearest first.
std::vector<std::string> ancestors_of(const contract::Contract& contract);
// As they are stored, parents before their children.
std::vector<ContractPtr> descendants_of(const Workspace& workspace, const std::string& name);

// Whether the child's copy of this ancestor has the same rules.
bool carries(const contract::Contract& child, const contract::Contract& ancestor);
// The child's own document over the ancestor as it is now. It takes the new columns, and keeps those that the
// ancestor's version `before`, if that is known, did not have.
ContractPtr recompile(const contract::Contract& child, const contract::Contract& ancestor,
                      const contract::Contract* before);
// The nearest ancestor that is registered; null if there is none.
ContractPtr current_ancestor(const Workspace& workspace, const contract::Contract& child);

// Registering an ancestor stores its descendants anew, but a crash may come between them, and format 1 left them as
// they were. Such a child is served under the stricter of the two sets of rules, and refused if neither is.
ContractPtr under_current_ancestors(const Workspace& workspace, const ContractPtr& stored);

}  // namespace stipule::engine
