#include "base/plugins/loader.hpp"

#include <dlfcn.h>

#include "base/fail.hpp"

namespace stipule::base {

const void* load_plugin(const std::string& name) {
  void* library = dlopen(fmt::format("libstipule_{}.so", name).c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* table = library == nullptr ? nullptr : dlsym(library, fmt::format("stipule_{}_plugin", name).c_str());
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps this text for each thread.
  if (table == nullptr) fail(ErrorCode::Io, "cannot load the plugin `{}`: {}", name, dlerror());
  return table;
}

}  // namespace stipule::base
