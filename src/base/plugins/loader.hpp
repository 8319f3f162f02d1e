// Parts of the engine that are loaded on first use, since their libraries would slow every other command's start.
#pragma once

#include <string>

namespace stipule::base {

// The table of calls `stipule_NAME_module`, from `libstipule_NAME.so`.
const void* load_module(const std::string& name);

}  // namespace stipule::base
