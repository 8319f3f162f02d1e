// One snapshot of an Iceberg table, read under the table's current columns.
#pragma once

#include "storage/iceberg/iceberg_table.hpp"

namespace stipule::iceberg {

// Its manifest list, if that is on this machine. A reader's shared lock on it keeps the snapshot from expiring.
std::optional<base::File> open_list(const Json& snapshot);

std::string folder_for(const Metadata& metadata, const Json& snapshot);
std::string commit_url(const Metadata& metadata, const Json& snapshot);
std::string data_url(const Metadata& metadata, const storage::DataFile& file);

class Version final : public storage::Snapshot {
 public:
  // `snapshot` is null for a table that has none. Refuses one with delete files.
  static std::shared_ptr<const Version> open(const Table& table, const std::shared_ptr<const Metadata>& metadata,
                                             const Json* snapshot, std::optional<base::File> hold);
  Version(const Table& table, std::shared_ptr<const Metadata> metadata, const Json* snapshot, storage::Commit commit,
          std::optional<base::File> hold);

  [[nodiscard]] const Metadata& metadata() const { return *metadata_; }
  [[nodiscard]] const std::string& url_of(const std::string& path) const { return urls_.at(path); }

  [[nodiscard]] std::optional<std::int64_t> iceberg_id() const override;
  [[nodiscard]] std::vector<std::string> layout_columns() const override;
  [[nodiscard]] base::Place place(const std::string& path) const override;
  [[nodiscard]] std::optional<base::Stamp> stamp(const std::string& path) const override;
  [[nodiscard]] std::string partition_key(const std::string& path) const override;
  [[nodiscard]] std::optional<storage::StoredText> read_manifest(const std::string& name) const override;
  [[nodiscard]] bool save_manifest(const std::string& name, const std::string& text) const override;

 private:
  [[nodiscard]] storage::FileIndex& index() const;
  [[nodiscard]] std::string manifest_url(const std::string& name) const;

  std::shared_ptr<const storage::Objects> objects_;
  std::shared_ptr<const Metadata> metadata_;
  const Json* snapshot_;
  std::optional<base::File> hold_;
  std::shared_ptr<const std::vector<base::FieldId>> fields_;
  std::map<std::string, std::string> urls_;
  mutable std::once_flag listed_;
  mutable storage::FileIndex index_;
  mutable std::once_flag keyed_;
  mutable std::map<std::string, std::string> partition_keys_;  // By URL.
};

}  // namespace stipule::iceberg
