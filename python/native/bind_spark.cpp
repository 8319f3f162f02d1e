// Binds the Spark back end. Jobs cross to Python as dicts, and Python runs them on the cluster.
#include <stipule/spark.hpp>

#include "conversions.hpp"

namespace stipule::python {
namespace {

// Keeps a job's data files from being removed for as long as Python holds it.
struct SparkFileLease {
  std::shared_ptr<const void> files;
};

nb::object job_to_dict(const spark::Job& job) {
  using namespace nb::literals;
  const nb::object make_dict = nb::builtins()["dict"];
  nb::list scans;
  for (const spark::Scan& scan : job.scans) {
    scans.append(make_dict("name"_a = scan.name, "format"_a = scan.format, "options"_a = scan.options,
                           "schema"_a = scan.schema, "paths"_a = scan.paths, "columns"_a = scan.columns));
  }
  return make_dict("scans"_a = scans, "input"_a = job.input, "sql"_a = job.sql);
}

// Runs `work` without the GIL, but on Python's own thread, because Spark ties job groups and Ctrl-C to that thread.
template <class Work>
auto with_cluster(nb::handle python_cluster, const Work& work) {
  const spark::Cluster cluster{.setting =
                                   [python_cluster](const std::string& name) {
                                     const nb::gil_scoped_acquire gil;
                                     return nb::cast<std::string>(python_cluster.attr("setting")(name));
                                   },
                               .collect =
                                   [python_cluster](const spark::Job& job) {
                                     const nb::gil_scoped_acquire gil;
                                     return nb::cast<spark::TextRows>(python_cluster.attr("collect")(job_to_dict(job)));
                                   }};
  const nb::gil_scoped_release released;
  return work(cluster);
}

std::string spark_validate(Engine& engine, const std::string& name, nb::handle python_cluster) {
  return with_cluster(python_cluster,
                      [&](const auto& cluster) { return to_json(spark::validate(engine, name, cluster)); });
}

nb::tuple spark_split(Engine& engine, const std::string& name, const std::string& schema, nb::handle python_cluster,
                      const nb::dict& options) {
  const spark::SplitOptions split_options{dict_get<bool>(options, "append"), dict_get<bool>(options, "ignore_extra")};
  const spark::Split parts = with_cluster(
      python_cluster, [&](const auto& cluster) { return spark::split(engine, name, schema, cluster, split_options); });
  return nb::make_tuple(job_to_dict(parts.passing), job_to_dict(parts.set_aside), SparkFileLease{parts.hold});
}

nb::tuple spark_view(Engine& engine, const std::string& name, const nb::dict& caller_dict, nb::handle python_cluster,
                     const nb::dict& options) {
  const Caller caller = to_caller(caller_dict);
  const auto on_violation = to_on_read_violation(options);
  const spark::View view = with_cluster(
      python_cluster, [&](const auto& cluster) { return spark::view(engine, name, caller, cluster, on_violation); });
  return nb::make_tuple(job_to_dict(view.job), to_json(Envelope{.contracts = {view.resolution}}),
                        SparkFileLease{view.hold});
}

std::string spark_validate_package(const Path& source, nb::handle python_cluster, const nb::dict& options) {
  const PackageOptions package_options{.spec = dict_get<Path>(options, "spec"),
                                       .tables = dict_get<std::optional<StringList>>(options, "tables"),
                                       .fields_match = dict_get<std::string>(options, "fields_match")};
  const ValidateOptions validate_options{.strict = dict_get<bool>(options, "strict"),
                                         .rules = dict_get<Path>(options, "rules")};
  return with_cluster(python_cluster, [&](const auto& cluster) {
    return to_json(spark::validate_package(source, package_options, validate_options, cluster));
  });
}

}  // namespace

void bind_spark(nb::module_& module) {
  const nb::class_<SparkFileLease> lease_class(module, "Hold");
  module.def("spark_compile",
             [](const Engine& engine, const Compiled& contract) { return to_json(spark::compile(engine, contract)); });
  module.def("spark_validate", &spark_validate);
  module.def("spark_split", &spark_split);
  module.def("spark_view", &spark_view);
  module.def("spark_validate_package", &spark_validate_package);
}

}  // namespace stipule::python
