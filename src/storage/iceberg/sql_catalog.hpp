// Iceberg's SQL catalog on SQLite, in the layout that pyiceberg and Spark's JDBC catalog use.
#pragma once

#include <string>

#include "base/files.hpp"

namespace stipule::iceberg {

struct SqlCatalog {
  base::Path file;
  std::string name;
  std::string warehouse;  // A URL.
  bool is_in_state_folder = false;
};

// Accepts a path, or an SQLite URL as SQLAlchemy or JDBC writes it. It refuses any other URL without quoting it.
base::Path catalog_file(const std::string& location);
// Accepts a path, or the URL of a local or S3 folder. It refuses any other URL without quoting it.
std::string warehouse_url(const std::string& location);

// One table's row in the catalog.
class CatalogEntry {
 public:
  // `identifier` is `namespace.table`.
  CatalogEntry(SqlCatalog catalog, const std::string& identifier);

  [[nodiscard]] std::string identifier() const { return namespace_ + "." + table_; }
  // Returns the URL of the current metadata file, or an empty string if there is no such table.
  [[nodiscard]] std::string metadata_url() const;
  // Returns the location at which a new table of this name would be created.
  [[nodiscard]] std::string default_location() const;
  // The commit point. It returns false, and changes nothing, unless the metadata URL is still `expected`.
  [[nodiscard]] bool compare_and_swap(const std::string& expected, const std::string& desired) const;

 private:
  SqlCatalog catalog_;
  std::string namespace_;
  std::string table_;
};

}  // namespace stipule::iceberg
