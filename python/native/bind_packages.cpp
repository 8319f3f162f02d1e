// Data packages, and their reports.
#include <nanobind/stl/unique_ptr.h>

#include "arrow_streams.hpp"

namespace stipule::python {
namespace {

Package open_package(const Path& source, const nb::dict& given) {
  PackageOptions options{.spec = item<Path>(given, "spec"),
                         .tables = item<std::optional<Names>>(given, "tables"),
                         .fields_match = item<std::string>(given, "fields_match"),
                         .csv = csv_options(given),
                         .engine = engine_options(given),
                         .descriptor = item<std::string>(given, "descriptor"),
                         .format = item<std::string>(given, "format"),
                         .frames = item<std::map<std::string, Frame>>(given, "frames"),
                         .narrowed = item<Names>(given, "narrowed"),
                         .fetcher = item<std::optional<Fetcher>>(given, "fetcher")};
  return watched(nb::none(), [&](const Control& control) {
    options.control = control;
    return Package(source, options);
  });
}

Area area_of(const nb::dict& options) {
  return {item<std::optional<std::array<double, 4>>>(options, "bbox"), item<std::string>(options, "shape"),
          item<double>(options, "distance")};
}

std::map<std::string, Frame> scoped_tables(const Package& package, const nb::dict& given) {
  ScopeOptions options{.tables = item<std::optional<Names>>(given, "tables"),
                       .geometry_column = item<std::string>(given, "geometry_column"),
                       .xy = item<Names>(given, "xy"),
                       .where = item<std::vector<std::pair<std::string, std::string>>>(given, "where"),
                       .follow_keys = item<bool>(given, "follow_keys")};
  if (const auto area = item<nb::dict>(given, "area"); !area.empty()) options.area = area_of(area);
  return watched(nb::none(), [&](const Control& control) {
    options.control = control;
    return package.scoped_tables(options);
  });
}

Severity severity_of(const nb::dict& given) {
  return chosen<Severity>(given, "severity",
                          {{"error", Severity::Error}, {"warning", Severity::Warning}, {"info", Severity::Info}});
}

// From a report in the form of its JSON, to which Python may have added.
ValidationReport report_of(const nb::dict& given) {
  using Text = std::optional<std::string>;
  ValidationReport report{.source = item<std::string>(given, "source"),
                          .created_at = parse_time(item<std::string>(given, "created_at")),
                          .rows = item<Counts>(given, "rows"),
                          .title = item<std::string>(given, "title")};
  for (const nb::dict& each : item<std::vector<nb::dict>>(given, "issues")) {
    report.issues.push_back({severity_of(each), item<std::string>(each, "code"), item<std::string>(each, "message"),
                             item<Text>(each, "table"), item<Text>(each, "column"),
                             item<std::optional<std::int64_t>>(each, "row"), item<std::string>(each, "fix_hint"),
                             item<std::map<std::string, CallerValue>>(each, "extra"),
                             item<std::string>(each, "category")});
  }
  for (const nb::dict& each : item<std::vector<nb::dict>>(given, "counts")) {
    report.counts.push_back({item<std::string>(each, "table"), item<std::string>(each, "column"),
                             item<std::string>(each, "code"), severity_of(each), item<std::int64_t>(each, "count")});
  }
  return report;
}

}  // namespace

void bind_packages(nb::module_& module) {
  nb::class_<Package>(module, "Package")
      .def("__init__", [](Package* self, const Path& source,
                          const nb::dict& given) { new (self) Package(open_package(source, given)); })
      .def("descriptor", &Package::descriptor)
      .def("resources",
           [](const Package& self) {
             nb::list all;
             for (const ResourceInfo& each : self.resources())
               all.append(nb::make_tuple(each.name, each.is_table,
                                         nb::steal(PyUnicode_DecodeFSDefault(each.source.c_str())), each.format));
             return all;
           })
      .def("files",
           [](const Package& self) {
             std::map<std::string, std::vector<Path>> all;
             for (const ResourceInfo& each : self.resources()) all[each.name] = each.files;
             return all;
           })
      .def("table",
           [](const Package& self, const std::string& name) { return Watch().run([&] { return self.table(name); }); })
      .def("validate",
           [](const Package& self, const nb::dict& given) {
             ValidateOptions options{.strict = item<bool>(given, "strict"),
                                     .locate = item<bool>(given, "locate"),
                                     .failures = item<Path>(given, "failures"),
                                     .skip = item<Names>(given, "skip"),
                                     .rules = item<Path>(given, "rules")};
             return watched(given["control"], [&](const Control& control) {
               options.control = control;
               return to_json(self.validate(options));
             });
           })
      .def("info",
           [](const Package& self) {
             return watched(nb::none(), [&](const Control& control) { return to_json(self.info(control)); });
           })
      .def("infer",
           [](const Package& self, bool update) {
             const Inferred found = watched(nb::none(), [&](const Control& own) { return self.infer({update, own}); });
             return std::pair(found.descriptor, found.notes);
           })
      .def("query",
           [](const Package& self, const std::string& sql, const nb::dict& given) {
             return streamed(given["control"], [&](const Control& control) { return self.query(sql, control); });
           })
      .def("scoped_tables", &scoped_tables)
      .def("convert", [](const Package& self, const Path& dest, const nb::dict& given) {
        ConvertOptions options{.format = item<std::string>(given, "format"),
                               .overwrite = item<bool>(given, "overwrite"),
                               .keep_layout = true};
        const ConvertReport report = watched(given["control"], [&](const Control& control) {
          options.control = control;
          return self.convert(dest, options);
        });
        return std::pair(to_json(report), report.replaced_source);
      });

  module.def("resolve_descriptor", nb::overload_cast<const Path&, const Fetcher&>(&resolve_descriptor),
             nb::call_guard<nb::gil_scoped_release>());
  module.def("resolve_descriptor_text", &resolve_descriptor_text, nb::call_guard<nb::gil_scoped_release>());
  module.def("report_text", [](const nb::dict& report) { return report_of(report).to_text(); });
  module.def("report_html", [](const nb::dict& report) { return report_of(report).to_html(); });
}

}  // namespace stipule::python
