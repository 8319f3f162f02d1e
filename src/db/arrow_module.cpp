#include "db/arrow_module.hpp"

#include <dlfcn.h>

#include "base/arrow_module.hpp"
#include "base/fail.hpp"

namespace stipule::db {
namespace {

const ArrowModule& arrow_module() {
  static const ArrowModule* const module = [] {
    void* library = dlopen("libstipule_arrow.so", RTLD_NOW | RTLD_LOCAL);
    const void* table = library == nullptr ? nullptr : dlsym(library, "stipule_arrow_module");
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps this text for each thread.
    if (table == nullptr) fail(ErrorKind::Io, "cannot load the Arrow module: {}", dlerror());
    return static_cast<const ArrowModule*>(table);
  }();
  return *module;
}

}  // namespace

void write_arrow_file(ArrowArrayStream& stream, const ByteSink& sink) {
  const std::string failure = arrow_module().write_file(stream, sink);
  if (!failure.empty()) fail(ErrorKind::Execution, "cannot write the Arrow file: {}", failure);
}

bool decode_arrow_schema(std::string_view base64, ArrowSchema& out) {
  return arrow_module().decode_schema(base64, out);
}

}  // namespace stipule::db
