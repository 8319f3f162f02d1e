// Makes a workspace's catalog match some definitions, all at once.
#pragma once

#include "engine/catalog/catalog_draft.hpp"

namespace stipule::engine {

ApplyReport apply(EngineCore& core, const Definitions& definitions, const Samples& samples,
                  const ApplyOptions& options);

}  // namespace stipule::engine
