// Resolves a binding to a location, and a location to the format that reads it. Only this knows which formats there
// are.
#pragma once

#include "storage/iceberg/catalog/workspace_catalogs.hpp"
#include "storage/table_format.hpp"

namespace stipule::storage {

// `kind` and `address` are a binding's, and `root` is what a relative path starts from. It returns nothing for an
// address that cannot be reached.
std::optional<TableLocation> resolve_location(const std::string& kind, const std::string& address,
                                              const base::Path& root);
// The part of the address that is a path on this machine, if the binding has one.
std::optional<std::string_view> local_address(std::string_view kind, std::string_view address);

// With `as_of`, the table is read-only and stays at that snapshot (time travel).
std::shared_ptr<const TableFormat> open_table(const TableLocation& location, const iceberg::WorkspaceCatalogs& catalogs,
                                              std::optional<std::int64_t> as_of = {});

// These store, in a state file, all that is needed to open a writable table again, whatever the options are then. It
// holds no secret.
base::Json table_reference(const TableLocation& location, const iceberg::WorkspaceCatalogs& catalogs,
                           const base::Path& root);
std::shared_ptr<const TableFormat> open_reference(const base::Json& reference,
                                                  const iceberg::WorkspaceCatalogs& catalogs, const base::Path& root);

// Has later commands find the table where this one does. `others` are the workspace's other tables.
void remember_table(const TableLocation& location, const std::function<std::vector<TableLocation>()>& others,
                    const iceberg::WorkspaceCatalogs& catalogs);

}  // namespace stipule::storage
