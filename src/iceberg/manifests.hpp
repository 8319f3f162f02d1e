// Iceberg's own manifests and their lists, which are not the engine's manifests.
#pragma once

#include "iceberg/metadata.hpp"
#include "storage/objects.hpp"
#include "storage/staging.hpp"

namespace stipule::iceberg {

enum Status : std::uint8_t { kExisting, kAdded, kDeleted };

// Each has the members that version 2 names.
std::vector<Json> read_manifest_list(const storage::Objects& objects, const Json& snapshot);
std::string encode_manifest_list(const std::vector<Json>& listed, const Json& snapshot);

class ManifestFile {
 public:
  // Without the entries of deleted files. What the others inherit from the list is filled in.
  static ManifestFile read(const storage::Objects& objects, const Json& listed);
  ManifestFile(const Metadata& metadata, int spec_id);

  [[nodiscard]] const std::vector<Json>& entries() const { return file_.records; }
  // Its partition is as its path gives it.
  void add(const storage::NewFile& file, const std::string& url, std::int64_t bytes, const Json& snapshot);
  // Marks these files as deleted by the snapshot, and the others as existing. Gives the former.
  std::vector<Json> remove(const std::function<bool(const std::string& url)>& is_removed, const Json& snapshot);
  // Gives its line of the list.
  [[nodiscard]] Json store(const storage::Objects& objects, const std::string& url, const Json& snapshot) const;

 private:
  ManifestFile() = default;

  AvroFile file_;
  int spec_id_ = 0;
  Json partition_fields_ = Json::array();  // As Avro describes them.
  Json columns_;
};

}  // namespace stipule::iceberg
