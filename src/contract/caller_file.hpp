// The parser of a caller's YAML or JSON file.
#pragma once

#include <stipule/caller.hpp>

#include "contract/yaml.hpp"

namespace stipule::contract {

// Unknown keys are ignored, since a host may keep its own in the same file.
Caller parse_caller(const Source& source);

// A caller inside another document. Every key is optional.
Caller read_caller(YamlReader& yaml, YamlMapping top);

}  // namespace stipule::contract
