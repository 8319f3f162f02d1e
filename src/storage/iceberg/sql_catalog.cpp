#include "storage/iceberg/sql_catalog.hpp"

#include "base/json.hpp"
#include "base/plugins/loader.hpp"
#include "base/plugins/sqlite.hpp"
#include "base/strings.hpp"

namespace stipule::iceberg {
namespace {

constexpr const char* kTables =
    "CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT "
    "NULL, table_name VARCHAR(255) NOT NULL, metadata_location VARCHAR(1000), previous_metadata_location "
    "VARCHAR(1000), iceberg_type VARCHAR(5), PRIMARY KEY (catalog_name, table_namespace, table_name))";
constexpr const char* kNamespaces =
    "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (catalog_name VARCHAR(255) NOT NULL, namespace "
    "VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000) NOT NULL, PRIMARY KEY "
    "(catalog_name, namespace, property_key))";
constexpr std::string_view kOwnRow = "catalog_name = ?1 AND table_namespace = ?2 AND table_name = ?3";

SqliteModule::Rows run(const Catalog& catalog, const std::vector<SqliteModule::Statement>& statements) {
  static const auto* const sqlite = static_cast<const SqliteModule*>(base::load_module("sqlite"));
  try {
    return sqlite->run(catalog.file, statements);
  } catch (const std::runtime_error& failure) {
    fail(ErrorKind::Io, "the Iceberg catalog `{}` cannot be used: {}", base::printable(catalog.file.string()),
         failure.what());
  }
}

// Empty if there is no row. SQLite leaves a file empty until its first transaction commits.
std::string look_up(const Catalog& catalog, const SqliteModule::Statement& query) {
  if (base::stamp(catalog.file).value_or(base::Stamp()).bytes == 0) return {};
  const SqliteModule::Rows rows = run(catalog, {query});
  return rows.empty() ? "" : rows[0][0];
}

// In lower case; empty for a path. JDBC's and Hadoop's URLs have no `//` after it.
std::string scheme_of(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(':'));
  const auto is_allowed = [](char c) { return base::is_word(c) || base::is_any_of(c, '+', '-', '.'); };
  const bool is_scheme = name.size() < text.size() && base::is_letter(text[0]) && std::ranges::all_of(name, is_allowed);
  return is_scheme ? base::lower(name) : "";
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!base::lower(text).starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace

base::Path catalog_file(const std::string& given) {
  if (scheme_of(given).empty()) return base::resolved(given);
  std::string_view rest = given;
  const bool is_jdbc = take_prefix(rest, "jdbc:");
  const bool is_sqlite = take_prefix(rest, "sqlite:") || take_prefix(rest, "sqlite+pysqlite:");
  // SQLAlchemy's third slash only ends the empty host, so an absolute path has four.
  if (is_sqlite && !is_jdbc) take_prefix(rest, "///");
  const bool is_file_url = take_prefix(rest, "file:");
  if (!is_sqlite && !is_file_url) {
    fail_invalid("the Iceberg catalog is a `{}:` URL, and stipule reads only SQLite: give a file, or `sqlite:///FILE`",
                 scheme_of(rest));
  }
  const bool has_host = rest.starts_with("//") && !rest.starts_with("///");
  if (rest.empty() || has_host || rest.starts_with(':') || rest.find('?') != std::string_view::npos)
    fail_invalid("the Iceberg catalog's URL must name a file, with no host or options, as in `sqlite:///catalog.db`");
  return base::resolved(is_file_url ? base::percent_decode(rest) : std::string(rest));
}

std::string warehouse_url(const std::string& given) {
  const std::string scheme = scheme_of(given);
  if (!base::is_any_of(scheme, "", "file", "s3", "s3a", "s3n"))
    fail_invalid("the Iceberg warehouse is a `{}:` URL, and must be a folder or an `s3://` URL", scheme);
  const std::string url = scheme.empty() ? "file://" + base::resolved(given).string() : given;
  return url.substr(0, url.find_last_not_of('/') + 1);
}

CatalogEntry::CatalogEntry(Catalog catalog, const std::string& identifier)
    : catalog_(std::move(catalog)),
      namespace_(identifier.substr(0, identifier.rfind('.'))),
      table_(identifier.substr(identifier.rfind('.') + 1)) {}

std::string CatalogEntry::metadata_url() const {
  return look_up(catalog_, {fmt::format("SELECT metadata_location FROM iceberg_tables WHERE {}", kOwnRow),
                            {catalog_.name, namespace_, table_}});
}

std::string CatalogEntry::default_location() const {
  std::string folder = look_up(catalog_, {"SELECT property_value FROM iceberg_namespace_properties WHERE catalog_name "
                                          "= ?1 AND namespace = ?2 AND property_key = 'location'",
                                          {catalog_.name, namespace_}});
  if (folder.empty()) folder = fmt::format("{}/{}", catalog_.warehouse, fmt::join(base::split(namespace_, '.'), "/"));
  return folder + (folder.ends_with('/') ? "" : "/") + table_;
}

bool CatalogEntry::swap(const std::string& before, const std::string& after) const {
  const std::vector<std::string> row = {catalog_.name, namespace_, table_, after};
  if (!before.empty()) {
    return !run(catalog_, {{fmt::format("UPDATE iceberg_tables SET metadata_location = ?4, previous_metadata_location "
                                        "= ?5 WHERE {} AND metadata_location = ?5 RETURNING 1",
                                        kOwnRow),
                            {catalog_.name, namespace_, table_, after, before}}})
                .empty();
  }
  if (catalog_.is_in_state_folder) base::make_state_folder(catalog_.file.parent_path());
  base::make_folders(catalog_.file.parent_path());
  // A catalog that has the column `iceberg_type` takes a null in it for a table.
  return !run(catalog_, {{"BEGIN IMMEDIATE"},
                         {kTables},
                         {kNamespaces},
                         {"INSERT OR IGNORE INTO iceberg_namespace_properties VALUES (?1, ?2, 'exists', 'true')",
                          {catalog_.name, namespace_}},
                         {"INSERT OR IGNORE INTO iceberg_tables (catalog_name, table_namespace, table_name, "
                          "metadata_location) VALUES (?1, ?2, ?3, ?4) RETURNING 1",
                          row},
                         {"COMMIT"}})
              .empty();
}

}  // namespace stipule::iceberg
