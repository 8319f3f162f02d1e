// A manifest that a commit writes, or writes again.
#pragma once

#include "storage/iceberg/manifest_reader.hpp"
#include "storage/staging.hpp"

namespace stipule::iceberg {

class ManifestFile {
 public:
  // Entries of deleted files go to `removed_files`, and are not stored again.
  static ManifestFile read(const io::ObjectStore& objects, const TableMetadata& metadata, const Json& list_entry);
  // Starts a manifest of data files.
  ManifestFile(const TableMetadata& metadata, int spec_id);

  [[nodiscard]] const std::vector<Json>& entries() const { return entries_; }
  // The `data_file` records that were marked as deleted when the manifest was read.
  [[nodiscard]] const std::vector<Json>& removed_files() const { return removed_files_; }
  [[nodiscard]] std::string partition_key(const Json& file) const { return layout_.key_of(file.at("partition")); }

  // Adds an entry, and returns its `data_file` record. `partition` has a value for each field of the spec.
  const Json& add(const storage::NewFile& file, const std::string& url, std::int64_t bytes, const Json& partition,
                  const TableMetadata& metadata, const Json& snapshot);
  // Marks the matching files as deleted by the snapshot, and the others as existing. It returns the deleted files.
  std::vector<Json> remove(const std::function<bool(const Json& file)>& is_removed, const Json& snapshot);
  // Writes the manifest, and returns its entry for the manifest list.
  [[nodiscard]] Json store(const io::ObjectStore& objects, const std::string& url, const TableMetadata& metadata,
                           const Json& snapshot) const;
  // Sets the counts and the partitions' bounds in its entry of a manifest list.
  void summarise(Json& list_entry) const;

 private:
  ManifestFile() = default;
  [[nodiscard]] Json partition_summaries() const;

  avro::Header header_;
  PartitionLayout layout_;
  bool lists_data_ = true;
  std::vector<Json> entries_;
  std::vector<Json> removed_files_;
};

// Whether the snapshot's entries for removed files expose values that its rows may no longer hold: column bounds, or a
// partition that has no file left.
bool exposes_removed_values(const io::ObjectStore& objects, const TableMetadata& metadata, const Json& snapshot);

}  // namespace stipule::iceberg
