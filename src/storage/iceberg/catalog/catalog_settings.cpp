#include "storage/iceberg/catalog/catalog_settings.hpp"

#include "base/strings.hpp"
#include "io/urls.hpp"
#include "storage/iceberg/catalog/sql_catalog.hpp"

namespace stipule::iceberg {

bool CatalogSettings::is_rest() const { return io::is_web_url(uri); }

std::string CatalogSettings::property(const std::string& key) const {
  return properties.contains(key) ? properties.at(key) : "";
}

base::Json CatalogSettings::to_json() const {
  Properties stored = properties;
  std::erase_if(stored, [](const auto& each) { return is_secret_property(each.first); });
  return {{"catalog", uri}, {"catalog_name", name}, {"warehouse", warehouse}, {"catalog_properties", stored}};
}

CatalogSettings CatalogSettings::from_json(const base::Json& json) {
  return {json.at("catalog"), json.at("catalog_name"), json.value("warehouse", ""),
          json.value("catalog_properties", Properties())};
}

bool is_secret_property(const std::string& name) {
  return base::is_any_of(name, "token", "credential") || name.starts_with("header.");
}

void check_property_name(const std::string& name) {
  static const std::vector<std::string> kKnown = {"token",
                                                  "credential",
                                                  "oauth2-server-uri",
                                                  "scope",
                                                  "audience",
                                                  "resource",
                                                  "prefix",
                                                  "rest.sigv4-enabled",
                                                  "rest.signing-name",
                                                  "rest.signing-region"};
  if (base::contains(kKnown, name) || name.starts_with("header.")) return;
  fail_request("{} is not a catalog property that stipule knows{}", base::backquoted(name),
               base::suggestion_clause(name, kKnown));
}

std::string canonical_catalog(const std::string& location) {
  if (!io::is_web_url(location)) return catalog_file(location);
  if (location.find_first_of("@?#") != std::string::npos) {
    fail_request(
        "the Iceberg catalog's URL must have no user, password or query; put a secret in a STIPULE_CRED_ variable");
  }
  return base::without_trailing_slashes(location);
}

}  // namespace stipule::iceberg
