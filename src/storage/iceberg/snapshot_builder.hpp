// Builds the snapshot of one commit attempt, with its manifests and its summary, on one version of a table's metadata.
#pragma once

#include "storage/iceberg/iceberg_snapshot.hpp"
#include "storage/iceberg/manifest_file.hpp"
#include "storage/iceberg/partitioning.hpp"

namespace stipule::iceberg {

class SnapshotBuilder {
 public:
  // `metadata` is the successor of the base snapshot's, with the write's schema. `sizes` has each new file's, by URL.
  SnapshotBuilder(const IcebergTable& table, const IcebergSnapshot& base_snapshot, TableMetadata metadata,
                  const storage::SnapshotUpdate& update, std::int64_t snapshot_id,
                  const std::map<std::string, std::int64_t>& sizes);

  void add_new_rows(const Partitioning& partitioning);
  // Keeps the files that the update leaves, and the deletes that still apply to them.
  void carry_over_files();

  [[nodiscard]] const Json& snapshot() const { return snapshot_; }
  // The files that `finish` writes.
  [[nodiscard]] std::vector<std::string> metadata_files() const;
  // Writes the manifests and their list, and returns the metadata with the snapshot as its current one.
  TableMetadata finish(std::int64_t written_at);

 private:
  struct FileTotals {
    std::int64_t files = 0;
    std::int64_t rows = 0;
    std::int64_t bytes = 0;

    void add(const Json& file);
  };

  ManifestFile& add_manifest(ManifestFile manifest);
  void add_file(ManifestFile& manifest, const storage::NewFile& file, const Json& partition);
  void keep(Json list_entry);
  void rewrite(const Json& list_entry, const std::function<bool(const Json& file)>& is_removed);
  void add_replacements(ManifestFile& manifest, const Json& removed_file);
  [[nodiscard]] std::set<std::pair<std::string, std::int64_t>> deletes_in_use() const;
  void assign_row_ids();
  [[nodiscard]] Json summary(std::int64_t written_at) const;

  const IcebergTable& table_;
  const IcebergSnapshot& base_;
  const storage::SnapshotUpdate& update_;
  const std::map<std::string, std::int64_t>& sizes_;
  const Json* parent_;
  TableMetadata metadata_;
  Json snapshot_;
  std::vector<Json> manifest_list_;
  std::map<std::string, ManifestFile> manifests_;                    // Those to write, by URL.
  std::map<std::string, const storage::FileReplacement*> replaced_;  // By URL.
  std::map<const storage::FileReplacement*, std::string> partitions_;
  FileTotals added_;
  std::array<FileTotals, 3> removed_;  // By Content.
};

}  // namespace stipule::iceberg
