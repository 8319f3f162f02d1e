// An Iceberg catalog: it knows each table's current metadata, and changes it atomically.
#pragma once

#include "storage/iceberg/table_metadata.hpp"
#include "storage/intent_log.hpp"

namespace stipule::iceberg {

// The commit may have been made, or may still be, so its files must stay.
struct CommitStateUnknown : Error {
  using Error::Error;
};

struct CommitRequest {
  const TableMetadata& before;
  TableMetadata after;  // A successor of `before`. If its metadata log is null, the log starts anew.
  storage::IntentLog& intent;
  std::string id;  // Set if `resolve_commit` may be asked about it.
};

// One table of a catalog, whether or not it exists yet. Threads may share one.
class CatalogTable {
 public:
  virtual ~CatalogTable() = default;

  // If the catalog has no such table, it returns the metadata of an empty one, which has no URL.
  [[nodiscard]] virtual TableMetadata load() = 0;
  // Returns the URL of the current metadata file, or an empty string if there is no such table.
  [[nodiscard]] virtual std::string metadata_url() { return load().url; }
  // Returns the metadata of the table that a first commit would create, with the location that it would have.
  [[nodiscard]] virtual TableMetadata prepare_creation() { return load(); }
  // The way to the table's files, with any credentials that the catalog gives.
  [[nodiscard]] virtual std::shared_ptr<const io::ObjectStore> objects() = 0;

  // The commit point. It returns the catalog's metadata after it, or nothing if another writer committed first. Any
  // error but CommitStateUnknown means that nothing has changed.
  [[nodiscard]] virtual std::optional<TableMetadata> commit(CommitRequest& request) = 0;
  // Whether a commit can land after its writer has gone.
  [[nodiscard]] virtual bool is_remote() const { return false; }
  // Makes sure that the commit with this id either has landed or never will.
  virtual void resolve_commit(const std::string& /*id*/) {}

 protected:
  CatalogTable() = default;
  CatalogTable(const CatalogTable&) = default;
  CatalogTable& operator=(const CatalogTable&) = default;
};

// Opens a table by its `namespace.table`, without asking the catalog anything.
using Catalog = std::function<std::shared_ptr<CatalogTable>(const std::string& identifier)>;

}  // namespace stipule::iceberg
