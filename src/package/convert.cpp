#include "package/convert.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/archives.hpp"
#include "package/guess.hpp"
#include "package/infer.hpp"
#include "package/validate.hpp"
#include "package/write_tables.hpp"

namespace stipule::package {
namespace {

constexpr std::size_t kLongestFileStem = 200;

class Conversion {
 public:
  Conversion(const Model& model, const base::Path& dest, const ConvertOptions& options)
      : model_(model),
        control_(options.control),
        destination_(model, dest, options),
        format_(destination_.format() == "zipcsv" ? "csv" : destination_.format()),
        report_{.source = model.source.string(), .dest = dest.string(), .format = destination_.format(),
                .replaced_source = destination_.is_the_source()} {}

  ConvertReport run() {
    // Nothing is made until every cell has been read once.
    for (const Resource& resource : model_.resources) look_at(resource);
    base::make_folders(destination_.path().parent_path());
    const io::Scratch scratch(destination_.path().parent_path());
    folder_ = scratch.path() / "package";
    base::make_folders(folder_);
    staged_ = folder_store(model_.backend, folder_);
    const base::Path file = scratch.path() / "package.packed";
    if (format_ == "duckdb") open_database(file);

    for (const Resource& resource : model_.resources) {
      if (!resource.is_readable_table()) copy_files(resource.paths);
    }
    Json descriptor = model_.descriptor.value_or(Json{{"$schema", kProfileOfVersion2}, {"name", package_name(model_)}});
    for (const std::string_view key : {"$schema", "profile"}) copy_files({text_member(descriptor, key)});
    Json& entries = descriptor["resources"] = Json::array();
    for (const Resource& resource : model_.resources) {
      if (resource.availability == Availability::Absent && !destination_.is_the_source()) continue;
      entries.push_back(resource.is_readable_table() ? write_table(tables_.at(resource.name)) : other_entry(resource));
    }
    if (!destination_.is_the_source() && model_.options.tables) drop_keys_to_others(entries);
    create(std::string(kDescriptorName)).write(document_text(descriptor));

    if (destination_.is_the_source() && destination_.format() == "zipcsv") keep_other_members();
    if (destination_.format() == "zipcsv") io::write_zip(file, folder_, io::files_beneath(folder_));
    if (format_ == "duckdb") close_database();
    destination_.swap_in(base::exists(file) ? file : folder_);
    return report_;
  }

 private:
  void look_at(const Resource& resource) {
    const bool is_unsafe = std::ranges::any_of(
        resource.paths, [&](const auto& path) { return !is_url(path) && !path_fault(*model_.store, path).empty(); });
    if (is_unsafe || (resource.availability == Availability::Absent && !resource.is_optional)) {
      fail_invalid("{} cannot be converted: {}", shown(resource.name), resource.cause);
    }
    if (resource.is_table && resource.availability == Availability::OutOfReach) {
      report_.notes.push_back(fmt::format("{} is kept as it is: {}", shown(resource.name), resource.cause));
    }
    if (!resource.is_readable_table()) return;
    Surveyed table = survey_for_writing(model_, resource, format_ == "csv", control_, report_.notes);
    report_.rows[resource.name] = table.facts.rows;
    if (table.facts.blank_rows > 0)
      report_.notes.push_back(
          fmt::format("{}: passed over {}", shown(resource.name), base::counted(table.facts.blank_rows, "blank row")));
    tables_.emplace(resource.name, std::move(table));
  }

  base::File create(const std::string& path) {
    if (base::exists(folder_ / path)) fail_invalid("two of the package's files would be named {}", shown(path));
    base::make_folders((folder_ / path).parent_path());
    return base::File::create(folder_ / path);
  }

  void copy_files(const Names& paths) {
    for (const std::string& path : paths) {
      if (are_own_files(*model_.store, {path}) && !staged_->has(path)) copy_file(path);
    }
  }

  void copy_file(const std::string& path) {
    base::File copy = create(path);
    text::for_each_block(*model_.store->open(path), [&](std::string_view block) { copy.write(block); });
  }

  // A zip keeps its other files, as a folder does.
  void keep_other_members() {
    for (const std::string& path : model_.store->beneath("")) {
      if (destination_.replaces(path) || staged_->has(path)) continue;
      if (path.starts_with('/') || base::contains(base::split(path, '/'), "..")) {
        fail_invalid("the zip holds {}, which climbs out of it, so it is not written over", shown(path));
      }
      copy_file(path);
    }
  }

  [[nodiscard]] Json other_entry(const Resource& resource) const {
    Json entry = resource.position ? resource.described : Json{{"name", resource.name}, {"path", resource.paths[0]}};
    const bool is_copied = !resource.paths.empty() && std::ranges::all_of(resource.paths, [&](const auto& path) {
      return !is_url(path) && staged_->has(path);
    });
    if (is_copied && (entry.contains("hash") || entry.contains("bytes"))) refresh_hash(*staged_, resource.paths, entry);
    return entry;
  }

