// Reads Iceberg's manifest files. The engine's own manifests are another thing: see storage/manifest.hpp.
#pragma once

#include "storage/avro/avro_file.hpp"
#include "storage/iceberg/manifest_list.hpp"

namespace stipule::iceberg {

enum EntryStatus : std::uint8_t { kExisting, kAdded, kDeleted };

// The partitions of one manifest.
struct PartitionLayout {
  int spec_id = 0;
  Json avro_fields = Json::array();

  // The Iceberg type that a field's values were written as. It is empty for a field that can only be null.
  [[nodiscard]] std::string type_of(std::size_t field) const;
  // Returns a key that is equal for the files of one partition of one spec, whatever types they were written as.
  [[nodiscard]] std::string key_of(const Json& partition) const;
};

class ManifestReader {
 public:
  ManifestReader(const io::ObjectStore& objects, const TableMetadata& metadata, Json list_entry);

  [[nodiscard]] const avro::Header& header() const { return file_.header(); }
  [[nodiscard]] const PartitionLayout& layout() const { return layout_; }
  // Visits each entry, with the values that it inherits from the list filled in. It can be called once.
  void for_each_entry(const std::function<void(Json& entry)>& visit);

 private:
  Json list_entry_;
  io::FileContents stored_;
  avro::FileReader file_;
  PartitionLayout layout_;
};

}  // namespace stipule::iceberg
