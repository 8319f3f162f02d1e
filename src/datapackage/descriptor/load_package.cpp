// Opens a source and builds its PackageModel from the descriptor, the files found, and the input frames.
#include "base/strings.hpp"
#include "datapackage/descriptor/descriptor.hpp"
#include "formats/input_files.hpp"
#include "formats/options.hpp"
#include "io/table_folders.hpp"

namespace stipule::datapackage {
namespace {

class PackageLoader {
 public:
  explicit PackageLoader(PackageModel& model)
      : model_(model), fetcher_(model.options.fetcher.value_or(Fetcher())), reporter_{model.issues} {
    model.options.fetcher = fetcher_;
  }

  void run() {
    open_source();
    const SourceLocation spec(model_.options.spec);
    const bool has_text = !model_.options.descriptor.empty();
    const bool has_spec = !has_text && !spec.display_path.empty();
    model_.store = with_urls(model_.backend, fetcher_, model_.store, !(has_spec ? spec.url : model_.url).empty());
    if (has_text) {
      read_descriptor(*model_.store, descriptor_.empty() ? std::string(kDescriptorName) : descriptor_,
                      model_.options.descriptor);
      if (!model_.folder.empty() && !descriptor_.empty()) model_.descriptor_path = model_.folder / descriptor_;
    } else if (has_spec) {
      const auto [store, name] = open_document(model_.backend, fetcher_, spec);
      read_descriptor(*store, name);
      if (spec.url.empty())
        model_.descriptor_path = base::is_folder(spec.display_path) ? spec.display_path / name : spec.display_path;
    } else if (!descriptor_.empty()) {
      read_descriptor(*model_.store, descriptor_);
      model_.descriptor_name = descriptor_;
      if (!model_.folder.empty()) model_.descriptor_path = model_.folder / descriptor_;
    } else {
      reporter_.add(Severity::Info, "structural.spec_missing",
                    "there is no descriptor, so no value is checked against a schema",
                    "`stipule package infer` writes one");
    }
    if (has_text || has_spec || descriptor_.empty()) add_discovered(!has_text || descriptor_.empty());
    for (const Resource& resource : model_.resources) record_declared_paths(resource);
    add_frames();
    narrow_schemas(model_);
    if (!model_.descriptor && model_.resources.empty()) {
      fail_input("`{}` {}holds no {}, and no CSV, JSON, Parquet, Arrow or DuckDB file, or workbook",
                 base::printable(model_.source.string()), model_.url.empty() ? "" : "is absent, or ", kDescriptorName);
    }
    filter_to_selected();
    report_absent();
  }

 private:
  void open_source() {
    const base::Path& source = model_.source;
    const std::string& format = model_.options.format;
    if (!base::is_any_of(format, "", "zipcsv") && formats::find_format(format) == nullptr)
      fail_input("{} is no format; there are csv, tsv, json, jsonl, xlsx, ods, parquet, arrow, duckdb and zipcsv",
                 backquoted(format));
    if (source.empty() && (!model_.options.frames.empty() || !model_.options.descriptor.empty())) {
      model_.store = listed_store(model_.backend, {});
      return;
    }
    const bool is_remote = !model_.url.empty();
    std::error_code ignored;
    if (!is_remote && (source == "-" || std::filesystem::is_fifo(source, ignored))) return open_pipe();
    if (!is_remote && formats::is_glob(source)) {
      model_.folder = formats::glob_root(source);
      model_.store = folder_store(model_.backend, model_.folder);
      is_glob_ = true;
      return;
    }
    const auto [folder, name] = is_remote ? open_remote(model_.backend, fetcher_, model_.url) : open_local();
    const std::string suffix = format.empty() ? base::lower(base::Path(name).extension().string())
                                              : (format == "zipcsv" ? ".zip" : "." + format);
    model_.is_database = !name.empty() && suffix == ".duckdb";
    if (model_.is_database || (!name.empty() && suffix == ".zip")) {
      const base::Path file = is_remote ? folder->local_file(name) : source;
      model_.store = (model_.is_database ? duckdb_store : zip_store)(model_.backend, file, source);
    } else {
      model_.store = folder;
      if (!is_remote) model_.folder = name.empty() ? source : (source.has_parent_path() ? source.parent_path() : ".");
      if (!name.empty()) {
        (is_descriptor(name, suffix) ? descriptor_ : model_.single_file) = name;
        return;
      }
    }
    find_descriptor();
  }

