// Defines the module `stipule._native`, and translates an Error into the matching Python exception.
#include "native.hpp"

namespace stipule::python {
namespace {

// Escapes invalid bytes, because a message may quote a path that is not UTF-8.
nb::object to_python_text(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

void set_python_error(const Error& error) {
  nb::dict violations;
  for (const Violation& violation : error.violations()) violations[to_python_text(violation.rule)] = violation.rows;
  const nb::object exception =
      nb::module_::import_("stipule.errors")
          .attr("_from_native")(to_string(error.kind()), to_string(error.code()), to_python_text(error.what()),
                                to_python_text(error.contract()), to_python_text(error.rule()), violations,
                                to_json(ContractInfo{.warnings = error.diagnostics()}));
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

void register_error_translator() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      set_python_error(error);
    }
  });
}

}  // namespace
}  // namespace stipule::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param, misc-const-correctness)
  using namespace stipule::python;
  // An object that is still alive when the interpreter exits is not a leak.
  nb::set_leak_warnings(false);
  module.attr("VERSION") = stipule::version();
  register_error_translator();
  module.def("http_status", [](std::string_view code) {
    return stipule::error_status(stipule::parse_error_code(code).value_or(stipule::ErrorCode::Io)).http;
  });
  bind_arrow_streams(module);
  bind_engine(module);
  bind_frames(module);
  bind_packages(module);
  bind_remote(module);
  bind_edits(module);
  bind_interop(module);
  bind_gateway(module);
  bind_spark(module);
}
