// Binds the import, export and diff of contracts.
#include "conversions.hpp"
#include "interruptible.hpp"

namespace stipule::python {
namespace {

std::string import_source(Engine& engine, const Path& source, const nb::dict& dict) {
  ImportOptions options{.out = dict_get<Path>(dict, "out"),
                        .overwrite = dict_get<bool>(dict, "overwrite"),
                        .name = dict_get<std::string>(dict, "name"),
                        .owner = dict_get<std::string>(dict, "owner"),
                        .binding = dict_get<std::string>(dict, "binding"),
                        .package = {.spec = dict_get<Path>(dict, "spec"),
                                    .tables = dict_get<std::optional<StringList>>(dict, "tables"),
                                    .csv = to_csv_options(dict),
                                    .fetcher = dict_get<std::optional<Fetcher>>(dict, "fetcher")},
                        .load = dict_get<bool>(dict, "load"),
                        .on_violation = to_write_options(dict, {}).on_violation,
                        .excluded = dict_get<Path>(dict, "excluded"),
                        .force = dict_get<bool>(dict, "force"),
                        .in_place = dict_get<bool>(dict, "in_place")};
  return run_interruptible(dict["control"], [&](const Control& control) {
    options.control = control;
    return to_json(import_contracts(engine, source, options));
  });
}

std::string export_view(Engine& engine, const std::string& name, const nb::dict& caller_dict, const Path& dest,
                        const nb::dict& dict) {
  InterruptibleRunner runner(dict["control"]);
  const ExportOptions options{dict_get<std::string>(dict, "format"), dict_get<bool>(dict, "overwrite"),
                              dict_get<StringList>(dict, "columns"), to_query_options(dict, runner.control())};
  return runner.run(
      [&, caller = to_caller(caller_dict)] { return to_json(export_package(engine, name, caller, dest, options)); });
}

Revision to_revision(const nb::dict& dict) {
  return {dict_get<std::optional<Document>>(dict, "document"), dict_get<std::string>(dict, "registered"),
          dict_get<std::vector<Document>>(dict, "parents"), dict_get<std::vector<Document>>(dict, "policies")};
}

std::string diff_revisions(const Engine& engine, const nb::dict& before_dict, const nb::dict& after_dict,
                           const nb::dict& dict) {
  DiffOptions options;
  if (dict.contains("data")) options.data = to_input(dict["data"]);
  for (const nb::dict& caller : dict_get<std::vector<nb::dict>>(dict, "callers"))
    options.callers.push_back(to_caller(caller));
  const Revision before = to_revision(before_dict);
  const Revision after = to_revision(after_dict);
  return run_interruptible(dict["control"], [&](const Control& control) {
    options.control = control;
    return to_json(diff_contracts(engine, before, after, options));
  });
}

}  // namespace

void bind_interop(nb::module_& module) {
  module.def("import_contracts", &import_source);
  module.def("export_package", &export_view);
  module.def("diff_contracts", &diff_revisions);
}

}  // namespace stipule::python
