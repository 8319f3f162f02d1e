// Contracts and packages on Spark. Jobs cross as dicts, and Python runs them.
#include "spark.hpp"

#include <stipule/spark.hpp>

namespace stipule::python {
namespace {

struct Hold {
  std::shared_ptr<const void> files;
};

nb::object fields_of(const spark::Job& job) {
  using namespace nb::literals;
  const nb::object dict = nb::builtins()["dict"];
  nb::list scans;
  for (const spark::Scan& scan : job.scans) {
    scans.append(dict("name"_a = scan.name, "format"_a = scan.format, "options"_a = scan.options,
                      "schema"_a = scan.schema, "paths"_a = scan.paths, "columns"_a = scan.columns));
  }
  return dict("scans"_a = scans, "input"_a = job.input, "sql"_a = job.sql);
}

// The work stays on Python's thread, to which Spark ties job groups and Ctrl-C.
template <class Work>
auto on_cluster(nb::handle given, const Work& work) {
  const spark::Cluster cluster{.setting =
                                   [given](const std::string& name) {
                                     const nb::gil_scoped_acquire held;
                                     return nb::cast<std::string>(given.attr("setting")(name));
                                   },
                               .collect =
                                   [given](const spark::Job& job) {
                                     const nb::gil_scoped_acquire held;
                                     return nb::cast<spark::TextRows>(given.attr("collect")(fields_of(job)));
                                   }};
  const nb::gil_scoped_release released;
  return work(cluster);
}

std::string validate(Engine& engine, const std::string& name, nb::handle given) {
  return on_cluster(given, [&](const auto& cluster) { return to_json(spark::validate(engine, name, cluster)); });
}

nb::tuple split(Engine& engine, const std::string& name, const std::string& schema, nb::handle given,
                const nb::dict& options) {
  const spark::SplitOptions how{item<bool>(options, "append"), item<bool>(options, "ignore_extra")};
  const spark::Split parts =
      on_cluster(given, [&](const auto& cluster) { return spark::split(engine, name, schema, cluster, how); });
  return nb::make_tuple(fields_of(parts.passing), fields_of(parts.set_aside), Hold{parts.hold});
}

nb::tuple view(Engine& engine, const std::string& name, const nb::dict& who, nb::handle given,
               const nb::dict& options) {
  const Caller caller = caller_of(who);
  const auto mode = chosen<OnReadViolation>(
      options, "on_violation", {{"exclude", OnReadViolation::Exclude}, {"refuse", OnReadViolation::Refuse}});
  const spark::View seen =
      on_cluster(given, [&](const auto& cluster) { return spark::view(engine, name, caller, cluster, mode); });
  return nb::make_tuple(fields_of(seen.job), to_json(Envelope{.contracts = {seen.resolution}}), Hold{seen.hold});
}

std::string validate_package(const Path& source, nb::handle given, const nb::dict& options) {
  const PackageOptions package{.spec = item<Path>(options, "spec"),
                               .tables = item<std::optional<Names>>(options, "tables"),
                               .fields_match = item<std::string>(options, "fields_match")};
  const ValidateOptions checks{.strict = item<bool>(options, "strict"), .rules = item<Path>(options, "rules")};
  return on_cluster(
      given, [&](const auto& cluster) { return to_json(spark::validate_package(source, package, checks, cluster)); });
}

}  // namespace

void bind_spark(nb::module_& module) {
  const nb::class_<Hold> hold(module, "Hold");
  module.def("spark_compile",
             [](const Engine& engine, const Compiled& contract) { return to_json(spark::compile(engine, contract)); });
  module.def("spark_validate", &validate);
  module.def("spark_split", &split);
  module.def("spark_view", &view);
  module.def("spark_validate_package", &validate_package);
}

}  // namespace stipule::python
