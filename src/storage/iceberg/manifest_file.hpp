// Iceberg's manifest files and manifest lists. The engine's own manifests are another thing: see storage/manifest.hpp.
#pragma once

#include "storage/iceberg/table_metadata.hpp"
#include "storage/object_store.hpp"
#include "storage/staging.hpp"

namespace stipule::iceberg {

enum EntryStatus : std::uint8_t { kExisting, kAdded, kDeleted };

// Each entry of the list has the field names of format version 2.
std::vector<Json> read_manifest_list(const storage::ObjectStore& objects, const Json& snapshot);
std::string encode_manifest_list(const std::vector<Json>& list_entries, const Json& snapshot);

class ManifestFile {
 public:
  // Reads a manifest, and fills in the values that its entries inherit from the list. Entries of deleted files go to
  // `removed_files`, and are not stored again.
  static ManifestFile read(const storage::ObjectStore& objects, const Json& list_entry);
  ManifestFile(const TableMetadata& metadata, int spec_id);

  [[nodiscard]] const std::vector<Json>& entries() const { return file_.records; }
  // The `data_file` records that were marked as deleted when the manifest was read.
  [[nodiscard]] const std::vector<Json>& removed_files() const { return removed_files_; }
  // Returns a key that is equal for the files of one partition of one spec.
  [[nodiscard]] std::string partition_key(const Json& file) const;

  // Adds an entry, and returns its `data_file` record. `partition` has a value for each field of the spec.
  const Json& add(const storage::NewFile& file, const std::string& url, std::int64_t bytes, const Json& partition,
                  const TableMetadata& metadata, const Json& snapshot);
  // Marks the matching files as deleted by the snapshot, and the others as existing. It returns the deleted files.
  std::vector<Json> remove(const std::function<bool(const std::string& url)>& is_removed, const Json& snapshot);
  // Writes the manifest, and returns its entry for the manifest list.
  [[nodiscard]] Json store(const storage::ObjectStore& objects, const std::string& url, const Json& snapshot) const;

 private:
  ManifestFile() = default;

  AvroFile file_;
  int spec_id_ = 0;
  Json partition_fields_ = Json::array();  // The fields as an Avro schema.
  std::vector<Json> removed_files_;
};

// Whether the snapshot's entries for removed files expose values that its rows may no longer hold: column bounds, or a
// partition that has no file left.
bool exposes_removed_values(const storage::ObjectStore& objects, const Json& snapshot);

}  // namespace stipule::iceberg
