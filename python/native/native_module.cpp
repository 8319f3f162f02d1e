// The module itself, its errors, and the options that several parts take.
#include "bridge.hpp"
#include "native.hpp"
#include "spark.hpp"

namespace stipule::python {
namespace {

// A path in a message need not be UTF-8.
nb::object text_of(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

void raise(const Error& error) {
  nb::dict violations;
  for (const Violation& each : error.violations()) violations[text_of(each.rule)] = each.rows;
  const nb::object raised = nb::module_::import_("stipule.errors")
                                .attr("_from_native")(to_string(error.kind()), text_of(error.what()),
                                                      text_of(error.contract()), text_of(error.rule()), violations,
                                                      to_json(ContractInfo{.warnings = error.diagnostics()}));
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

}  // namespace

void bind_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise(error);
    }
  });
}

Format format_of(const nb::dict& options, const char* key) {
  return chosen<Format>(
      options, key,
      {{"parquet", Format::Parquet}, {"arrow", Format::Arrow}, {"json", Format::Json}, {"table", Format::Table}});
}

CsvOptions csv_options(const nb::dict& options) {
  return {.encoding = item<std::string>(options, "encoding"),
          .delimiter = item<std::string>(options, "delimiter"),
          .header_row = item<int>(options, "header_row"),
          .skip_initial_space = item<bool>(options, "skip_initial_space"),
          .decimal_char = item<std::string>(options, "decimal_char"),
          .group_char = item<std::string>(options, "group_char"),
          .date_format = item<std::string>(options, "date_format"),
          .no_header = item<bool>(options, "no_header")};
}

EngineOptions engine_options(const nb::dict& options) {
  EngineOptions engine{.memory_limit = item<std::int64_t>(options, "memory_limit"),
                       .threads = item<int>(options, "threads"),
                       .transient = item<bool>(options, "transient"),
                       .iceberg = {item<Path>(options, "catalog"), item<std::string>(options, "catalog_name"),
                                   item<std::string>(options, "warehouse")},
                       .as_of = item<AsOf>(options, "as_of")};
  if (const auto cache = item<nb::dict>(options, "cache"); !cache.empty()) {
    engine.cache = {item<std::int64_t>(cache, "entries"), item<std::int64_t>(cache, "bytes"),
                    std::chrono::milliseconds(item<std::int64_t>(cache, "milliseconds"))};
  }
  return engine;
}

Caller caller_of(const nb::dict& given) {
  Caller caller{.id = item<std::string>(given, "id"),
                .tenant = item<std::string>(given, "tenant"),
                .purpose = item<std::string>(given, "purpose"),
                .tier = item<std::string>(given, "tier"),
                .classification = item<std::string>(given, "classification"),
                .clearance = item<std::int64_t>(given, "clearance"),
                .roles = item<Names>(given, "roles"),
                .other = item<std::map<std::string, CallerValue>>(given, "other")};
  if (const auto now = item<std::string>(given, "now"); !now.empty()) caller.now = parse_time(now);
  return caller;
}

nb::list columns_of(const std::vector<Column>& columns) {
  nb::list all;
  for (const Column& each : columns)
    all.append(nb::make_tuple(each.name, each.type, each.arrow_type, each.description));
  return all;
}

}  // namespace stipule::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param, misc-const-correctness)
  using namespace stipule::python;
  // Objects that are alive when the interpreter ends are no fault.
  nb::set_leak_warnings(false);
  module.attr("VERSION") = stipule::version();
  bind_errors();
  bind_streams(module);
  bind_engine(module);
  bind_frames(module);
  bind_packages(module);
  bind_remote(module);
  bind_edits(module);
  bind_bridge(module);
  bind_gateway(module);
  bind_spark(module);
}
