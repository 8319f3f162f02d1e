// Resolves a contract's `binding`, with the engine's options, to the storage that holds its rows.
#pragma once

#include <set>

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

// The location is equal for contracts that share their rows. It is empty for a binding that cannot be reached.
std::optional<base::Path> location_of(const Workspace& workspace, const contract::Contract& contract);
bool is_local_location(const base::Path& location);
bool is_on_s3(const base::Path& location);

// The tenants that own the rows at a location. A child contract may have an owner of its own, so only those of
// `contracts` that inherit nothing count.
std::set<std::string> owners_of_location(const Workspace& workspace, const std::optional<base::Path>& location,
                                         const std::vector<ContractPtr>& contracts);

// `as_of` is a snapshot in the table's history. By default it is the one that the engine's options name, if any.
std::shared_ptr<const storage::TableBinding> open_binding(const Workspace& workspace,
                                                          const contract::Contract& contract,
                                                          std::optional<std::int64_t> as_of = {});
// With no `as_of`, it is the current state, whatever the options say.
std::shared_ptr<const storage::TableBinding> open_binding_at(const Workspace& workspace,
                                                             const contract::Contract& contract,
                                                             std::optional<std::int64_t> as_of);
std::shared_ptr<const storage::TableBinding> open_location(const base::Path& location,
                                                           const iceberg::SqlCatalog& catalog,
                                                           std::optional<std::int64_t> as_of = {});

iceberg::SqlCatalog catalog_for(const base::Path& root, const IcebergOptions& options);

}  // namespace stipule::engine
