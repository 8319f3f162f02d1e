// One table's row in a SQL catalog, as pyiceberg and Spark's JDBC catalog keep it.
#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace stipule::iceberg {

struct Catalog {
  base::Path file;
  std::string name;
  std::string warehouse;  // A URL.
  bool is_in_state_folder = false;
};

// Takes a path, or an SQLite URL as SQLAlchemy or JDBC writes it. Refuses any other URL, without quoting it.
base::Path catalog_file(const std::string& given);
// Takes a path, or a URL of a folder on this machine or on S3. Refuses any other in the same way.
std::string warehouse_url(const std::string& given);

class CatalogEntry {
 public:
  // `identifier` is `namespace.table`.
  CatalogEntry(Catalog catalog, const std::string& identifier);

  [[nodiscard]] std::string identifier() const { return namespace_ + "." + table_; }
  // The URL of its current metadata; empty if there is no such table.
  [[nodiscard]] std::string metadata_url() const;
  // Where it would be made.
  [[nodiscard]] std::string default_location() const;
  // False, with nothing changed, unless the URL is still `before`.
  [[nodiscard]] bool swap(const std::string& before, const std::string& after) const;

 private:
  Catalog catalog_;
  std::string namespace_;
  std::string table_;
};

}  // namespace stipule::iceberg
