// Iceberg's own manifests and their lists, which are not the engine's manifests.
#pragma once

#include "storage/iceberg/table_metadata.hpp"
#include "storage/object_store.hpp"
#include "storage/staging.hpp"

namespace stipule::iceberg {

enum Status : std::uint8_t { kExisting, kAdded, kDeleted };

// Each has the members that version 2 names.
std::vector<Json> read_manifest_list(const storage::Objects& objects, const Json& snapshot);
std::string encode_manifest_list(const std::vector<Json>& listed, const Json& snapshot);

class ManifestFile {
 public:
  // The entries of deleted files are kept apart, and are not stored again. What the others inherit from the list is
  // filled in.
  static ManifestFile read(const storage::Objects& objects, const Json& listed);
  ManifestFile(const Metadata& metadata, int spec_id);

  [[nodiscard]] const std::vector<Json>& entries() const { return file_.records; }
  // What it said, when it was read, of the files that its snapshot removed.
  [[nodiscard]] const std::vector<Json>& removed_files() const { return removed_files_; }
  // Equal for the files of one partition of one spec.
  [[nodiscard]] std::string partition_key(const Json& file) const;

  // `partition` has a value for each field of the spec. Gives what the entry says of the file.
  const Json& add(const storage::NewFile& file, const std::string& url, std::int64_t bytes, const Json& partition,
                  const Metadata& metadata, const Json& snapshot);
  // Marks these files as deleted by the snapshot, and the others as existing. Gives the former.
  std::vector<Json> remove(const std::function<bool(const std::string& url)>& is_removed, const Json& snapshot);
  // Gives its line of the list.
  [[nodiscard]] Json store(const storage::Objects& objects, const std::string& url, const Json& snapshot) const;

 private:
  ManifestFile() = default;

  AvroFile file_;
  int spec_id_ = 0;
  Json partition_fields_ = Json::array();  // As Avro describes them.
  std::vector<Json> removed_files_;
};

// Whether the snapshot's entries for removed files give away values that its rows may no longer hold: their bounds, or
// a partition that has no file left.
bool quotes_removed_rows(const storage::Objects& objects, const Json& snapshot);

}  // namespace stipule::iceberg
