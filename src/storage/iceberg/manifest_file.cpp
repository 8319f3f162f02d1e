#include "storage/iceberg/manifest_file.hpp"

#include "base/strings.hpp"
#include "storage/iceberg/primitive_values.hpp"
#include "storage/iceberg/transform.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

// These are indexed by EntryStatus.
constexpr std::array kFileCountKeys = {"existing_files_count", "added_files_count", "deleted_files_count"};
constexpr std::array kRowCountKeys = {"existing_rows_count", "added_rows_count", "deleted_rows_count"};

Json avro_field(int id, std::string_view name, const Json& type) {
  return {{"name", name}, {"type", type}, {"field-id", id}};
}

Json avro_optional(int id, std::string_view name, const Json& type) {
  Json result = avro_field(id, name, Json::array({"null", type}));
  result["default"] = nullptr;
  return result;
}

Json avro_record(std::string_view name, const std::vector<Json>& fields) {
  return {{"type", "record"}, {"name", name}, {"fields", fields}};
}

Json avro_array(int element_id, const Json& type) {
  return {{"type", "array"}, {"items", type}, {"element-id", element_id}};
}

Json avro_column_map(int id, std::string_view name, int key_id, const char* type) {
  const Json pair = avro_record(fmt::format("k{}_v{}", key_id, key_id + 1),
                                {avro_field(key_id, "key", "int"), avro_field(key_id + 1, "value", type)});
  return avro_optional(id, name, {{"type", "array"}, {"logicalType", "map"}, {"items", pair}});
}

Json manifest_list_schema() {
  const Json summary =
      avro_record("r508", {avro_field(509, "contains_null", "boolean"), avro_optional(518, "contains_nan", "boolean"),
                           avro_optional(510, "lower_bound", "bytes"), avro_optional(511, "upper_bound", "bytes")});
  return avro_record(
      "manifest_file",
      {avro_field(500, "manifest_path", "string"), avro_field(501, "manifest_length", "long"),
       avro_field(502, "partition_spec_id", "int"), avro_field(517, "content", "int"),
       avro_field(515, "sequence_number", "long"), avro_field(516, "min_sequence_number", "long"),
       avro_field(503, "added_snapshot_id", "long"), avro_field(504, "added_files_count", "int"),
       avro_field(505, "existing_files_count", "int"), avro_field(506, "deleted_files_count", "int"),
       avro_field(512, "added_rows_count", "long"), avro_field(513, "existing_rows_count", "long"),
       avro_field(514, "deleted_rows_count", "long"), avro_optional(507, "partitions", avro_array(508, summary)),
       avro_optional(519, "key_metadata", "bytes")});
}

Json manifest_entry_schema(const Json& partition_fields) {
  const Json file = avro_record(
      "r2",
      {avro_field(134, "content", "int"), avro_field(100, "file_path", "string"),
       avro_field(101, "file_format", "string"), avro_field(102, "partition", avro_record("r102", partition_fields)),
       avro_field(103, "record_count", "long"), avro_field(104, "file_size_in_bytes", "long"),
       avro_column_map(108, "column_sizes", 117, "long"), avro_column_map(109, "value_counts", 119, "long"),
       avro_column_map(110, "null_value_counts", 121, "long"), avro_column_map(137, "nan_value_counts", 138, "long"),
       avro_column_map(125, "lower_bounds", 126, "bytes"), avro_column_map(128, "upper_bounds", 129, "bytes"),
       avro_optional(131, "key_metadata", "bytes"), avro_optional(132, "split_offsets", avro_array(133, "long")),
       avro_optional(135, "equality_ids", avro_array(136, "int")), avro_optional(140, "sort_order_id", "int")});
  return avro_record("manifest_entry",
                     {avro_field(0, "status", "int"), avro_optional(1, "snapshot_id", "long"),
                      avro_optional(3, "sequence_number", "long"), avro_optional(4, "file_sequence_number", "long"),
                      avro_field(2, "data_file", file)});
}

storage::FileContents read_required(const storage::ObjectStore& objects, const std::string& url) {
  auto stored = objects.read(url);
  if (!stored) fail_state("`{}` is part of an Iceberg table, but is missing", base::printable(url));
  return std::move(*stored);
}

// A manifest list that is truncated at the end of a block is still valid Avro, so its counts are checked against the
// snapshot's summary.
void require_complete_list(const std::vector<Json>& list, const Json& snapshot) {
  std::int64_t files = 0;
  for (const Json& list_entry : list) {
    for (const char* count : {"added_files_count", "existing_files_count"}) {
      if (list_entry.value(count, Json()).is_null()) return;
      files += list_entry.at(count).get<std::int64_t>();
    }
  }
  if (text::parse_int(snapshot.value("summary", Json::object()).value("total-data-files", "")) > files)
    base::fail_damaged(snapshot.at("manifest-list").get<std::string>(), "it has fewer files than its snapshot counts");
}

