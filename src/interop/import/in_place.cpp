// Drafts for Parquet that stays where it is. Their columns are those of the files' footers and partition folders.
#include "datapackage/infer/infer.hpp"
#include "engine/catalog/bindings.hpp"
#include "engine/internal_api.hpp"
#include "engine/table/schema_mapping.hpp"
#include "interop/import/from_package.hpp"

namespace stipule::interop {
namespace {

using cel::ColumnType;
using datapackage::PackageModel;
using datapackage::Resource;

// The columns that a table's files have between them.
class ColumnUnion {
 public:
  void add_file(const std::string& path, const db::ParquetSummary& file) {
    ++files_;
    for (const cel::Field& column : file.columns) {
      Found& found = entry(column.name);
      if (!base::contains(file.untyped, column.name)) widen(found, column.type, path);
    }
    for (const auto& [name, value] : formats::partitions_in_path(path)) {
      if (cel::find_column(file.columns, name) != nullptr) continue;
      Found& found = entry(name);
      found.is_partition = true;
      if (value) found.folder_values.push_back(*value);
    }
  }

  void fill(ContractDraft& draft) const {
    for (const Found& found : columns_) {
      const ColumnType type = cel::with_scalars_changed(
          found.type.value_or(db::partition_column_type(found.folder_values)), nullptr,
          [](ColumnType& part, const ColumnType* /*other*/) { part = db::writable_type(part); });
      if (found.files < files_) {
        draft.mark_unsupported("the column " + backquoted(found.name),
                               fmt::format("only {} of the {} files have it", found.files, files_));
      } else if (!ColumnType::parse(type.name())) {
        draft.mark_unsupported("the column " + backquoted(found.name),
                               fmt::format("no contract can expose {}", type.name()));
      } else {
        draft.columns.push_back({found.name, type});
        if (found.is_partition) draft.partitioned_by.push_back(found.name);
      }
    }
  }

 private:
  struct Found {
    std::string name;
    std::optional<ColumnType> type;
    std::size_t files = 0;
    bool is_partition = false;
    Names folder_values;
  };

  Found& entry(const std::string& name) {
    const auto [position, is_new] = positions_.try_emplace(base::lower(name), columns_.size());
    if (is_new) columns_.push_back({name});
    ++columns_[position->second].files;
    return columns_[position->second];
  }

  static void widen(Found& found, const ColumnType& type, const std::string& path) {
    if (found.type && engine::is_readable_as(type, *found.type)) return;
    if (found.type && !engine::is_readable_as(*found.type, type))
      fail_input("{} is {} in {}, and {} in other files", backquoted(found.name), type.name(), backquoted(path),
                 found.type->name());
    found.type = type;
  }

  std::vector<Found> columns_;
  std::map<std::string, std::size_t> positions_;
  std::size_t files_ = 0;
};

// Says why a resource cannot be served where it is. It is empty if it can.
std::string in_place_error(const PackageModel& model, const Resource& resource) {
  if (!resource.is_table) return "it is no table";
  if (!resource.is_readable_table()) return resource.cause;
  if (resource.has_unusable_schema) return "its schema or dialect cannot be used";
  if (resource.format != "parquet" || !resource.compression.empty()) return "it is not Parquet";
  if (model.folder.empty() || !base::is_regular_file(model.folder / resource.paths.at(0)))
    return "its files are not in a local folder";
  return {};
}

// The file, or else the folder that has all the files.
base::Path table_location(const PackageModel& model, const Resource& resource) {
  if (!resource.folder.empty()) return base::canonical_path(model.folder / resource.folder);
  base::Path common = base::canonical_path(model.folder / resource.paths.at(0));
  for (const std::string& path : resource.paths) {
    while (!base::is_within(base::canonical_path(model.folder / path), common)) common = common.parent_path();
  }
  return common;
}

void bind_in_place(const InternalApi& api, const PackageModel& model, const Resource& resource, const Control& control,
                   ContractDraft& draft) {
  const base::Path location = table_location(model, resource);
  const base::Path root = base::canonical_path(api.workspace().root());
  draft.binding = (base::is_within(location, root) ? location.lexically_relative(root) : location).string() +
                  (base::is_folder(location) ? "/" : "");
  const auto snapshot =
      storage::open_table({.uri = io::Uri::of(location)}, api.workspace().catalogs())->open_snapshot();
  // A binding serves its whole folder, which must not bring in rows that the descriptor leaves out.
  if (snapshot->files().size() != resource.paths.size()) {
    fail_input("{} has {}, and {} would serve {}; give its files a folder of their own", backquoted(resource.name),
               base::pluralize(std::ssize(resource.paths), "file"), base::backquoted_path(location.string()),
               snapshot->files().size());
  }
  const db::Session session = api.open_session(control);
  ColumnUnion columns;
  for (const storage::DataFile& file : snapshot->files())
    columns.add_file(file.path, db::inspect_file(session, snapshot->locate(file.path)));
  columns.fill(draft);
}

// Files such as `part-0.parquet` and `part-1.parquet` are one table, where a package takes each for its own.
bool is_one_table_in_parts(const InternalApi& api, const PackageModel& model) {
  if (model.descriptor || model.resources.size() < 2) return false;
  const db::Session session = api.open_session();
  const auto names_of = [&](const Resource& part) {
    return base::pluck(db::inspect_parquet(session, model.folder / part.paths.at(0)).columns, &cel::Field::name);
  };
  const auto is_numbered_file = [&](const Resource& part) {
    return in_place_error(model, part).empty() && part.folder.empty() && std::ranges::any_of(part.name, base::is_digit);
  };
  if (!std::ranges::all_of(model.resources, is_numbered_file)) return false;
  const Names first = names_of(model.resources[0]);
  return std::ranges::all_of(model.resources, [&](const Resource& part) { return names_of(part) == first; });
}

std::vector<Resource> tables_of(const InternalApi& api, const PackageModel& model, Names& notes) {
  if (!is_one_table_in_parts(api, model)) return model.resources;
  Resource whole = model.resources[0];
  whole.name = datapackage::package_name(model);
  whole.paths.clear();
  for (const Resource& part : model.resources) whole.paths.push_back(part.paths.at(0));
  notes.push_back(
      fmt::format("the {} files have the same columns, so they are taken as one table", whole.paths.size()));
  return {whole};
}

}  // namespace

PackageImport in_place_drafts(const Engine& engine, const base::Path& source, const ImportOptions& options,
                              ImportReport& report) {
  PackageOptions package_options = options.package;
  package_options.control = options.control;
  PackageImport result{datapackage::load(source, package_options)};
  const PackageModel& model = *result.model;
  for (const Resource& resource : tables_of(InternalApi(engine), model, report.notes)) {
    if (const std::string error = in_place_error(model, resource); !error.empty()) {
      report.left_behind.push_back(fmt::format("the resource {}: {}", backquoted(resource.name), error));
      continue;
    }
    ContractDraft& draft = result.drafts.emplace_back(blank_draft(model, resource, options, report));
    bind_in_place(InternalApi(engine), model, resource, options.control, draft);
    add_schema_rules(model, resource, draft, report.notes);
  }
  if (result.drafts.empty())
    fail_input("--in-place needs Parquet files, and there are none{}",
               report.left_behind.empty() ? "" : " (" + report.left_behind[0] + ")");
  return result;
}

}  // namespace stipule::interop
