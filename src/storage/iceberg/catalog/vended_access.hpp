// The access to a table's storage that a REST catalog gives with the table.
#pragma once

#include "io/object_store.hpp"
#include "storage/iceberg/catalog/catalog_settings.hpp"

namespace stipule::iceberg {

// `loaded` is the catalog's answer for the table, and `reload` asks for it again when its credentials near their end.
io::ObjectStore::ScopedAccess vended_access(const CatalogSettings::Properties& catalog, const base::Json& loaded,
                                            const std::function<base::Json()>& reload);

}  // namespace stipule::iceberg