const Json& type_of_field(const Json& schema, int id) {
  const Json* found = find_in(schema.at("fields"), "field-id", id);
  if (found == nullptr) fail_state("an Iceberg manifest lacks the field {}", id);
  return found->at("type");
}

// Returns the result type of a field of the partition spec that new rows are written under.
std::string partition_result_type(const TableMetadata& metadata, const Json& partition_field) {
  const Json* column = find_in(metadata.schema().at("fields"), "id", partition_field.at("source-id"));
  if (partition_field.at("transform") != "void")
    return Transform::parse(partition_field.at("transform"), column->at("type")).value().result_type();
  return column != nullptr && can_name_partition(column->at("type")) ? column->at("type").get<std::string>() : "int";
}

void add_metrics(Json& file, int id, const base::ColumnMetrics& metrics, const std::string& type) {
  const auto add_metric = [&](const char* map, const Json& value) {
    if (!value.is_null()) file[map].push_back({{"key", id}, {"value", value}});
  };
  add_metric("column_sizes", metrics.bytes);
  add_metric("value_counts", metrics.values);
  if (metrics.nulls) add_metric("null_value_counts", *metrics.nulls);
  if (!metrics.bounds) return;
  add_metric("lower_bounds", encode_bound(metrics.bounds->first, metrics, type));
  add_metric("upper_bounds", encode_bound(metrics.bounds->second, metrics, type));
}

}  // namespace

std::vector<Json> read_manifest_list(const storage::ObjectStore& objects, const Json& snapshot) {
  const std::string url = snapshot.at("manifest-list");
  const AvroFile file = decode_avro(read_required(objects, url));
  return base::decode_checked(url, [&] {
    const Json writer_fields = Json::parse(file.header.at("avro.schema")).at("fields");
    const Json reader_fields = manifest_list_schema().at("fields");
    std::vector<Json> all;
    for (const Json& written : file.records) {
      // Format version 1 lacks these three fields. Fields are matched by id, since writers name the counts differently.
      Json& list_entry = all.emplace_back(Json{{"content", 0}, {"sequence_number", 0}, {"min_sequence_number", 0}});
      for (const Json& each : reader_fields) {
        if (const Json* match = find_in(writer_fields, "field-id", each.at("field-id")))
          list_entry[each.at("name").get<std::string>()] = written.at(match->at("name").get<std::string>());
      }
    }
    require_complete_list(all, snapshot);
    return all;
  });
}

std::string encode_manifest_list(const std::vector<Json>& list_entries, const Json& snapshot) {
  return encode_avro({{{"avro.schema", manifest_list_schema().dump()},
                       {"snapshot-id", snapshot.at("snapshot-id").dump()},
                       {"parent-snapshot-id", snapshot.value("parent-snapshot-id", Json()).dump()},
                       {"sequence-number", snapshot.at("sequence-number").dump()},
                       {"format-version", "2"}},
                      list_entries});
}

ManifestFile ManifestFile::read(const storage::ObjectStore& objects, const Json& list_entry) {
  const std::string url = list_entry.at("manifest_path");
  const storage::FileContents stored = read_required(objects, url);
  if (list_entry.at("manifest_length") != stored.text.size())
    base::fail_damaged(url, "it is not as long as its list says");
  ManifestFile manifest;
  manifest.file_ = decode_avro(stored);
  base::decode_checked(url, [&] {
    manifest.spec_id_ = list_entry.at("partition_spec_id");
    const Json schema = Json::parse(manifest.file_.header.at("avro.schema"));
    manifest.partition_fields_ = type_of_field(type_of_field(schema, 2), 102).at("fields");
    const auto is_removed = [](const Json& entry) { return entry.at("status") == kDeleted; };
    for (const Json& entry : manifest.file_.records) {
      if (is_removed(entry)) manifest.removed_files_.push_back(entry.at("data_file"));
    }
    std::erase_if(manifest.file_.records, is_removed);
    for (Json& entry : manifest.file_.records) {
      if (entry["snapshot_id"].is_null()) entry["snapshot_id"] = list_entry.at("added_snapshot_id");
      for (const char* number : {"sequence_number", "file_sequence_number"}) {
        if (entry[number].is_null()) entry[number] = list_entry.at("sequence_number");
      }
      entry.at("data_file").emplace("content", 0);
    }
  });
  return manifest;
}

ManifestFile::ManifestFile(const TableMetadata& metadata, int spec_id) : spec_id_(spec_id) {
  const Json& fields = metadata.spec(spec_id).at("fields");
  file_.header = {{"schema", base::compact_json(metadata.schema())},
                  {"schema-id", metadata.schema().at("schema-id").dump()},
                  {"partition-spec", base::compact_json(fields)},
                  {"partition-spec-id", std::to_string(spec_id)}};
  for (const Json& each : fields) {
    const int id = each.at("field-id");
    partition_fields_.push_back(
        avro_optional(id, avro_name(each.at("name"), id), avro_type(partition_result_type(metadata, each), id)));
  }
}