  // The schema stays as it was declared, but for what the options said and for the missing values that CSV needs.
  static Json schema_json(const Surveyed& table) {
    const Resource& resource = table.resource;
    Json schema = resource.schema ? resource.described.at("schema") : Json{{"fields", Json::array()}};
    const Names usual = resource.schema ? resource.schema->missing_values : Names{""};
    for (const TableColumn& column : table.columns) {
      if (!resource.schema) schema["fields"].push_back(field_json(column.field, usual));
      if (!column.declared || !schema["fields"][*column.declared].is_object()) continue;
      Json& declared = schema["fields"][*column.declared];
      const Json used = field_json(column.field, usual);
      for (const std::string_view key : {"format", "decimalChar", "groupChar"}) {
        if (used.contains(key) && base::is_any_of(text_member(declared, key), "", "default"))
          declared[key] = used.at(key);
      }
      if (column.field.missing_values != resource.schema->fields[*column.declared].missing_values)
        declared["missingValues"] = column.field.missing_values;
    }
    return schema;
  }

  Json write_table(const Surveyed& table) {
    const Resource& resource = table.resource;
    Json entry = resource.position ? resource.described : Json{{"name", resource.name}, {"type", "table"}};
    for (const std::string_view key :
         {"data", "url", "dialect", "compression", "innerpath", "encoding", "mediatype", "bytes"})
      entry.erase(key);
    std::string stem = base::percent_encode(resource.name).substr(0, kLongestFileStem);
    if (stem.starts_with('.')) stem.replace(0, 1, "%2E");
    const std::string path = format_ == "duckdb" ? destination_.path().filename().string() : stem + "." + format_;
    entry.update({{"name", resource.name}, {"path", path}, {"format", format_}});
    if (format_ == "csv") {
      base::File file = create(path);
      write_csv(model_, table, control_, file);
      entry.update({{"mediatype", "text/csv"}, {"encoding", "utf-8"}});
    } else {
      store_typed(table, path, entry);
    }
    // A schema of Table Schema's few types would hide the file's own.
    if (format_ == "csv" || !is_read_directly(resource)) entry["schema"] = schema_json(table);
    if (format_ != "duckdb") refresh_hash(*staged_, {path}, entry);
    return entry;
  }

  void store_typed(const Surveyed& table, const std::string& path, Json& entry) {
    const db::Session session = model_.backend.session({.stop = control_.stop});
    const std::string query = stored_query(model_, table, session, control_, report_.notes);
    if (format_ == "parquet") {
      base::File file = create(path);
      db::write_result(db::rows_of(session, query), Format::Parquet,
                       [&](std::string_view bytes) { file.write(bytes); });
      entry["mediatype"] = "application/vnd.apache.parquet";
    } else {
      db::execute(session,
                  fmt::format("CREATE TABLE {}.{} AS {}", database_, rules::quote_name(table.resource.name), query));
      entry["dialect"] = {{"table", table.resource.name}};
      entry.erase("hash");
    }
  }

  void drop_keys_to_others(Json& entries) const {
    for (Json& entry : entries) {
      const Json* schema = member(entry, "schema");
      if (schema == nullptr || member(*schema, "foreignKeys") == nullptr || !schema->at("foreignKeys").is_array())
        continue;
      std::erase_if(entry["schema"]["foreignKeys"].get_ref<Json::array_t&>(), [&](const Json& key) {
        const std::string target =
            member(key, "reference") == nullptr ? "" : text_member(key.at("reference"), "resource");
        return !target.empty() && !tables_.contains(target);
      });
    }
  }

  void open_database(const base::Path& file) {
    database_ = "written_" + base::hex(base::random_bytes(4));
    db::execute(model_.backend.session(),
                fmt::format("ATTACH {} AS {} (TYPE duckdb)", db::sql_text(file.string()), database_));
  }

  void close_database() {
    const db::Session session = model_.backend.session();
    db::execute(
        session,
        fmt::format("CREATE SCHEMA {0}.stipule; CREATE TABLE {0}.stipule.files (path VARCHAR, bytes BLOB)", database_));
    for (const std::string& path : io::files_beneath(folder_)) {
      db::execute(session, fmt::format("INSERT INTO {}.stipule.files SELECT {}, content FROM read_blob({})", database_,
                                       db::sql_text(path), db::sql_path(folder_ / path)));
    }
    db::execute(session, "CHECKPOINT " + database_);
    db::execute(session, "DETACH " + database_);
  }

  const Model& model_;
  Control control_;
  Destination destination_;
  std::string format_;  // Of the tables.
  ConvertReport report_;
  std::map<std::string, Surveyed> tables_;
  base::Path folder_;
  std::shared_ptr<Store> staged_;
  std::string database_;
};

}  // namespace

ConvertReport convert(const Model& model, const base::Path& dest, const ConvertOptions& options) {
  return Conversion(model, dest, options).run();
}

}  // namespace stipule::package
