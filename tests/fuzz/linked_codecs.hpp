// The codecs plugin is linked in, so that it is instrumented too. A target that needs it includes this once.
#pragma once

#include "storage/codecs.hpp"

extern "C" const stipule::CodecsPlugin stipule_codecs_plugin;

// NOLINTNEXTLINE(misc-definitions-in-headers): it takes the place of the loader.
const void* stipule::base::load_plugin(const std::string& /*name*/) { return &stipule_codecs_plugin; }
