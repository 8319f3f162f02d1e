#pragma once

#include <stipule/caller.hpp>

#include "contract/diagnostics.hpp"

namespace stipule::contract {

// Unknown keys are passed over, since a host may keep its own beside these.
Caller parse_caller(const Source& source);

}  // namespace stipule::contract
