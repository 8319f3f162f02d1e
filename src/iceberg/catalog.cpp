#include "iceberg/catalog.hpp"

#include "base/json.hpp"
#include "base/modules.hpp"
#include "base/sqlite_module.hpp"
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

}  // namespace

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
