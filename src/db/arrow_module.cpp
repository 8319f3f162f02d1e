#include "db/arrow_module.hpp"

#include "base/arrow_module.hpp"
#include "base/fail.hpp"
#include "base/modules.hpp"

namespace stipule::db {
namespace {

const ArrowModule& arrow_module() {
  static const auto* const module = static_cast<const ArrowModule*>(base::load_module("arrow"));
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