  void find_descriptor() {
    for (const std::string standard_name : {kDescriptorName.data(), "datapackage.yaml", "datapackage.yml"}) {
      if (descriptor_.empty() && model_.store->has(standard_name) && !model_.store->escapes(standard_name))
        descriptor_ = standard_name;
    }
  }

  // A pipe can be read only once, and finding a header and the types takes several passes.
  void open_pipe() {
    const std::string name = "stdin";
    const auto stream = text::pipe_stream(model_.source);
    const formats::TableFile file = formats::local_file(model_.backend.scratch().copy_of(*stream), name);
    const bool is_zip = formats::recognise(file, {}, model_.backend.scratch()).compression == "zip";
    model_.store = is_zip ? zip_store(model_.backend, file.path(), name) : listed_store(model_.backend, {{name, file}});
    if (!is_zip) model_.single_file = name;
    find_descriptor();
  }

  [[nodiscard]] Resource globbed_table() const {
    Names paths = formats::glob_matches(model_.source);
    if (paths.empty()) fail_input("no file matches {}", base::backquoted_path(model_.source.string()));
    const auto format_of = [](const std::string& path) { return formats::type_from_name(path).format; };
    if (format_of(paths[0]) == "parquet") {
      const Names live = list_part_files(model_, "", PartNames::Any);
      std::erase_if(paths, [&](const std::string& path) {
        return format_of(path) == "parquet" && !std::ranges::binary_search(live, path);
      });
    }
    for (const std::string& path : paths) {
      if (format_of(path) != format_of(paths[0]))
        fail_input(
            "{} and {} differ in format, so they are not the parts of one table; `stipule package merge` joins such "
            "files",
            backquoted(paths[0]), backquoted(path));
    }
    if (paths.empty()) fail_input("no live file matches {}", base::backquoted_path(model_.source.string()));
    Resource table = table_of_parts(source_stem(model_), ".", paths, model_, reporter_);
    if (formats::find_format(format_of(paths[0])) == nullptr && !io::starts_as_parquet(model_.folder / paths[0]))
      table.format = "csv";
    return table;
  }

  [[nodiscard]] OpenedSource open_local() const {
    const base::Path& source = model_.source;
    if (!base::exists(source)) fail_input("there is no file or folder `{}`", base::printable(source.string()));
    if (base::is_folder(source)) return {folder_store(model_.backend, source), ""};
    return {folder_store(model_.backend, source.parent_path()), source.filename().string()};
  }

  [[nodiscard]] bool is_descriptor(const std::string& name, const std::string& suffix) const {
    return base::is_any_of(suffix, ".yaml", ".yml") ||
           (suffix == ".json" && model_.options.csv.property.empty() && !holds_json_rows(*model_.store, name));
  }

  void read_descriptor(const Store& store, const std::string& name, const std::string& text = {}) {
    RefResolver resolver(store, name, text);
    Json& descriptor = model_.descriptor.emplace(resolver.document(name));
    if (!model_.single_file.empty() && member(descriptor, "fields") != nullptr) {
      const Json table = {{"name", table_at(model_.single_file, model_, model_.options.csv, {ignored_}).name},
                          {"path", model_.single_file},
                          {"schema", name}};
      model_.has_bare_schema = true;
      descriptor = {{"$schema", kProfileOfVersion2}, {"resources", Json::array({table})}};
    }
    const Json* entries = member(descriptor, "resources");
    if (entries == nullptr || !entries->is_array())
      fail_input(
          "`{}` is no descriptor: it needs `resources`, a list. If it has rows under a key, say `--property KEY`",
          base::printable(store.display_path(name)));
    if (entries->empty()) reporter_.descriptor_error("`resources` needs at least one entry");
    check_package_metadata(descriptor, resolver, reporter_);
    std::set<std::string> names;
    for (std::size_t i = 0; i < entries->size(); ++i) {
      const std::string declared_name = text_member((*entries)[i], "name");
      std::string unique = declared_name;
      while (unique.empty() || !names.insert(unique).second)
        unique = fmt::format("{}_{}", unique.empty() ? "resource" : unique, i + 1);
      const IssueReporter resource_reporter{model_.issues, unique};
      if (unique != declared_name)
        resource_reporter.descriptor_error(fmt::format("resource {} needs a `name` of its own", i + 1));
      if (!(*entries)[i].is_object()) continue;
      model_.resources.push_back(read_resource((*entries)[i], model_, resolver, resource_reporter));
      model_.resources.back().position = i;
    }
  }

