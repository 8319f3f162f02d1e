#include "storage/iceberg/manifest_list.hpp"

#include "base/strings.hpp"
#include "storage/avro/avro_file.hpp"
#include "storage/file_reach.hpp"
#include "storage/iceberg/manifest_schemas.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

// A manifest list that is truncated at the end of a block is still valid Avro, so its counts are checked against the
// snapshot's summary.
void require_complete_list(const std::vector<Json>& list, const Json& snapshot) {
  std::array<std::int64_t, 2> files{};
  for (const Json& entry : list) {
    if (entry.value("added_files_count", Json()).is_null() || entry.value("existing_files_count", Json()).is_null())
      return;
    files.at(entry.at("content") == kData ? 0 : 1) += live_files(entry);
  }
  if (text::parse_int(summary_of(snapshot, "total-data-files")) > files[0] ||
      text::parse_int(summary_of(snapshot, "total-delete-files")) > files[1])
    base::fail_damaged(snapshot.at("manifest-list").get<std::string>(), "it has fewer files than its snapshot counts");
}

// Format version 1 lacks these fields.
Json with_later_fields(Json entry) {
  for (const char* field : {"content", "sequence_number", "min_sequence_number"}) entry.emplace(field, 0);
  return entry;
}

}  // namespace

io::FileContents read_table_file(const io::ObjectStore& objects, const TableMetadata& metadata,
                                 const std::string& url) {
  storage::require_reachable_from(io::Uri::of_object(metadata.location()), url);
  auto stored = objects.read(url);
  if (!stored) fail_state("`{}` is part of an Iceberg table, but is missing", base::printable(url));
  return std::move(*stored);
}

std::vector<Json> read_manifest_list(const io::ObjectStore& objects, const TableMetadata& metadata,
                                     const Json& snapshot) {
  std::vector<Json> list;
  // In format version 1, a snapshot may name its manifests itself.
  if (!snapshot.contains("manifest-list")) {
    for (const Json& url : snapshot.at("manifests"))
      list.push_back(with_later_fields({{"manifest_path", url}, {"added_snapshot_id", snapshot.at("snapshot-id")}}));
    return list;
  }
  const std::string url = snapshot.at("manifest-list");
  const io::FileContents stored = read_table_file(objects, metadata, url);
  avro::FileReader(url, stored.text).for_each_record(manifest_field_names(), [&](Json& entry) {
    list.push_back(with_later_fields(std::move(entry)));
  });
  base::decode_checked(url, [&] { require_complete_list(list, snapshot); });
  return list;
}

std::string encode_manifest_list(const std::vector<Json>& list_entries, const TableMetadata& metadata,
                                 const Json& snapshot) {
  avro::Header header = {{avro::kSchemaKey, manifest_list_schema(metadata.format_version()).dump()},
                         {"parent-snapshot-id", snapshot.value("parent-snapshot-id", Json()).dump()},
                         {"format-version", std::to_string(metadata.format_version())}};
  for (const char* key : {"snapshot-id", "sequence-number", "first-row-id"}) {
    if (snapshot.contains(key)) header[key] = snapshot.at(key).dump();
  }
  return avro::encode_file(header, list_entries);
}

std::int64_t live_files(const Json& list_entry) {
  return std::int64_t{list_entry.at("added_files_count").get<int>()} + list_entry.at("existing_files_count").get<int>();
}

std::int64_t live_rows(const Json& list_entry) {
  return list_entry.at("added_rows_count").get<std::int64_t>() +
         list_entry.at("existing_rows_count").get<std::int64_t>();
}

}  // namespace stipule::iceberg
