// Works out a resource's files, from its descriptor entry or by listing a store.
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "formats/options.hpp"
#include "io/table_folders.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {
namespace {

std::string format_of(const Json& json, const std::string& by_name) {
  std::string declared = base::lower(text_member(json, "format"));
  if (!base::is_any_of(declared, "", "gz", "zst", "zip", "inline")) return declared;
  const formats::FileFormat* media =
      formats::find_media_type(base::lower(base::split(text_member(json, "mediatype") + ";", ';')[0]));
  return media != nullptr && formats::find_format(by_name) == nullptr ? std::string(media->name) : by_name;
}

// Runs a search for a resource's files, and marks the resource unavailable if a table format manages them.
void find_unless_managed(Resource& resource, const IssueReporter& reporter, const std::function<void()>& find) {
  try {
    find();
  } catch (const text::Inconclusive& error) {
    resource.is_table = true;
    resource.format = "parquet";
    mark_unavailable(resource, error.what());
    reporter.not_checked(resource.cause);
  }
}

bool check_paths_are_safe(Resource& resource, const Store& store, const IssueReporter& reporter) {
  for (const std::string& path : resource.paths) {
    const std::string error = is_url(path) ? "" : unsafe_path_reason(store, path);
    if (error.empty()) continue;
    mark_unavailable(resource, fmt::format("{} is not read: {}", backquoted(without_secrets(path)), error));
    reporter.add(Severity::Error, "structural.unsafe_path", resource.cause,
                 "name a file inside the package, by its path from the descriptor", {{"path", without_secrets(path)}});
    return false;
  }
  return true;
}

void find_files(Resource& resource, const PackageModel& model, const IssueReporter& reporter) {
  const Store& store = *model.store;
  if (!check_paths_are_safe(resource, store, reporter)) return;
  const bool has_checks = resource.is_table || member(resource.descriptor, "hash") != nullptr;
  for (const std::string& path : resource.paths) {
    if (!is_url(path) || (store.fetches(path) && (has_checks || path.ends_with('/')))) continue;
    mark_unavailable(resource, fmt::format("{} is remote, and is not fetched", backquoted(without_secrets(path))));
    if (has_checks) reporter.not_checked(resource.cause, std::string(kFetchHint));
    return;
  }
  if (resource.format == "duckdb" && model.is_database && resource.paths.size() == 1) return;
  // A single table's URL may be signed for that file alone, so no sibling file is requested.
  if (!model.url.empty() && !model.single_file.empty() && resource.paths != Names{model.single_file}) {
    resource.availability = Availability::Absent;
    return;
  }
  if (std::ranges::all_of(resource.paths, [&](const std::string& path) { return store.has(path); })) {
    if (resource.format == "parquet") require_unmanaged_files(model, resource.paths);
    return;
  }
  const std::string folder = base::without_trailing_slashes(resource.paths[0]);
  const Names files = resource.paths.size() == 1 ? list_part_files(model, folder, PartNames::Any) : Names();
  if (files.empty()) {
    resource.availability = Availability::Absent;
    return;
  }

  resource.paths = files;
  resource.folder = folder;
  resource.format = format_of_parts(files);
  if (!std::exchange(resource.is_table, true))
    resource.dialect = read_dialect(Json::object(), model.options.csv, reporter);
  check_paths_are_safe(resource, store, reporter);
}

// Dereferences the `schema` or `dialect` property, and passes the object to `read`.
void read_linked_property(Resource& resource, const std::string& key, RefResolver& resolver,
                          const IssueReporter& reporter, const std::function<void(const Json&)>& read) {
  const Json* declared = member(resource.descriptor, key);
  if (declared == nullptr) return;
  const std::string subject = fmt::format("its {} cannot be used: ", key);
  try {
    Json resolved = resolver.dereference(*declared);
    if (!resolved.is_object()) fail_input("it must be an object, or the path of one");
    read(resolved);
    resource.descriptor[key] = std::move(resolved);
    return;
  } catch (const RefResolver::NotFetched& error) {
    reporter.not_checked(subject + error.what(), std::string(kFetchHint));
  } catch (const text::Inconclusive& error) {
    reporter.not_checked(subject + error.what());
  } catch (const RefResolver::UnsafePath& error) {
    reporter.add(Severity::Error, "structural.unsafe_path", subject + error.what());
  } catch (const Error& error) {
    // A server's failure is not an error in the descriptor.
    if (error.kind() == ErrorKind::Io && resolver.store().uses_network()) throw;
    reporter.descriptor_error(subject + error.what());
  }
  resource.has_unusable_schema = true;
}

void read_location(Resource& resource, const IssueReporter& reporter) {
  const PropertyReader properties(resource.descriptor, reporter);
  resource.paths = properties.texts(member(resource.descriptor, "path") != nullptr ? "path" : "url").value_or(Names());
  const Json* data = member(resource.descriptor, "data");
  if (resource.paths.empty() == (data == nullptr))
    reporter.descriptor_error("it needs exactly one of `path` and `data`");
  if (resource.paths.empty() && data == nullptr) mark_unavailable(resource, "it has no data");
  const formats::FileType name = formats::type_from_name(resource.paths.empty() ? "" : plain_path(resource.paths[0]));
  resource.format = format_of(resource.descriptor, name.format);
  resource.compression = base::lower(properties.text("compression").value_or(name.compression));
  if (resource.compression == "gzip") resource.compression = "gz";
  if (resource.compression == "zstd") resource.compression = "zst";
  if (base::is_any_of(resource.compression, "no", "none")) resource.compression.clear();
  if (!resource.paths.empty() || data == nullptr) return;
  if (!data->is_string()) resource.format = "json";
  if (resource.format.empty()) reporter.descriptor_error("`data` that is text needs a `format` or a `mediatype`");
}

}  // namespace

