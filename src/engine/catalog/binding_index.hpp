// `contracts/.bindings.json`: where each contract has been bound, so that those which share a table can be found
// without loading all the others.
//
// It may name too much, and never too little. A binding is added before its contract is stored, and a contract that the
// index lacks, or whose folder is newer, is taken to be bound everywhere. Addresses are kept as written, since links
// may change what they name.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

// The contract's folder must exist. This also adds any contracts that the index lacks.
void index_binding(const Workspace& workspace, const contract::Contract& contract);
// For a contract that has been removed. A failure leaves its entry, which does no harm.
void unindex_bindings(const Workspace& workspace, const std::string& name) noexcept;
// For a draft, which keeps no index while it changes.
void rebuild_binding_index(const Workspace& draft);

// The sorted names of every contract whose binding is at the location, inside it or around it, and perhaps of others.
// It leaves out those that the host program has bound.
std::vector<std::string> names_bound_near(const Workspace& workspace, const storage::TableLocation& location);

}  // namespace stipule::engine
