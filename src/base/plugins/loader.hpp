// Loads plugins: parts of the engine whose libraries would slow the start of every command that does not need them.
#pragma once

#include <string>

namespace stipule::base {

// Loads `libstipule_NAME.so`, and returns the interface that it exports as `stipule_NAME_plugin`.
const void* load_plugin(const std::string& name);

}  // namespace stipule::base
