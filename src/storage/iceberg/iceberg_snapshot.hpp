// One snapshot of an Iceberg table, read under the table's current schema.
#pragma once

#include "storage/iceberg/iceberg_table.hpp"

namespace stipule::iceberg {

// Opens the snapshot's manifest list, if that is a local file. A reader's shared lock on it keeps the snapshot from
// expiring.
std::optional<base::File> open_manifest_list(const Json& snapshot);

std::string snapshot_sidecar_folder(const TableMetadata& metadata, const Json& snapshot);
std::string commit_url(const TableMetadata& metadata, const Json& snapshot);
std::string data_url(const TableMetadata& metadata, const storage::DataFile& file);

class IcebergSnapshot final : public storage::Snapshot {
 public:
  // `snapshot` is null for a table that has none. Throws for a snapshot with delete files.
  static std::shared_ptr<const IcebergSnapshot> open(const IcebergTable& table,
                                                     const std::shared_ptr<const TableMetadata>& metadata,
                                                     const Json* snapshot, std::optional<base::File> reader_lock);
  IcebergSnapshot(const IcebergTable& table, std::shared_ptr<const TableMetadata> metadata, const Json* snapshot,
                  storage::Commit commit, std::optional<base::File> reader_lock);

  [[nodiscard]] const TableMetadata& metadata() const { return *metadata_; }
  [[nodiscard]] const std::string& url_of(const std::string& path) const { return urls_.at(path); }

  [[nodiscard]] std::optional<std::int64_t> iceberg_id() const override;
  [[nodiscard]] std::vector<std::string> layout_columns() const override;
  [[nodiscard]] base::FileLocation locate(const std::string& path) const override;
  [[nodiscard]] std::optional<base::FileVersion> file_version(const std::string& path) const override;
  [[nodiscard]] std::string partition_key(const std::string& path) const override;
  [[nodiscard]] std::optional<storage::FileContents> read_manifest(const std::string& name) const override;
  [[nodiscard]] bool save_manifest(const std::string& name, const std::string& text) const override;

 private:
  // On S3, the first call lists the data folder to fill the cache.
  [[nodiscard]] storage::ObjectInfoCache& loaded_cache() const;
  [[nodiscard]] std::string manifest_url(const std::string& name) const;

  std::shared_ptr<const storage::ObjectStore> objects_;
  std::shared_ptr<const TableMetadata> metadata_;
  const Json* snapshot_;
  std::optional<base::File> reader_lock_;
  std::shared_ptr<const std::vector<base::FieldId>> fields_;
  std::map<std::string, std::string> urls_;
  mutable std::once_flag listing_once_;
  mutable storage::ObjectInfoCache info_cache_;
  mutable std::once_flag partition_keys_once_;
  mutable std::map<std::string, std::string> partition_keys_;  // By URL.
};

}  // namespace stipule::iceberg
