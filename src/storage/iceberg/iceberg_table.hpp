// An Iceberg table as a binding.
//
// A data file is known by the path that it would have in a local table: its identity partitions, then its name. Each
// snapshot that stipule writes has a commit, with the files' hashes and stored calculations, under
// `metadata/peql/<snapshot id>/`. The calculations are in the data files but not in the table's schema, so other
// readers never see them.
#pragma once

#include "storage/iceberg/catalog/catalog.hpp"
#include "storage/iceberg/schema_update.hpp"

namespace stipule::iceberg {

class IcebergSnapshot;

class IcebergTable final : public storage::TableFormat {
 public:
  // With `as_of`, the binding is read-only and stays at that snapshot (time travel).
  IcebergTable(storage::TableLocation location, std::shared_ptr<CatalogTable> entry, std::optional<std::int64_t> as_of);

  [[nodiscard]] std::string read_only_reason() const override {
    return as_of_ ? "one snapshot of its table, which can only be read" : "";
  }
  [[nodiscard]] bool has_own_schema() const override { return true; }
  [[nodiscard]] std::vector<storage::TableColumn> columns() const override;
  [[nodiscard]] bool stores_nanoseconds() const override { return base_metadata()->format_version() >= 3; }
  [[nodiscard]] bool may_hold(const io::Uri& uri) const override;
  [[nodiscard]] bool allows_missing_column(const std::string& column) const override;
  [[nodiscard]] std::optional<base::Path> local_folder() const override;
  [[nodiscard]] std::shared_ptr<const storage::Snapshot> open_snapshot() const override;
  [[nodiscard]] bool is_newest(const storage::Snapshot& /*snapshot*/) const override { return !as_of_; }
  [[nodiscard]] bool confirm_commit(const std::string& id) const override;
  [[nodiscard]] std::unique_ptr<storage::Staging> stage(const base::Path& scratch) const override;
  [[nodiscard]] bool needs_empty_commit(const VacuumOptions& options) const override;
  [[nodiscard]] std::vector<std::string> stray_files(storage::StrayFileKind kind) const override;
  [[nodiscard]] storage::GcResult vacuum(const VacuumOptions& options) const override;

  [[nodiscard]] std::vector<TableSnapshot> history() const override;
  [[nodiscard]] std::optional<std::int64_t> previous_snapshot_id() const override;
  [[nodiscard]] storage::SnapshotUpdate plan_restore(const storage::Snapshot& current,
                                                     const std::shared_ptr<const storage::Snapshot>& target,
                                                     const std::string& id) const override;

  [[nodiscard]] const std::string& identifier() const { return location().uri.authority; }
  [[nodiscard]] CatalogTable& entry() const { return *entry_; }
  [[nodiscard]] std::shared_ptr<const io::ObjectStore> objects() const { return entry_->objects(); }
  // Throws for a table of format version 1.
  void require_changeable(const TableMetadata& metadata) const;
  // Reads the current metadata. If the catalog has no such table, it returns that of an empty one.
  [[nodiscard]] std::shared_ptr<const TableMetadata> load() const;
  // Returns the first metadata that this object or a copy loaded, and loads it if need be. All that the caller has read
  // since assumes its schema.
  [[nodiscard]] std::shared_ptr<const TableMetadata> base_metadata() const;
  [[nodiscard]] std::shared_ptr<const IcebergSnapshot> load_snapshot() const;

 private:
  struct BaseMetadata {
    std::mutex mutex;
    std::shared_ptr<const TableMetadata> metadata;
  };

  std::shared_ptr<CatalogTable> entry_;
  std::optional<std::int64_t> as_of_;
  std::shared_ptr<BaseMetadata> base_ = std::make_shared<BaseMetadata>();
};

}  // namespace stipule::iceberg
