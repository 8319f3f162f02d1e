// The parser of a caller's YAML or JSON file.
#pragma once

#include <stipule/caller.hpp>

#include "contract/diagnostics.hpp"

namespace stipule::contract {

// Unknown keys are ignored, since a host may keep its own in the same file.
Caller parse_caller(const Source& source);

}  // namespace stipule::contract
