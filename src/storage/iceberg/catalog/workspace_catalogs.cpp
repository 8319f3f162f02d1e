#include "storage/iceberg/catalog/workspace_catalogs.hpp"

#include <ranges>

#include "base/network.hpp"
#include "base/strings.hpp"
#include "storage/iceberg/catalog/rest_catalog.hpp"
#include "storage/iceberg/catalog/sql_catalog.hpp"
#include "storage/table_format.hpp"

namespace stipule::iceberg {
namespace {

std::string option_or_environment(const std::string& configured, const std::string& variable) {
  return configured.empty() ? base::environment_variable(variable) : configured;
}

CatalogSettings::Properties given_properties(const IcebergOptions& options) {
  CatalogSettings::Properties properties;
  for (const std::string& each : base::split(base::environment_variable("STIPULE_ICEBERG_CATALOG_PROPERTIES"), ';')) {
    const std::size_t equals = each.find('=');
    if (base::trim(each).empty()) continue;
    if (equals == std::string::npos) fail_state("STIPULE_ICEBERG_CATALOG_PROPERTIES must be `NAME=VALUE;NAME=VALUE`");
    properties[std::string(base::trim(each.substr(0, equals)))] = each.substr(equals + 1);
  }
  for (const auto& [name, value] : options.catalog_properties) properties[name] = value;
  for (const auto& [name, value] : properties) check_property_name(name);
  // It is stored, like the catalog's own URL.
  if (const auto found = properties.find("oauth2-server-uri");
      found != properties.end() && base::contains(found->second, '@'))
    fail_request("`oauth2-server-uri` must have no user or password; put a secret in a STIPULE_CRED_ variable");
  return properties;
}

}  // namespace

WorkspaceCatalogs::WorkspaceCatalogs(base::Path root, base::Path state_folder, const IcebergOptions& options)
    : root_(std::move(root)),
      state_folder_(std::move(state_folder)),
      given_{option_or_environment(options.catalog, "STIPULE_ICEBERG_CATALOG"),
             option_or_environment(options.catalog_name, "STIPULE_ICEBERG_CATALOG_NAME"),
             option_or_environment(options.warehouse, "STIPULE_ICEBERG_WAREHOUSE"), given_properties(options)} {
  if (!given_.uri.empty()) given_.uri = canonical_catalog(given_.uri);
  // To a REST catalog a warehouse is only a name, which may look like any URL.
  if (!given_.warehouse.empty()) std::ignore = settings_for("");
}

Json WorkspaceCatalogs::read_memory() const {
  if (base::exists(memory_file())) return *base::read_state_file(memory_file());
  Json memory = base::new_state_json();
  memory.update({{"new_tables", CatalogSettings().to_json()}, {"tables", Json::object()}});
  return memory;
}

// The workspace's own catalog is stored with no path, so that a copy of the workspace uses its own.
CatalogSettings WorkspaceCatalogs::recall(const Json& memory, const std::string& identifier) const {
  CatalogSettings settings = base::decode_checked(memory_file(), [&] {
    return CatalogSettings::from_json(memory.at("tables").value(identifier, memory.at("new_tables")));
  });
  if (settings.uri.empty()) settings.uri = own_catalog();
  return settings;
}

void WorkspaceCatalogs::refuse_ambiguous_secrets(const Json& memory, const std::string& uri) const {
  if (!given_.uri.empty() || std::ranges::none_of(given_.properties | std::views::keys, is_secret_property)) return;
  for (const auto& [identifier, stored] : memory.at("tables").items()) {
    if (const CatalogSettings other = recall(memory, identifier); !other.is_rest() || other.uri == uri) continue;
    fail_request(
        "this workspace uses several REST catalogs, so it cannot tell which one a secret property is for; put each "
        "secret in the STIPULE_CRED_ variables of its catalog's host");
  }
}

CatalogSettings WorkspaceCatalogs::settings_for(const std::string& identifier) const {
  const Json memory = read_memory();
  CatalogSettings settings = recall(memory, identifier);
  if (settings.is_rest()) refuse_ambiguous_secrets(memory, settings.uri);
  if (!given_.uri.empty() && given_.uri != settings.uri) settings = {given_.uri};
  if (!given_.name.empty()) settings.name = given_.name;
  if (!given_.warehouse.empty())
    settings.warehouse = settings.is_rest() ? given_.warehouse : warehouse_url(given_.warehouse);
  for (const auto& [name, value] : given_.properties) {
    if (settings.is_rest()) settings.properties[name] = value;
  }
  return settings;
}

CatalogSettings WorkspaceCatalogs::with_secrets(CatalogSettings stored) const {
  if (stored.is_rest()) refuse_ambiguous_secrets(read_memory(), stored.uri);
  for (const auto& [name, value] : given_.properties) {
    if (is_secret_property(name) && base::is_any_of(given_.uri, "", stored.uri)) stored.properties[name] = value;
  }
  return stored;
}

Catalog WorkspaceCatalogs::open(const CatalogSettings& settings) const {
  if (!settings.is_rest()) {
    return sql_catalog(
        {.file = settings.uri,
         .name = settings.name.empty() ? "default" : settings.name,
         .warehouse = warehouse_url(settings.warehouse.empty() ? (root_ / "warehouse").string() : settings.warehouse),
         .is_in_state_folder = settings.uri == own_catalog()});
  }
  const std::scoped_lock lock(connections_->mutex);
  Catalog& catalog = connections_->by_settings[settings];
  if (!catalog) catalog = rest_catalog(settings, state_folder_ / "commits-in-flight");
  return catalog;
}

void WorkspaceCatalogs::remember(const std::string& identifier,
                                 const std::function<std::vector<std::string>()>& others) const {
  CatalogSettings settings = settings_for(identifier);
  const bool is_transient = state_folder_ != memory_file().parent_path();
  if (is_transient || settings.to_json() == recall(read_memory(), identifier).to_json()) return;
  if (settings.uri == own_catalog()) settings.uri.clear();
  const std::vector<std::string> staying = others();
  const base::File lock = storage::lock_folder_in(state_folder_, "locks/catalogs");
  Json memory = read_memory();
  memory.erase("checksum");
  for (const std::string& other : staying) memory["tables"].emplace(other, Json(memory.at("new_tables")));
  memory["new_tables"] = settings.to_json();
  memory["tables"][identifier] = settings.to_json();
  base::replace_file(memory_file(), base::with_checksum(memory));
}

}  // namespace stipule::iceberg
