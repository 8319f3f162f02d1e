// One snapshot of an Iceberg table, read under the table's current schema.
#pragma once

#include "storage/iceberg/iceberg_table.hpp"
#include "storage/iceberg/scan_plan.hpp"

namespace stipule::iceberg {

// Opens the snapshot's manifest list, if that is a local file. A reader's shared lock on it keeps the snapshot from
// expiring.
std::optional<base::File> open_manifest_list(const Json& snapshot);

std::string commit_url(const TableMetadata& metadata, const Json& snapshot);
std::string data_url(const TableMetadata& metadata, const storage::DataFile& file);

// A snapshot's manifests, which are read only when something needs them. Threads may share one.
class LazyScanPlan {
 public:
  // `snapshot` is part of `metadata`.
  LazyScanPlan(std::shared_ptr<const io::ObjectStore> objects, std::shared_ptr<const TableMetadata> metadata,
               const Json& snapshot);

  [[nodiscard]] const ScanPlan& get() const;
  // The fields that the snapshot is read with.
  [[nodiscard]] const Json& fields() const { return fields_; }
  [[nodiscard]] std::vector<base::ColumnBounds> bounds_of(const std::string& url, const std::string& column) const;

 private:
  std::shared_ptr<const io::ObjectStore> objects_;
  std::shared_ptr<const TableMetadata> metadata_;
  const Json& snapshot_;
  Json fields_;
  mutable std::mutex mutex_;
  mutable std::optional<ScanPlan> plan_;
};

class IcebergSnapshot final : public storage::Snapshot {
 public:
  // `snapshot` is null for a table that has none. Its writer may give its `commit`, which is otherwise read.
  static std::shared_ptr<const IcebergSnapshot> open(const IcebergTable& table,
                                                     const std::shared_ptr<const TableMetadata>& metadata,
                                                     const Json* snapshot, std::optional<base::File> reader_lock,
                                                     std::optional<storage::Commit> commit = {});
  IcebergSnapshot(const IcebergTable& table, std::shared_ptr<const TableMetadata> metadata, const Json* snapshot,
                  std::shared_ptr<const LazyScanPlan> plan, std::shared_ptr<const storage::Commit> commit,
                  std::optional<base::File> reader_lock);

  [[nodiscard]] const TableMetadata& metadata() const { return *metadata_; }
  // The table must have a snapshot.
  [[nodiscard]] const ScanPlan& plan() const { return plan_->get(); }
  [[nodiscard]] std::string url_of(const std::string& path) const { return data_url(*metadata_, *by_path_.at(path)); }

  [[nodiscard]] std::optional<std::int64_t> format_id() const override;
  [[nodiscard]] std::shared_ptr<const std::vector<base::FieldId>> fields() const override { return fields_; }
  [[nodiscard]] std::shared_ptr<const Snapshot> before_last_write() const override;
  [[nodiscard]] std::vector<std::string> layout_columns() const override;
  [[nodiscard]] base::FileLocation locate(const std::string& path) const override;
  [[nodiscard]] std::optional<base::FileVersion> file_version(const std::string& path) const override;
  [[nodiscard]] std::string partition_key(const std::string& path) const override;
  [[nodiscard]] std::optional<storage::RowLineage> row_lineage(const std::string& path) const override;
  [[nodiscard]] std::optional<storage::FileContents> read_manifest(const std::string& name) const override;
  [[nodiscard]] std::optional<storage::FileContents> read_earlier_manifest(const std::string& name) const override;
  [[nodiscard]] bool save_manifest(const std::string& name, const std::string& text) const override;

 private:
  // The ETags of the files that stipule wrote, whose stored flags hold only while their bytes do.
  [[nodiscard]] io::ObjectInfoCache& own_files() const;
  [[nodiscard]] std::string manifest_url(const Json& snapshot, const std::string& name) const;

  IcebergTable table_;
  std::shared_ptr<const io::ObjectStore> objects_;
  std::shared_ptr<const TableMetadata> metadata_;
  const Json* snapshot_;
  std::shared_ptr<const LazyScanPlan> plan_;
  std::optional<base::File> reader_lock_;
  std::shared_ptr<const std::vector<base::FieldId>> fields_;
  std::map<std::string_view, const storage::DataFile*> by_path_;
  mutable std::once_flag listing_once_;
  mutable io::ObjectInfoCache info_cache_;
};

}  // namespace stipule::iceberg
