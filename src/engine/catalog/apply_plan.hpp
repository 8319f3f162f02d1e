// What an `apply` would change, and whether that may widen access.
#pragma once

#include "engine/catalog/catalog_draft.hpp"

namespace stipule::engine {

ApplyReport plan_of(const Workspace& live, const CatalogDraft& draft, const Definitions& definitions);

}  // namespace stipule::engine