std::string ManifestFile::partition_key(const Json& file) const {
  Json key = Json::array({spec_id_});
  for (const Json& value : file.at("partition")) key.push_back(value);
  return base::compact_json(key);
}

const Json& ManifestFile::add(const storage::NewFile& file, const std::string& url, std::int64_t bytes,
                              const Json& partition, const TableMetadata& metadata, const Json& snapshot) {
  Json data_file = {{"content", 0},
                    {"file_path", url},
                    {"file_format", "PARQUET"},
                    {"partition", Json::object()},
                    {"record_count", file.rows},
                    {"file_size_in_bytes", bytes}};
  std::size_t position = 0;
  for (const Json& value : partition) {
    const Json& partition_field = partition_fields_.at(position++);
    data_file["partition"][avro_name(partition_field.at("name"), partition_field.at("field-id"))] = value;
  }
  const Json& columns = metadata.schema().at("fields");
  for (const auto& [id, metrics] : file.metrics) {
    if (const Json* column = find_in(columns, "id", id)) add_metrics(data_file, id, metrics, column->at("type"));
  }
  file_.records.push_back({{"status", kAdded},
                           {"snapshot_id", snapshot.at("snapshot-id")},
                           {"sequence_number", snapshot.at("sequence-number")},
                           {"file_sequence_number", snapshot.at("sequence-number")},
                           {"data_file", data_file}});
  return file_.records.back().at("data_file");
}

std::vector<Json> ManifestFile::remove(const std::function<bool(const std::string&)>& is_removed,
                                       const Json& snapshot) {
  std::vector<Json> removed;
  for (Json& entry : file_.records) {
    entry["status"] = kExisting;
    if (!is_removed(entry.at("data_file").at("file_path"))) continue;
    entry.update({{"status", kDeleted}, {"snapshot_id", snapshot.at("snapshot-id")}});
    Json& file = entry.at("data_file");
    // The bounds could expose values of a row that has been erased.
    file.erase("lower_bounds");
    file.erase("upper_bounds");
    removed.push_back(file);
  }
  return removed;
}

Json ManifestFile::store(const storage::ObjectStore& objects, const std::string& url, const Json& snapshot) const {
  AvroFile file = file_;
  file.header["avro.schema"] = manifest_entry_schema(partition_fields_).dump();
  file.header["format-version"] = "2";
  file.header["content"] = "data";
  const std::string bytes = encode_avro(std::move(file));
  objects.write(url, bytes);

  std::int64_t min_sequence_number = snapshot.at("sequence-number");
  std::array<std::int64_t, 3> files{};
  std::array<std::int64_t, 3> rows{};
  for (const Json& entry : entries()) {
    const std::size_t status = entry.at("status");
    ++files.at(status);
    rows.at(status) += entry.at("data_file").at("record_count").get<std::int64_t>();
    if (status != kDeleted)
      min_sequence_number = std::min(min_sequence_number, entry.at("sequence_number").get<std::int64_t>());
  }
  Json list_entry = {{"manifest_path", url},
                     {"manifest_length", bytes.size()},
                     {"partition_spec_id", spec_id_},
                     {"content", 0},
                     {"sequence_number", snapshot.at("sequence-number")},
                     {"min_sequence_number", min_sequence_number},
                     {"added_snapshot_id", snapshot.at("snapshot-id")}};
  for (std::size_t status = 0; status < files.size(); ++status) {
    list_entry[kFileCountKeys.at(status)] = files.at(status);
    list_entry[kRowCountKeys.at(status)] = rows.at(status);
  }
  return list_entry;
}

bool exposes_removed_values(const storage::ObjectStore& objects, const Json& snapshot) {
  const std::vector<Json> list = read_manifest_list(objects, snapshot);
  if (std::ranges::all_of(list,
                          [](const Json& list_entry) { return list_entry.value("deleted_files_count", Json()) == 0; }))
    return false;
  std::set<std::string> live;
  std::set<std::string> removed;
  for (const Json& list_entry : list) {
    const ManifestFile manifest = ManifestFile::read(objects, list_entry);
    for (const Json& entry : manifest.entries()) live.insert(manifest.partition_key(entry.at("data_file")));
    for (const Json& file : manifest.removed_files()) {
      if (!file.value("lower_bounds", Json()).empty() || !file.value("upper_bounds", Json()).empty()) return true;
      if (!file.at("partition").empty()) removed.insert(manifest.partition_key(file));
    }
  }
  return !std::ranges::includes(live, removed);
}

}  // namespace stipule::iceberg
