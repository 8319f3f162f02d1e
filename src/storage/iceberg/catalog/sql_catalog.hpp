// Iceberg's SQL catalog on SQLite, in the layout that pyiceberg and Spark's JDBC catalog use.
#pragma once

#include "storage/iceberg/catalog/catalog.hpp"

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

Catalog sql_catalog(SqlCatalog catalog);

}  // namespace stipule::iceberg
