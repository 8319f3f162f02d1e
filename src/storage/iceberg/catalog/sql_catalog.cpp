#include "storage/iceberg/catalog/sql_catalog.hpp"

#include "base/json.hpp"
#include "base/plugins/loader.hpp"
#include "base/plugins/sqlite.hpp"
#include "base/strings.hpp"
#include "io/archive/archives.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

constexpr const char* kCreateTables =
    "CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT "
    "NULL, table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000), previous_metadata_location "
    "VARCHAR(1000), iceberg_type VARCHAR(5), PRIMARY KEY (catalog_name, table_namespace, table_name))";
constexpr const char* kCreateNamespaces =
    "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (catalog_name VARCHAR(255) NOT NULL, namespace "
    "VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000) NOT NULL, PRIMARY KEY "
    "(catalog_name, namespace, property_key))";
constexpr std::string_view kTableRowPredicate = "catalog_name = ?1 AND table_namespace = ?2 AND table_name = ?3";

SqlitePlugin::ResultRows run_statements(const SqlCatalog& catalog,
                                        const std::vector<SqlitePlugin::Statement>& statements) {
  static const auto* const sqlite = static_cast<const SqlitePlugin*>(base::load_plugin("sqlite"));
  try {
    return sqlite->run(catalog.file, statements);
  } catch (const std::runtime_error& failure) {
    fail(ErrorCode::Io, "the Iceberg catalog `{}` cannot be used: {}", base::printable(catalog.file.string()),
         failure.what());
  }
}

// Returns the first value, or an empty string if there is no row. SQLite leaves a file empty until its first
// transaction commits.
std::string query_value(const SqlCatalog& catalog, const SqlitePlugin::Statement& query) {
  if (base::file_version(catalog.file).value_or(base::FileVersion()).bytes == 0) return {};
  const SqlitePlugin::ResultRows rows = run_statements(catalog, {query});
  return rows.empty() ? "" : rows[0][0];
}

// Returns the scheme in lower case, or an empty string for a path. Unlike `io::scheme_of` it needs no `//`, which
// JDBC's and Hadoop's URLs lack.
std::string catalog_url_scheme(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(':'));
  const auto is_allowed = [](char c) { return base::is_word_char(c) || base::is_any_of(c, '+', '-', '.'); };
  const bool is_scheme = name.size() < text.size() && base::is_letter(text[0]) && std::ranges::all_of(name, is_allowed);
  return is_scheme ? base::lower(name) : "";
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!base::lower(text).starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

class SqlTable final : public CatalogTable {
 public:
  SqlTable(SqlCatalog catalog, const std::string& identifier)
      : catalog_(std::move(catalog)),
        namespace_(identifier.substr(0, identifier.rfind('.'))),
        table_(identifier.substr(identifier.rfind('.') + 1)) {}

  TableMetadata load() override;
  std::string metadata_url() override;
  std::shared_ptr<const io::ObjectStore> objects() override { return objects_; }
  std::optional<TableMetadata> commit(CommitRequest& request) override;

 private:
  [[nodiscard]] std::string default_location() const;
  // It returns false, and changes nothing, unless the metadata URL is still `expected`.
  [[nodiscard]] bool compare_and_swap(const std::string& expected, const std::string& desired) const;

  SqlCatalog catalog_;
  std::string namespace_;
  std::string table_;
  std::shared_ptr<const io::ObjectStore> objects_ = std::make_shared<io::ObjectStore>();
};

TableMetadata SqlTable::load() {
  std::string url = metadata_url();
  std::optional<io::FileContents> stored;
  while (!url.empty() && !(stored = objects_->read(url))) {
    // A vacuum may have replaced the file since the catalog was read.
    if (std::exchange(url, metadata_url()) == url)
      fail_state("the metadata of the Iceberg table `{}.{}` is missing: `{}`", namespace_, table_,
                 base::printable(url));
  }
  if (!stored) return TableMetadata::for_new_table(default_location());
  if (stored->text.starts_with("\x1f\x8b")) {
    stored->text = text::read_all(*io::gunzip_stream(text::memory_stream(std::move(stored->text)), url),
                                  base::kMaxStateFileBytes, url);
  }
  return TableMetadata::decode(url, base::decode_checked(url, [&] { return parse_metadata_json(url, stored->text); }));
}

// Adds the replaced file to the metadata log, and returns the files that the log no longer has room for.
std::vector<std::string> extend_metadata_log(const TableMetadata& before, TableMetadata& after) {
  constexpr std::int64_t kDefaultVersions = 100;
  Json& log = after.json["metadata-log"];
  if (log.is_null() || before.url.empty()) {
    log = Json::array();
    return {};
  }
  log.push_back({{"metadata-file", before.url}, {"timestamp-ms", before.json.at("last-updated-ms")}});
  const auto most = text::parse_int(after.property("write.metadata.previous-versions-max")).value_or(kDefaultVersions);
  const auto first_kept = log.begin() + std::max<std::int64_t>(std::ssize(log) - std::max<std::int64_t>(most, 1), 0);
  std::vector<std::string> dropped;
  for (auto entry = log.begin(); entry != first_kept; ++entry) dropped.push_back(entry->at("metadata-file"));
  log.erase(log.begin(), first_kept);
  return dropped;
}