  void record_declared_paths(const Resource& resource) {
    for (const std::string& path : resource.folder.empty() ? resource.paths : Names{resource.folder}) {
      const std::string normal = base::Path(path).lexically_normal().string();
      model_.declared_paths.insert(base::without_trailing_slashes(normal));
    }
  }

  static void adopt_files(Resource& declared, const Resource& found) {
    declared.availability = found.availability;
    declared.is_matched_by_name = true;
    declared.cause = found.cause;
    declared.paths = found.paths;
    declared.folder = found.folder;
    declared.compression = found.compression;
    if (std::exchange(declared.format, found.format) != found.format || !found.dialect.table.empty())
      declared.dialect = found.dialect;
    if (!found.dialect.sheet.empty()) declared.dialect.sheet = found.dialect.sheet;
    // The declared hash and size describe another file.
    declared.descriptor.erase("hash");
    declared.descriptor.erase("bytes");
  }

  // Assigns a discovered file to the table that is declared with its path, or else with its name.
  Resource* match_to_declared(const Resource& found) {
    std::vector<Resource>& all = model_.resources;
    for (Resource& declared : all) {
      const bool has_it =
          std::ranges::any_of(found.paths, [&](const auto& path) { return base::contains(declared.paths, path); });
      if (declared.position && has_it && declared.availability != Availability::Absent &&
          (found.format != "duckdb" || declared.name == found.name) &&
          (found.dialect.sheet.empty() ||
           base::is_any_of(fold_label(declared.dialect.sheet), "", fold_label(found.dialect.sheet))))
        return &declared;
    }
    for (Resource& declared : all) {
      const bool is_match = declared.name == found.name || (!model_.single_file.empty() && all.size() == 1) ||
                            (!declared.paths.empty() && base::Path(declared.paths[0]).filename() == found.paths[0]);
      const bool is_free = declared.availability != Availability::Present || !model_.single_file.empty();
      if (!declared.position || !declared.is_table || !is_match || !is_free) continue;
      adopt_files(declared, found);
      return &declared;
    }
    return nullptr;
  }

  void report_undeclared(const Resource& found) {
    std::map<std::string, CallerValue> extra;
    if (!found.paths.empty())
      extra = {{"path", found.folder.empty() ? found.paths[0] : found.folder}, {"format", found.format}};
    IssueReporter{model_.issues, found.name}.add(Severity::Warning, "structural.unexpected_resource",
                                                 "no descriptor declares this table", "", extra);
  }

  void add_frames() {
    for (const auto& [name, frame] : model_.options.frames) {
      const bool is_new = base::find_by(model_.resources, &Resource::name, name) == nullptr;
      if (is_new) model_.resources.push_back({.name = name, .availability = Availability::Absent});
      Resource& resource = *base::find_by(model_.resources, &Resource::name, name);
      substitute_frame(resource, frame, model_);
      if (is_new) report_undeclared(resource);
    }
  }

  [[nodiscard]] std::vector<Resource> discover() const {
    if (is_glob_) return {globbed_table()};
    if (model_.single_file.empty()) return list_tables(model_, reporter_);
    // A workbook gives a lone declared table the one sheet that fits it.
    if (model_.resources.size() == 1) return {table_at(model_.single_file, model_, model_.options.csv, reporter_)};
    return tables_at(model_.single_file, model_, reporter_);
  }

