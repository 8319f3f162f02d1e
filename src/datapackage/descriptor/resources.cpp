#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "io/table_folders.hpp"
#include "text/csv_options.hpp"
#include "text/inconclusive.hpp"

namespace stipule::datapackage {
namespace {

bool is_spreadsheet(const std::string& format) {
  return base::is_any_of(format, "xlsx", "xls", "xlsm", "ods", "numbers");
}
bool is_table_format(const std::string& format) {
  return base::is_any_of(format, "csv", "tsv", "parquet", "duckdb") || is_spreadsheet(format);
}
bool is_json_format(const std::string& format) { return base::is_any_of(format, "json", "jsonl", "ndjson"); }

struct FileName {
  std::string stem;
  std::string format;
  std::string compression;
};

FileName parse_name(const std::string& path) {
  base::Path name = base::Path(plain_path(path)).filename();
  const auto take_suffix = [&] {
    const std::string suffix = base::lower(name.extension().string());
    name = name.stem();
    return suffix.substr(suffix.empty() ? 0 : 1);
  };
  FileName parsed{.format = take_suffix()};
  if (base::is_any_of(parsed.format, "gz", "zip", "bz2", "xz", "zst"))
    parsed.compression = std::exchange(parsed.format, take_suffix());
  parsed.stem = name.string();
  return parsed;
}

std::string format_of(const Json& json, const std::string& by_name) {
  static const std::map<std::string, std::string> kMediaTypes = {{"text/csv", "csv"},
                                                                 {"text/tab-separated-values", "tsv"},
                                                                 {"application/json", "json"},
                                                                 {"application/vnd.apache.parquet", "parquet"}};
  std::string stated = base::lower(text_member(json, "format"));
  if (!base::is_any_of(stated, "", "gz", "zip", "inline")) return stated;
  const auto media = kMediaTypes.find(base::lower(base::split(text_member(json, "mediatype") + ";", ';')[0]));
  return media != kMediaTypes.end() && !is_table_format(by_name) ? media->second : by_name;
}

void put_out_of_reach(Resource& resource, std::string cause) {
  resource.availability = Availability::OutOfReach;
  resource.cause = std::move(cause);
}

// Runs a search for a resource's Parquet files, which may refuse them.
void unless_managed(Resource& resource, const Notes& notes, const std::function<void()>& find) {
  try {
    find();
  } catch (const text::Inconclusive& error) {
    resource.is_table = true;
    resource.format = "parquet";
    put_out_of_reach(resource, error.what());
    notes.not_checked(resource.cause);
  }
}

bool is_safe(Resource& resource, const Store& store, const Notes& notes) {
  for (const std::string& path : resource.paths) {
    const std::string fault = is_url(path) ? "" : path_fault(store, path);
    if (fault.empty()) continue;
    put_out_of_reach(resource, fmt::format("{} is not read: {}", shown(without_secrets(path)), fault));
    notes.add(Severity::Error, "structural.unsafe_path", resource.cause,
              "name a file inside the package, by its path from the descriptor", {{"path", without_secrets(path)}});
    return false;
  }
  return true;
}

void find_files(Resource& resource, const Model& model, const Notes& notes) {
  const Store& store = *model.store;
  if (!is_safe(resource, store, notes)) return;
  const bool has_checks = resource.is_table || member(resource.described, "hash") != nullptr;
  for (const std::string& path : resource.paths) {
    if (!is_url(path) || (store.fetches(path) && (has_checks || path.ends_with('/')))) continue;
    put_out_of_reach(resource, fmt::format("{} is remote, and is not fetched", shown(without_secrets(path))));
    if (has_checks) notes.not_checked(resource.cause, std::string(kFetchHint));
    return;
  }
  if (resource.format == "duckdb" && model.is_database && resource.paths.size() == 1) return;
  // A URL of one table may be signed for that file alone, so nothing beside it is asked for.
  if (!model.url.empty() && !model.only_file.empty() && resource.paths != Names{model.only_file}) {
    resource.availability = Availability::Absent;
    return;
  }
  if (std::ranges::all_of(resource.paths, [&](const std::string& path) { return store.has(path); })) {
    if (resource.format == "parquet") refuse_managed_files(model, resource.paths);
    return;
  }
  const std::string folder = resource.paths[0].substr(0, resource.paths[0].find_last_not_of('/') + 1);
  const Names files = resource.paths.size() == 1 ? parquet_beneath(model, folder) : Names();
  if (files.empty()) {
    resource.availability = Availability::Absent;
    return;
  }
  resource.paths = files;
  resource.folder = folder;
  resource.format = "parquet";
  resource.is_table = true;
  is_safe(resource, store, notes);
}

// Leaves one of the four formats that are read, or says why the table is not.
void settle_format(Resource& resource, const Notes& notes) {
  if (!resource.is_readable_table()) return;
  std::string& delimiter = resource.dialect.csv.delimiter;
  if (base::is_any_of(resource.format, "tsv", "tab") && delimiter.empty()) delimiter = "\t";
  if (base::is_any_of(resource.format, "", "tsv", "tab", "txt", "psv", "dat", "text")) resource.format = "csv";
  if (is_spreadsheet(resource.format)) {
    put_out_of_reach(resource, "it is a spreadsheet");
  } else if (!is_table_format(resource.format) && !is_json_format(resource.format)) {
    put_out_of_reach(resource, fmt::format("tables in the format {} are not read", shown(resource.format)));
  } else if (!base::is_any_of(resource.compression, "", "gz", "zip")) {
    put_out_of_reach(resource, fmt::format("the compression {} is not read", shown(resource.compression)));
  }
  if (!resource.is_readable_table()) notes.not_checked(resource.cause, "save it as CSV or Parquet");
}

// Writes out the object that `key` gives or names, and reads it.
void read_part(Resource& resource, const std::string& key, References& references, const Notes& notes,
               const std::function<void(const Json&)>& read) {
  const Json* given = member(resource.described, key);
  if (given == nullptr) return;
  const std::string subject = fmt::format("its {} cannot be used: ", key);
  try {
    Json whole = references.written_out(*given);
    if (!whole.is_object()) fail_invalid("it must be an object, or the path of one");
    read(whole);
    resource.described[key] = std::move(whole);
    return;
  } catch (const References::Remote& error) {
    notes.not_checked(subject + error.what(), std::string(kFetchHint));
  } catch (const text::Inconclusive& error) {
    notes.not_checked(subject + error.what());
  } catch (const References::Unsafe& error) {
    notes.add(Severity::Error, "structural.unsafe_path", subject + error.what());
  } catch (const Error& error) {
    // A server that fails says nothing of the descriptor.
    if (error.kind() == ErrorKind::Io && references.store().uses_network()) throw;
    notes.fault(subject + error.what());
  }
  resource.has_unread_part = true;
}

void read_location(Resource& resource, const Notes& notes) {
  const Keys keys(resource.described, notes);
  resource.paths = keys.texts(member(resource.described, "path") != nullptr ? "path" : "url").value_or(Names());
  const Json* data = member(resource.described, "data");
  if (resource.paths.empty() == (data == nullptr)) notes.fault("it needs exactly one of `path` and `data`");
  if (resource.paths.empty() && data == nullptr) put_out_of_reach(resource, "it has no data");
  const FileName name = resource.paths.empty() ? FileName() : parse_name(resource.paths[0]);
  resource.format = format_of(resource.described, name.format);
  resource.compression = base::lower(keys.text("compression").value_or(name.compression));
  if (resource.compression == "gzip") resource.compression = "gz";
  if (base::is_any_of(resource.compression, "no", "none")) resource.compression.clear();
  if (!resource.paths.empty() || data == nullptr) return;
  if (!data->is_string()) resource.format = "json";
  if (resource.format.empty()) notes.fault("`data` that is text needs a `format` or a `mediatype`");
}

}  // namespace

Resource read_resource(const Json& json, const Model& model, References& references, const Notes& notes) {
  const bool is_new = is_version_2(*model.descriptor);
  Resource resource{.name = notes.table.value_or(""), .described = json};
  check_resource_metadata(json, is_new, references, notes);
  const bool is_given = model.options.frames.contains(resource.name);
  const bool is_placed = json.contains("path") || json.contains("url") || json.contains("data");
  if (is_placed || !is_given) read_location(resource, notes);
  const bool is_said_to_be =
      text_member(json, "type") == "table" ||
      text_member(json, "profile").find("tabular-data-resource") != std::string::npos ||
      text_member(*model.descriptor, "profile").find("tabular-data-package") != std::string::npos;
  const Json* data = member(json, "data");
  const bool has_inline_rows =
      data != nullptr && data->is_array() && !data->empty() &&
      std::all_of(data->begin(), data->end(), [](const Json& row) { return row.is_structured(); });
  resource.is_table = is_said_to_be || is_given || has_inline_rows || member(json, "schema") != nullptr ||
                      is_table_format(resource.format);
  if (resource.is_table) {
    const bool needs_schema = !is_new && is_said_to_be && text_member(json, "type").empty();
    if (needs_schema && member(json, "schema") == nullptr) notes.flaw("its profile asks for a `schema`");
    resource.encoding = Keys(json, notes).text("encoding").value_or(model.options.csv.encoding);
    resource.dialect = read_dialect(Json::object(), model.options.csv, notes);
    read_part(resource, "dialect", references, notes,
              [&](const Json& part) { resource.dialect = read_dialect(part, model.options.csv, notes); });
    read_part(resource, "schema", references, notes,
              [&](const Json& part) { resource.schema = read_schema(part, model.options, is_new, notes); });
  }
  if (!resource.paths.empty()) unless_managed(resource, notes, [&] { find_files(resource, model, notes); });
  settle_format(resource, notes);
  return resource;
}

Resource table_at(const std::string& path, const Model& model, const Notes& notes) {
  FileName name = parse_name(path);
  if (path == model.only_file && !model.options.format.empty()) name.format = model.options.format;
  Resource resource{.name = name.stem,
                    .is_table = true,
                    .paths = {path},
                    .format = name.format,
                    .compression = name.compression,
                    .encoding = model.options.csv.encoding};
  const Notes own{notes.issues, resource.name};
  resource.dialect = read_dialect(Json::object(), model.options.csv, own);
  if (resource.format == "parquet") refuse_managed_files(model, resource.paths);
  settle_format(resource, own);
  return resource;
}

bool is_table_file(const Store& store, const std::string& path) {
  const std::string format = parse_name(path).format;
  return is_table_format(format) || (is_json_format(format) && holds_json_rows(store, path, format));
}

std::vector<Resource> list_tables(const Model& model, const Notes& notes) {
  const Store& store = *model.store;
  std::vector<Resource> tables;
  const auto add = [&](Resource table) {
    const Notes own{notes.issues, table.name};
    if (base::find_by(tables, &Resource::name, table.name) != nullptr) {
      own.not_checked(fmt::format("{}, since another file gives a table of this name", shown(table.paths[0])),
                      "rename one, or write a descriptor");
    } else if (table.format == "duckdb" || is_safe(table, store, own)) {
      tables.push_back(std::move(table));
    }
  };
  const auto add_database = [&](const std::string& path) {
    for (const std::string& name : tables_in(model.backend, store.database(path))) {
      add({.name = name, .is_table = true, .paths = {path}, .format = "duckdb", .dialect = {.table = name}});
    }
  };
  const auto add_folder = [&](const std::string& name, const std::string& folder) {
    Resource table{.name = name, .is_table = true, .paths = {folder}, .folder = folder, .format = "parquet"};
    unless_managed(table, {notes.issues, name}, [&] { table.paths = parquet_beneath(model, folder); });
    if (!table.paths.empty()) add(std::move(table));
  };
  const Names names = model.is_database ? Names() : store.names();
  if (model.is_database) add_database(model.source.filename().string());
  if (is_one_parquet_table(model, names)) {
    add({.name = source_stem(model),
         .is_table = true,
         .paths = parquet_beneath(model, ""),
         .folder = ".",
         .format = "parquet"});
    return tables;
  }
  for (const std::string& name : names) {
    const FileName parsed = parse_name(name);
    if (name.starts_with('.') || name.starts_with("~$") || name == kDescriptorName || name == base::kStateFolder)
      continue;
    if (!store.has(name)) {
      if (!store.escapes(name) && !io::is_hidden_path(name))
        add_folder(parsed.format == "parquet" ? parsed.stem : name, name);
    } else if (parsed.format == "duckdb" && path_fault(store, name).empty()) {
      add_database(name);
    } else if (is_table_file(store, name)) {
      add(table_at(name, model, notes));
    }
  }
  return tables;
}

}  // namespace stipule::datapackage