std::optional<TableMetadata> SqlTable::commit(CommitRequest& request) {
  TableMetadata& after = request.after;
  const std::vector<std::string> dropped = extend_metadata_log(request.before, after);
  request.intent.add({after.url});
  objects_->write(after.url, base::compact_json(after.json));
  try {
    if (!compare_and_swap(request.before.url, after.url)) return std::nullopt;
  } catch (const Error& error) {
    throw CommitStateUnknown(error.code(), error.what());
  }
  if (base::lower(after.property("write.metadata.delete-after-commit.enabled")) != "true") return after;
  try {
    for (const std::string& url : dropped) {
      if (url.starts_with(after.metadata_folder() + "/")) objects_->remove(url);
    }
  } catch (const Error&) {
    return after;  // The commit stands, and an old metadata file holds no row.
  }
  return after;
}

std::string SqlTable::metadata_url() {
  return query_value(catalog_,
                     {fmt::format("SELECT metadata_location FROM iceberg_tables WHERE {}", kTableRowPredicate),
                      {catalog_.name, namespace_, table_}});
}

std::string SqlTable::default_location() const {
  std::string folder =
      query_value(catalog_, {"SELECT property_value FROM iceberg_namespace_properties WHERE catalog_name "
                             "= ?1 AND namespace = ?2 AND property_key = 'location'",
                             {catalog_.name, namespace_}});
  if (folder.empty()) folder = fmt::format("{}/{}", catalog_.warehouse, fmt::join(base::split(namespace_, '.'), "/"));
  return folder + (folder.ends_with('/') ? "" : "/") + table_;
}

bool SqlTable::compare_and_swap(const std::string& expected, const std::string& desired) const {
  const std::vector<std::string> row = {catalog_.name, namespace_, table_, desired};
  if (!expected.empty()) {
    return !run_statements(catalog_,
                           {{fmt::format("UPDATE iceberg_tables SET metadata_location = ?4, previous_metadata_location "
                                         "= ?5 WHERE {} AND metadata_location = ?5 RETURNING 1",
                                         kTableRowPredicate),
                             {catalog_.name, namespace_, table_, desired, expected}}})
                .empty();
  }
  if (catalog_.is_in_state_folder) base::make_state_folder(catalog_.file.parent_path());
  base::make_folders(catalog_.file.parent_path());
  // A catalog that has the column `iceberg_type` reads a null there as a table.
  return !run_statements(catalog_,
                         {{"BEGIN IMMEDIATE"},
                          {kCreateTables},
                          {kCreateNamespaces},
                          {"INSERT OR IGNORE INTO iceberg_namespace_properties VALUES (?1, ?2, 'exists', 'true')",
                           {catalog_.name, namespace_}},
                          {"INSERT OR IGNORE INTO iceberg_tables (catalog_name, table_namespace, table_name, "
                           "metadata_location) VALUES (?1, ?2, ?3, ?4) RETURNING 1",
                           row},
                          {"COMMIT"}})
              .empty();
}

}  // namespace

base::Path catalog_file(const std::string& location) {
  if (catalog_url_scheme(location).empty()) return base::canonical_path(location);
  std::string_view rest = location;
  const bool is_jdbc = take_prefix(rest, "jdbc:");
  const bool is_sqlite = take_prefix(rest, "sqlite:") || take_prefix(rest, "sqlite+pysqlite:");
  // SQLAlchemy's third slash only ends the empty host, so an absolute path has four.
  if (is_sqlite && !is_jdbc) take_prefix(rest, "///");
  const bool is_file_url = take_prefix(rest, "file:");
  if (!is_sqlite && !is_file_url) {
    fail_state(
        "the Iceberg catalog is a `{}:` URL, and stipule reads only REST and SQLite: give an `https://` URL, a file, "
        "or `sqlite:///FILE`",
        catalog_url_scheme(rest));
  }
  const bool has_host = rest.starts_with("//") && !rest.starts_with("///");
  if (rest.empty() || has_host || rest.starts_with(':') || rest.find('?') != std::string_view::npos)
    fail_state("the Iceberg catalog's URL must name a file, with no host or options, as in `sqlite:///catalog.db`");
  return base::canonical_path(is_file_url ? base::percent_decode(rest) : std::string(rest));
}

std::string warehouse_url(const std::string& location) {
  const std::string scheme = catalog_url_scheme(location);
  if (!base::is_any_of(scheme, "", "file", "s3", "s3a", "s3n"))
    fail_state("the Iceberg warehouse is a `{}:` URL, and must be a folder or an `s3://` URL", scheme);
  const std::string url = scheme.empty() ? "file://" + base::canonical_path(location).string() : location;
  return base::without_trailing_slashes(url);
}

Catalog sql_catalog(SqlCatalog catalog) {
  return [catalog = std::move(catalog)](const std::string& identifier) {
    return std::make_shared<SqlTable>(catalog, identifier);
  };
}

}  // namespace stipule::iceberg
