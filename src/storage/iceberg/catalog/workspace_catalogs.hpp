// Finds each Iceberg table's catalog: the one that the options or the environment name, or else the one that the
// workspace remembers for it, or else the workspace's own.
#pragma once

#include <stipule/options.hpp>

#include "storage/iceberg/catalog/catalog.hpp"
#include "storage/iceberg/catalog/catalog_settings.hpp"

namespace stipule::iceberg {

// Threads may share one, and copies share their connections.
class WorkspaceCatalogs {
 public:
  // `state_folder` is the root's own, unless the workspace is transient.
  WorkspaceCatalogs(base::Path root, base::Path state_folder, const IcebergOptions& options);

  [[nodiscard]] CatalogSettings settings_for(const std::string& identifier) const;
  // Adds the secret properties that were given, unless they are for another catalog.
  [[nodiscard]] CatalogSettings with_secrets(CatalogSettings stored) const;
  [[nodiscard]] Catalog open(const CatalogSettings& settings) const;

  // Stores the table's settings, which new tables then get too. The tables that `others` names stay where they are.
  void remember(const std::string& identifier, const std::function<std::vector<std::string>()>& others) const;

 private:
  struct Connections {
    std::mutex mutex;
    std::map<CatalogSettings, Catalog> by_settings;
  };

  [[nodiscard]] base::Path own_catalog() const { return root_ / base::kStateFolder / "catalog.db"; }
  [[nodiscard]] base::Path memory_file() const { return root_ / base::kStateFolder / "catalogs.json"; }
  [[nodiscard]] base::Json read_memory() const;
  [[nodiscard]] CatalogSettings recall(const base::Json& memory, const std::string& identifier) const;
  void refuse_ambiguous_secrets(const base::Json& memory, const std::string& uri) const;

  base::Path root_;
  base::Path state_folder_;
  CatalogSettings given_;
  std::shared_ptr<Connections> connections_ = std::make_shared<Connections>();
};

}  // namespace stipule::iceberg
