// Resolves a contract's `binding`, with the engine's options, to the storage that holds its rows.
#pragma once

#include <set>

#include "contract/document.hpp"
#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

using storage::TableLocation;

// The location is equal for contracts that share their rows. It is empty for a binding that cannot be reached.
std::optional<TableLocation> location_of(const Workspace& workspace, const contract::Contract& contract);
// The table that a document binds, or null if it names none that can be reached.
std::shared_ptr<const storage::TableFormat> table_named_by(const Workspace& workspace,
                                                           const contract::Document& document);
// Has later commands find the contract's table where this one does.
void remember_binding(const Workspace& workspace, const contract::Contract& contract);

// The tenants that own the rows at a location. A child contract may have an owner of its own, so only those that
// inherit nothing count. The contract `except` is left out.
std::set<std::string> owners_of_location(const Workspace& workspace, const std::optional<TableLocation>& location,
                                         const std::string& except = {});

// `as_of` is a snapshot in the table's history. By default it is the one that the engine's options name, if any.
std::shared_ptr<const storage::TableFormat> open_binding(const Workspace& workspace, const contract::Contract& contract,
                                                         std::optional<std::int64_t> as_of = {});
// With no `as_of`, it is the current state, whatever the options say.
std::shared_ptr<const storage::TableFormat> open_binding_at(const Workspace& workspace,
                                                            const contract::Contract& contract,
                                                            std::optional<std::int64_t> as_of);

}  // namespace stipule::engine
