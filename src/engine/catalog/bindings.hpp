// From what a contract says of its data, and what the engine was told, to a binding.
#pragma once

#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

// Equal for contracts that share their rows. Empty for a binding that cannot be reached.
std::optional<base::Path> location_of(const Workspace& workspace, const contract::Contract& contract);
bool is_local(const base::Path& location);
// Also true if they are equal.
bool lies_in(const base::Path& inner, const base::Path& outer);

// `as_of` is a state in the table's history; by default any that the engine is fixed to.
std::shared_ptr<const storage::Binding> open_binding(const Workspace& workspace, const contract::Contract& contract,
                                                     std::optional<std::int64_t> as_of = {});
std::shared_ptr<const storage::Binding> open_location(const base::Path& location, const iceberg::Catalog& catalog,
                                                      std::optional<std::int64_t> as_of = {});

iceberg::Catalog catalog_for(const base::Path& root, const IcebergOptions& options);

}  // namespace stipule::engine