  void add_discovered(bool with_undeclared) {
    const bool is_single_file = !model_.single_file.empty();
    std::vector<Resource> discovered = discover();
    const bool selects = is_single_file && !model_.options.tables;
    if (selects) model_.options.tables.emplace();
    std::ranges::sort(discovered, {}, &Resource::name);
    for (Resource& found : discovered) {
      const Resource* declared = match_to_declared(found);
      if (selects) model_.options.tables->push_back(declared != nullptr ? declared->name : found.name);
      if (declared != nullptr || !with_undeclared) continue;
      report_undeclared(found);
      if (base::find_by(model_.resources, &Resource::name, found.name) == nullptr)
        model_.resources.push_back(std::move(found));
    }
  }

  void filter_to_selected() {
    // This is the GMNS convention: once any resource is marked `required`, the others are optional.
    has_optional_ = std::ranges::any_of(model_.resources, is_marked_required);
    for (const Resource& resource : model_.resources) check_foreign_key_targets(resource);
    if (!model_.options.tables) return;
    const Names& selected = *model_.options.tables;
    for (const std::string& name : selected) {
      if (base::find_by(model_.resources, &Resource::name, name) != nullptr) continue;
      fail_no_table(name, base::pluck(model_.resources, &Resource::name));
    }
    model_.unloaded = base::pluck(model_.resources, &Resource::name);
    std::erase_if(model_.unloaded, [&](const std::string& name) { return base::contains(selected, name); });
    std::erase_if(model_.resources, [&](const Resource& resource) { return !base::contains(selected, resource.name); });
    std::erase_if(model_.issues,
                  [&](const Issue& issue) { return issue.table && !base::contains(selected, *issue.table); });
  }

  static bool is_marked_required(const Resource& resource) {
    const Json* mark = member(resource.descriptor, "required");
    return mark != nullptr && *mark == true;
  }

  void check_foreign_key_targets(const Resource& resource) const {
    if (has_optional_ || !resource.schema) return;
    for (const ForeignKey& key : resource.schema->foreign_keys) {
      if (base::find_by(model_.resources, &Resource::name, key.table) != nullptr) continue;
      IssueReporter{model_.issues, resource.name}.descriptor_error(
          fmt::format("a foreign key refers to {}, which is no resource of the package", backquoted(key.table)),
          base::suggestion(key.table, base::pluck(model_.resources, &Resource::name)));
    }
  }

  void report_absent() {
    for (Resource& resource : model_.resources) {
      if (resource.availability != Availability::Absent) continue;
      const auto exists = [&](const std::string& path) { return model_.store->has(path); };
      const std::string& path = *std::ranges::find_if_not(resource.paths, exists);
      resource.cause = fmt::format("{} is missing", base::backquoted_path(model_.store->display_path(path)));
      resource.is_optional =
          has_optional_ && !is_marked_required(resource) && std::ranges::none_of(resource.paths, exists);
      const IssueReporter resource_reporter{model_.issues, resource.name};
      if (resource.is_optional) {
        resource_reporter.add(Severity::Info, "structural.missing_optional_resource",
                              "this optional resource is absent");
      } else {
        resource_reporter.add(Severity::Error, "structural.missing_required_resource", "this resource is absent");
        resource_reporter.add(Severity::Error, "structural.missing_file", resource.cause,
                              "put the file there, or mend its `path`", {{"path", without_secrets(path)}});
      }
    }
  }

  PackageModel& model_;
  Fetcher fetcher_;
  IssueReporter reporter_;
  std::vector<Issue> ignored_;
  std::string descriptor_;
  bool has_optional_ = false;
  bool is_glob_ = false;
};

}  // namespace

void check_options(const PackageOptions& options) {
  formats::validate_csv_options(options.csv);
  if (!options.fields_match.empty() && !is_fields_match(options.fields_match))
    fail_request("--fields-match: it must be one of exact, equal, subset, superset and partial");
}

std::shared_ptr<PackageModel> load(const base::Path& source, const PackageOptions& options) {
  check_options(options);
  const SourceLocation location(source);
  auto model = std::make_shared<PackageModel>(location, options);
  if (location.is_database) model->options.format = "duckdb";
  PackageLoader(*model).run();
  return model;
}

}  // namespace stipule::datapackage
