// The public face of a package.
#include "base/strings.hpp"
#include "datapackage/convert/convert.hpp"
#include "datapackage/frame/scope.hpp"
#include "datapackage/frame/typed_scan.hpp"
#include "datapackage/infer/field_types.hpp"
#include "datapackage/infer/infer.hpp"
#include "datapackage/source/cost_estimate.hpp"
#include "datapackage/validate/table_check.hpp"
#include "datapackage/validate/validate.hpp"

namespace stipule {
namespace datapackage {
namespace {

TableInfo describe(const Model& model, const Resource& resource, const Control& control) {
  TableInfo info{.name = resource.name};
  try {
    Names notes;
    TableScan scan(model, resource, control);
    const ColumnInference inference = infer_columns(model, scan, Spellings::Standard, control, notes);
    for (const TableColumn& column : inference.columns) {
      info.columns.push_back({.name = column.name, .type = name_of(column.field.type)});
    }
    if (model.options.note) std::ranges::for_each(notes, model.options.note);
    info.rows = count_rows(model, scan);
  } catch (const Error& error) {
    if (!is_fault_of_data(error)) throw;
    info.cause = error.what();
  }
  return info;
}

}  // namespace
}  // namespace datapackage

struct Package::State {
  std::shared_ptr<const datapackage::Model> model;
};

Package::Package(const std::filesystem::path& source, const PackageOptions& options)
    : state_(std::make_shared<State>(datapackage::load(source, options))) {}

std::string Package::descriptor() const {
  const datapackage::Model& model = *state_->model;
  if (!model.descriptor) return {};
  base::Json whole = *model.descriptor;
  for (const datapackage::Resource& resource : model.resources) {
    if (!resource.position) continue;
    for (const std::string_view key : {"schema", "dialect"}) {
      if (resource.described.contains(key)) whole["resources"][*resource.position][key] = resource.described.at(key);
    }
  }
  return datapackage::document_text(whole);
}

std::vector<ResourceInfo> Package::resources() const {
  const datapackage::Model& model = *state_->model;
  std::vector<ResourceInfo> all;
  for (const datapackage::Resource& resource : model.resources) {
    std::string source =
        resource.folder.empty() ? datapackage::place_of(model, resource, 0) : model.store->shown(resource.folder);
    if (resource.format == "duckdb") source += "::" + resource.name;
    all.push_back({resource.name, resource.is_table && resource.availability != datapackage::Availability::Absent,
                   source, resource.format});
    for (const std::string& path : model.folder.empty() ? datapackage::Names() : resource.paths) {
      if (!datapackage::is_url(path)) all.back().files.push_back(model.folder / path);
    }
  }
  return all;
}

Frame Package::table(const std::string& name) const {
  return Frame(datapackage::stored_frame({state_->model, datapackage::table_named(*state_->model, name)}));
}

ValidationReport Package::validate(const ValidateOptions& options) const {
  return datapackage::validate(*state_->model, options);
}

PackageInfo Package::info(const Control& control) const {
  const datapackage::Model& model = *state_->model;
  PackageInfo info{.name = datapackage::package_name(model), .source = model.source.string()};
  for (const datapackage::Resource& resource : model.resources) {
    if (resource.is_table && !resource.is_optional)
      info.tables.push_back(datapackage::describe(model, resource, control));
  }
  return info;
}

Inferred Package::infer(const InferOptions& options) const { return datapackage::infer(*state_->model, options); }

Rows Package::query(const std::string& sql, const Control& control) const {
  return datapackage::query(state_->model, sql, control);
}

ConvertReport Package::convert(const std::filesystem::path& dest, const ConvertOptions& options) const {
  return datapackage::convert(*state_->model, dest, options);
}

Package Package::scope(const ScopeOptions& options) const {
  const datapackage::Model& model = *state_->model;
  PackageOptions part = model.options;
  part.control = options.control;
  part.frames = datapackage::scope(state_->model, options, true);
  std::erase_if(part.narrowed, [&](const std::string& name) { return !part.frames.contains(name); });
  for (const auto& each : options.columns) part.narrowed.push_back(datapackage::table_named(model, each.first).name);
  if (options.tables) part.tables = base::pluck(part.frames, &decltype(part.frames)::value_type::first);
  return Package(model.url.empty() ? model.source : base::Path(model.url), part);
}

std::map<std::string, Frame> Package::scoped_tables(const ScopeOptions& options) const {
  return datapackage::scope(state_->model, options, false);
}

double Package::estimated_seconds(Operation operation) const {
  return datapackage::estimated_seconds(*state_->model, operation);
}

void Package::refuse_own_file(const std::filesystem::path& path) const {
  datapackage::refuse_own_file(*state_->model, path);
}

void Inferred::save(const std::filesystem::path& to) const {
  base::save_output(to, [&](base::File& file) { file.write(descriptor); });
}

void ValidationReport::save_html(const std::filesystem::path& path) const {
  base::save_output(path, [&](base::File& file) { file.write(to_html()); });
}

}  // namespace stipule