Resource read_resource(const Json& json, const PackageModel& model, RefResolver& resolver,
                       const IssueReporter& reporter) {
  const bool is_v2 = is_version_2(*model.descriptor);
  Resource resource{.name = reporter.table.value_or(""), .descriptor = json};
  check_resource_metadata(json, is_v2, resolver, reporter);
  const bool has_frame = model.options.frames.contains(resource.name);
  const bool has_location = json.contains("path") || json.contains("url") || json.contains("data");
  if (has_location || !has_frame) read_location(resource, reporter);
  const bool is_declared_table =
      text_member(json, "type") == "table" ||
      text_member(json, "profile").find("tabular-data-resource") != std::string::npos ||
      text_member(*model.descriptor, "profile").find("tabular-data-package") != std::string::npos;
  const Json* data = member(json, "data");
  const bool has_inline_rows =
      data != nullptr && data->is_array() && !data->empty() &&
      std::all_of(data->begin(), data->end(), [](const Json& row) { return row.is_structured(); });
  resource.is_table = is_declared_table || has_frame || has_inline_rows || member(json, "schema") != nullptr ||
                      (member(json, "dialect") != nullptr && member(json.at("dialect"), "property") != nullptr) ||
                      is_table_format(resource.format);
  if (resource.is_table) {
    const bool needs_schema = !is_v2 && is_declared_table && text_member(json, "type").empty();
    if (needs_schema && member(json, "schema") == nullptr)
      reporter.descriptor_warning("its profile asks for a `schema`");
    resource.encoding = PropertyReader(json, reporter).text("encoding").value_or(model.options.csv.encoding);
    resource.dialect = read_dialect(Json::object(), model.options.csv, reporter);
    read_linked_property(resource, "dialect", resolver, reporter, [&](const Json& object) {
      resource.dialect = read_dialect(object, model.options.csv, reporter);
    });
    read_linked_property(resource, "schema", resolver, reporter, [&](const Json& object) {
      resource.schema = read_schema(object, model.options, is_v2, reporter);
    });
  }
  if (!resource.paths.empty()) find_unless_managed(resource, reporter, [&] { find_files(resource, model, reporter); });
  settle_format(resource, model, reporter);
  // The standard's default is the first sheet. A bare schema names no sheet, and goes to the one that fits it.
  if (resource.dialect.sheet.empty() && resource.dialect.sheet_number == 0 && !model.has_bare_schema)
    resource.dialect.sheet_number = 1;
  return resource;
}

bool is_table_file(const Store& store, const std::string& path) {
  const std::string format = formats::type_from_name(plain_path(path)).format;
  return is_table_format(format) ||
         (formats::is_in_family(format, formats::FormatFamily::Json) && holds_json_rows(store, path));
}

std::vector<Resource> list_tables(const PackageModel& model, const IssueReporter& reporter) {
  const Store& store = *model.store;
  std::vector<Resource> tables;
  const auto add = [&](Resource table) {
    const IssueReporter table_reporter{reporter.issues, table.name};
    if (base::find_by(tables, &Resource::name, table.name) != nullptr) {
      table_reporter.not_checked(
          fmt::format("{}, since another file gives a table of this name", backquoted(table.paths[0])),
          "rename one, or write a descriptor");
    } else if (table.format == "duckdb" || check_paths_are_safe(table, store, table_reporter)) {
      tables.push_back(std::move(table));
    }
  };
  const auto add_database = [&](const std::string& path) {
    for (const std::string& name : tables_in(model.backend, store.attach_database(path))) {
      add({.name = name, .is_table = true, .paths = {path}, .format = "duckdb", .dialect = {.table = name}});
    }
  };
  const auto add_folder = [&](const std::string& name, const std::string& folder) {
    Resource table{.name = name, .is_table = true, .paths = {folder}, .folder = folder, .format = "parquet"};
    find_unless_managed(table, {reporter.issues, name}, [&] {
      table = table_of_parts(name, folder, list_part_files(model, folder, PartNames::Partitioned), model, reporter);
    });
    if (!table.paths.empty()) add(std::move(table));
  };
  const Names names = model.is_database ? Names() : store.names();
  if (model.is_database) add_database(model.source.filename().string());
  if (is_one_table(model, names)) {
    add(table_of_parts(source_stem(model), ".", list_part_files(model, "", PartNames::Partitioned), model, reporter));
    return tables;
  }
  for (const std::string& name : names) {
    const formats::FileType parsed = formats::type_from_name(name);
    if (name.starts_with('.') || name.starts_with("~$") || name == kDescriptorName || name == base::kStateFolder)
      continue;
    if (!store.has(name)) {
      if (!store.escapes(name) && !io::is_hidden_path(name))
        add_folder(formats::find_format(parsed.format) != nullptr ? parsed.stem : name, name);
    } else if (parsed.format == "duckdb" && unsafe_path_reason(store, name).empty()) {
      add_database(name);
    } else if (is_table_file(store, name) || (parsed.format == "json" && !model.options.csv.property.empty())) {
      for (Resource& table : tables_at(name, model, reporter)) add(std::move(table));
    }
  }
  return tables;
}

}  // namespace stipule::datapackage
