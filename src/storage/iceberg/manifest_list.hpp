// A snapshot's manifest list. Each entry has the field names of the newest format version.
#pragma once

#include "io/object_store.hpp"
#include "storage/iceberg/table_metadata.hpp"

namespace stipule::iceberg {

// What a manifest lists, and what each of its files holds.
enum Content : std::uint8_t { kData, kPositionDeletes, kEqualityDeletes };

// Throws if the file is absent.
io::FileContents read_table_file(const io::ObjectStore& objects, const TableMetadata& metadata, const std::string& url);

std::vector<Json> read_manifest_list(const io::ObjectStore& objects, const TableMetadata& metadata,
                                     const Json& snapshot);
std::string encode_manifest_list(const std::vector<Json>& list_entries, const TableMetadata& metadata,
                                 const Json& snapshot);

// These count what a manifest lists, apart from the files that it marks as removed.
std::int64_t live_files(const Json& list_entry);
std::int64_t live_rows(const Json& list_entry);

}  // namespace stipule::iceberg
