// Which catalog a table is in, and how to reach it.
#pragma once

#include <map>

#include "base/json.hpp"

namespace stipule::iceberg {

struct CatalogSettings {
  using Properties = std::map<std::string, std::string>;

  std::string uri;  // A REST catalog's URL, or the path of an SQLite file.
  std::string name;
  std::string warehouse;
  Properties properties;

  auto operator<=>(const CatalogSettings&) const = default;

  [[nodiscard]] bool is_rest() const;
  [[nodiscard]] std::string property(const std::string& key) const;
  // The properties that may be secrets are left out.
  [[nodiscard]] base::Json to_json() const;
  static CatalogSettings from_json(const base::Json& json);
};

bool is_secret_property(const std::string& name);
// Throws for a name that stipule does not know.
void check_property_name(const std::string& name);

// Returns a REST catalog's URL with no last slash, or the absolute path of an SQLite file.
std::string canonical_catalog(const std::string& location);

}  // namespace stipule::iceberg
