// The plugins that parsers use are linked in, so that they are instrumented too. Each target includes this once.
#pragma once

#include "base/plugins/codecs.hpp"
#include "base/plugins/regex.hpp"

extern "C" const stipule::CodecsPlugin stipule_codecs_plugin;
extern "C" const stipule::RegexPlugin stipule_regex_plugin;

// NOLINTNEXTLINE(misc-definitions-in-headers): it takes the place of the loader.
const void* stipule::base::load_plugin(const std::string& name) {
  return name == "regex" ? static_cast<const void*>(&stipule_regex_plugin) : &stipule_codecs_plugin;
}
