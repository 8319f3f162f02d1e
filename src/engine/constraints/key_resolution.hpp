// Which keys hold for a contract's rows, and whose rows its foreign keys may look at.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

using Keys = std::vector<contract::Key>;

// The contract that a foreign key refers to. One that is absent and one that is another owner's give the same error.
ContractPtr parent_of(const Workspace& workspace, const contract::Contract& contract, const contract::Key& key);

// The contract's keys, each foreign one with its parent's columns. Throws if one cannot be checked, and names it as
// the error's rule. A trial leaves out a key whose parent is not there.
Keys resolved_keys(const Workspace& workspace, const contract::Contract& contract);

// Those, and the keys that `others` on the same binding add, as `<contract>:<id>`.
Keys keys_of_write(const Workspace& workspace, const contract::Contract& contract,
                   const std::vector<ContractPtr>& others);

inline bool refers_elsewhere(const contract::Key& key) {
  return key.kind == contract::KeyKind::Foreign && !key.is_self_reference;
}

bool is_same_key(const contract::Key& first, const contract::Key& second);

// Where parents are registered: for a trial, the real workspace.
const Workspace& home_of_parents(const Workspace& workspace);

}  // namespace stipule::engine
