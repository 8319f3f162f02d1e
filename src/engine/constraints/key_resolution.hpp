// Which keys hold for a contract's rows, and whose rows its foreign keys may look at.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

using KeyList = std::vector<contract::KeyConstraint>;

// The contract that a foreign key refers to. An absent contract and another owner's give the same error.
ContractPtr parent_of(const Workspace& workspace, const contract::Contract& contract,
                      const contract::KeyConstraint& key);

// The contract's keys, with the parent's columns filled in for each foreign key. If a key cannot be checked, it throws
// and names the key as the error's rule. A dry run leaves out a key whose parent is not registered.
KeyList resolved_keys(const Workspace& workspace, const contract::Contract& contract);

// The resolved keys, and those that `others` on the same binding add. An added key has the id `<contract>:<id>`.
KeyList keys_for_write(const Workspace& workspace, const contract::Contract& contract,
                       const std::vector<ContractPtr>& others);

inline bool references_other_table(const contract::KeyConstraint& key) {
  return key.kind == contract::KeyKind::Foreign && !key.is_self_reference;
}

bool is_same_key(const contract::KeyConstraint& first, const contract::KeyConstraint& second);

// The workspace in which foreign keys' parents are registered. For a sandbox, that is its source.
const Workspace& parent_workspace(const Workspace& workspace);

}  // namespace stipule::engine
