// Import, export and diff.
#include "bridge.hpp"

#include "interruptible.hpp"

namespace stipule::python {
namespace {

std::string import_source(Engine& engine, const Path& source, const nb::dict& given) {
  ImportOptions options{.out = item<Path>(given, "out"),
                        .overwrite = item<bool>(given, "overwrite"),
                        .name = item<std::string>(given, "name"),
                        .owner = item<std::string>(given, "owner"),
                        .binding = item<std::string>(given, "binding"),
                        .package = {.spec = item<Path>(given, "spec"),
                                    .tables = item<std::optional<Names>>(given, "tables"),
                                    .csv = csv_options(given),
                                    .fetcher = item<std::optional<Fetcher>>(given, "fetcher")},
                        .load = item<bool>(given, "load"),
                        .on_violation = write_options(given, {}).on_violation,
                        .excluded = item<Path>(given, "excluded"),
                        .force = item<bool>(given, "force")};
  return watched(given["control"], [&](const Control& control) {
    options.control = control;
    return to_json(import_contracts(engine, source, options));
  });
}

std::string export_view(Engine& engine, const std::string& name, const nb::dict& who, const Path& dest,
                        const nb::dict& given) {
  Watch watch(given["control"]);
  const ExportOptions options{item<std::string>(given, "format"), item<bool>(given, "overwrite"),
                              item<Names>(given, "columns"), query_options(given, watch.control())};
  return watch.run(
      [&, caller = caller_of(who)] { return to_json(export_package(engine, name, caller, dest, options)); });
}

Revision revision_of(const nb::dict& given) {
  return {item<std::optional<Document>>(given, "document"), item<std::string>(given, "registered"),
          item<std::vector<Document>>(given, "parents")};
}

std::string diff(const Engine& engine, const nb::dict& old, const nb::dict& now, const nb::dict& given) {
  DiffOptions options;
  if (given.contains("data")) options.data = input_of(given["data"]);
  for (const nb::dict& each : item<std::vector<nb::dict>>(given, "callers")) options.callers.push_back(caller_of(each));
  const Revision before = revision_of(old);
  const Revision after = revision_of(now);
  return watched(given["control"], [&](const Control& control) {
    options.control = control;
    return to_json(diff_contracts(engine, before, after, options));
  });
}

}  // namespace

void bind_bridge(nb::module_& module) {
  module.def("import_contracts", &import_source);
  module.def("export_package", &export_view);
  module.def("diff_contracts", &diff);
}

}  // namespace stipule::python
