// The tables of an Iceberg REST catalog.
#pragma once

#include "storage/iceberg/catalog/catalog.hpp"
#include "storage/iceberg/catalog/catalog_settings.hpp"

namespace stipule::iceberg {

// `in_flight` is a local folder, for the commits that `resolve_commit` may be asked about.
Catalog rest_catalog(const CatalogSettings& settings, const base::Path& in_flight);

}  // namespace stipule::iceberg
