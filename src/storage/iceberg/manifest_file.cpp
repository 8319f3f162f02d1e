#include "storage/iceberg/manifest_file.hpp"

#include "base/strings.hpp"
#include "storage/iceberg/transform.hpp"
#include "storage/iceberg/primitive_values.hpp"
#include "text/cells.hpp"

namespace stipule::iceberg {
namespace {

constexpr std::array<const char*, 3> kStatusNames = {"existing", "added", "deleted"};

Json field(int id, std::string_view name, const Json& type) {
  return {{"name", name}, {"type", type}, {"field-id", id}};
}

Json optional(int id, std::string_view name, const Json& type) {
  Json result = field(id, name, Json::array({"null", type}));
  result["default"] = nullptr;
  return result;
}

Json record(std::string_view name, const std::vector<Json>& fields) {
  return {{"type", "record"}, {"name", name}, {"fields", fields}};
}

Json list(int element_id, const Json& type) { return {{"type", "array"}, {"items", type}, {"element-id", element_id}}; }

Json by_column(int id, std::string_view name, int key_id, const char* type) {
  const Json pair = record(fmt::format("k{}_v{}", key_id, key_id + 1),
                           {field(key_id, "key", "int"), field(key_id + 1, "value", type)});
  return optional(id, name, {{"type", "array"}, {"logicalType", "map"}, {"items", pair}});
}

Json list_schema() {
  const Json summary = record("r508", {field(509, "contains_null", "boolean"), optional(518, "contains_nan", "boolean"),
                                       optional(510, "lower_bound", "bytes"), optional(511, "upper_bound", "bytes")});
  return record(
      "manifest_file",
      {field(500, "manifest_path", "string"), field(501, "manifest_length", "long"),
       field(502, "partition_spec_id", "int"), field(517, "content", "int"), field(515, "sequence_number", "long"),
       field(516, "min_sequence_number", "long"), field(503, "added_snapshot_id", "long"),
       field(504, "added_files_count", "int"), field(505, "existing_files_count", "int"),
       field(506, "deleted_files_count", "int"), field(512, "added_rows_count", "long"),
       field(513, "existing_rows_count", "long"), field(514, "deleted_rows_count", "long"),
       optional(507, "partitions", list(508, summary)), optional(519, "key_metadata", "bytes")});
}

Json entry_schema(const Json& partition_fields) {
  const Json file =
      record("r2", {field(134, "content", "int"), field(100, "file_path", "string"),
                    field(101, "file_format", "string"), field(102, "partition", record("r102", partition_fields)),
                    field(103, "record_count", "long"), field(104, "file_size_in_bytes", "long"),
                    by_column(108, "column_sizes", 117, "long"), by_column(109, "value_counts", 119, "long"),
                    by_column(110, "null_value_counts", 121, "long"), by_column(137, "nan_value_counts", 138, "long"),
                    by_column(125, "lower_bounds", 126, "bytes"), by_column(128, "upper_bounds", 129, "bytes"),
                    optional(131, "key_metadata", "bytes"), optional(132, "split_offsets", list(133, "long")),
                    optional(135, "equality_ids", list(136, "int")), optional(140, "sort_order_id", "int")});
  return record("manifest_entry",
                {field(0, "status", "int"), optional(1, "snapshot_id", "long"), optional(3, "sequence_number", "long"),
                 optional(4, "file_sequence_number", "long"), field(2, "data_file", file)});
}

storage::StoredText read_whole(const storage::Objects& objects, const std::string& url) {
  auto stored = objects.read(url);
  if (!stored) fail_invalid("`{}` is part of an Iceberg table, but is missing", base::printable(url));
  return std::move(*stored);
}

// A list that is cut at the end of a block is still good Avro.
void require_whole(const std::vector<Json>& list, const Json& snapshot) {
  std::int64_t files = 0;
  for (const Json& listed : list) {
    for (const char* count : {"added_files_count", "existing_files_count"}) {
      if (listed.value(count, Json()).is_null()) return;
      files += listed.at(count).get<std::int64_t>();
    }
  }
  if (text::parse_int(snapshot.value("summary", Json::object()).value("total-data-files", "")) > files)
    base::fail_damaged(snapshot.at("manifest-list").get<std::string>(), "it has fewer files than its snapshot counts");
}

const Json& type_of_field(const Json& schema, int id) {
  const Json* found = find_in(schema.at("fields"), "field-id", id);
  if (found == nullptr) fail_invalid("an Iceberg manifest lacks the field {}", id);
  return found->at("type");
}

// Of a field in a spec that new rows are written under.
std::string result_type(const Metadata& metadata, const Json& part) {
  const Json* column = find_in(metadata.schema().at("fields"), "id", part.at("source-id"));
  if (part.at("transform") != "void")
    return Transform::parse(part.at("transform"), column->at("type")).value().result_type();
  return column != nullptr && can_name_partition(column->at("type")) ? column->at("type").get<std::string>() : "int";
}

void add_metrics(Json& file, int id, const base::ColumnMetrics& metrics, const std::string& type) {
  const auto note = [&](const char* map, const Json& value) {
    if (!value.is_null()) file[map].push_back({{"key", id}, {"value", value}});
  };
  note("column_sizes", metrics.bytes);
  note("value_counts", metrics.values);
  if (metrics.nulls) note("null_value_counts", *metrics.nulls);
  if (!metrics.bounds) return;
  note("lower_bounds", bound(metrics.bounds->first, metrics, type));
  note("upper_bounds", bound(metrics.bounds->second, metrics, type));
}

}  // namespace

std::vector<Json> read_manifest_list(const storage::Objects& objects, const Json& snapshot) {
  const std::string url = snapshot.at("manifest-list");
  const AvroFile file = decode_avro(read_whole(objects, url));
  return base::decoding(url, [&] {
    const Json theirs = Json::parse(file.header.at("avro.schema")).at("fields");
    const Json ours = list_schema().at("fields");
    std::vector<Json> all;
    for (const Json& given : file.records) {
      // Version 1 lacks the first three. Writers differ in what they call the counts.
      Json& listed = all.emplace_back(Json{{"content", 0}, {"sequence_number", 0}, {"min_sequence_number", 0}});
      for (const Json& each : ours) {
        if (const Json* same = find_in(theirs, "field-id", each.at("field-id")))
          listed[each.at("name").get<std::string>()] = given.at(same->at("name").get<std::string>());
      }
    }
    require_whole(all, snapshot);
    return all;
  });
}

std::string encode_manifest_list(const std::vector<Json>& listed, const Json& snapshot) {
  return encode_avro({{{"avro.schema", list_schema().dump()},
                       {"snapshot-id", snapshot.at("snapshot-id").dump()},
                       {"parent-snapshot-id", snapshot.value("parent-snapshot-id", Json()).dump()},
                       {"sequence-number", snapshot.at("sequence-number").dump()},
                       {"format-version", "2"}},
                      listed});
}

ManifestFile ManifestFile::read(const storage::Objects& objects, const Json& listed) {
  const std::string url = listed.at("manifest_path");
  const storage::StoredText stored = read_whole(objects, url);
  if (listed.at("manifest_length") != stored.text.size()) base::fail_damaged(url, "it is not as long as its list says");
  ManifestFile manifest;
  manifest.file_ = decode_avro(stored);
  base::decoding(url, [&] {
    manifest.spec_id_ = listed.at("partition_spec_id");
    const Json schema = Json::parse(manifest.file_.header.at("avro.schema"));
    manifest.partition_fields_ = type_of_field(type_of_field(schema, 2), 102).at("fields");
    const auto is_removed = [](const Json& entry) { return entry.at("status") == kDeleted; };
    for (const Json& entry : manifest.file_.records) {
      if (is_removed(entry)) manifest.removed_files_.push_back(entry.at("data_file"));
    }
    std::erase_if(manifest.file_.records, is_removed);
    for (Json& entry : manifest.file_.records) {
      if (entry["snapshot_id"].is_null()) entry["snapshot_id"] = listed.at("added_snapshot_id");
      for (const char* number : {"sequence_number", "file_sequence_number"}) {
        if (entry[number].is_null()) entry[number] = listed.at("sequence_number");
      }
      entry.at("data_file").emplace("content", 0);
    }
  });
  return manifest;
}

ManifestFile::ManifestFile(const Metadata& metadata, int spec_id) : spec_id_(spec_id) {
  const Json& fields = metadata.spec(spec_id).at("fields");
  file_.header = {{"schema", base::compact(metadata.schema())},
                  {"schema-id", metadata.schema().at("schema-id").dump()},
                  {"partition-spec", base::compact(fields)},
                  {"partition-spec-id", std::to_string(spec_id)}};
  for (const Json& each : fields) {
    const int id = each.at("field-id");
    partition_fields_.push_back(
        optional(id, avro_name(each.at("name"), id), avro_type(result_type(metadata, each), id)));
  }
}

std::string ManifestFile::partition_key(const Json& file) const {
  Json key = Json::array({spec_id_});
  for (const Json& value : file.at("partition")) key.push_back(value);
  return base::compact(key);
}

const Json& ManifestFile::add(const storage::NewFile& file, const std::string& url, std::int64_t bytes,
                              const Json& partition, const Metadata& metadata, const Json& snapshot) {
  Json described = {{"content", 0},
                    {"file_path", url},
                    {"file_format", "PARQUET"},
                    {"partition", Json::object()},
                    {"record_count", file.rows},
                    {"file_size_in_bytes", bytes}};
  std::size_t position = 0;
  for (const Json& value : partition) {
    const Json& part = partition_fields_.at(position++);
    described["partition"][avro_name(part.at("name"), part.at("field-id"))] = value;
  }
  const Json& columns = metadata.schema().at("fields");
  for (const auto& [id, metrics] : file.metrics) {
    if (const Json* column = find_in(columns, "id", id)) add_metrics(described, id, metrics, column->at("type"));
  }
  file_.records.push_back({{"status", kAdded},
                           {"snapshot_id", snapshot.at("snapshot-id")},
                           {"sequence_number", snapshot.at("sequence-number")},
                           {"file_sequence_number", snapshot.at("sequence-number")},
                           {"data_file", described}});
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
    // They could quote a row that has been erased.
    file.erase("lower_bounds");
    file.erase("upper_bounds");
    removed.push_back(file);
  }
  return removed;
}

Json ManifestFile::store(const storage::Objects& objects, const std::string& url, const Json& snapshot) const {
  AvroFile file = file_;
  file.header["avro.schema"] = entry_schema(partition_fields_).dump();
  file.header["format-version"] = "2";
  file.header["content"] = "data";
  const std::string bytes = encode_avro(std::move(file));
  objects.write(url, bytes);

  std::int64_t least = snapshot.at("sequence-number");
  std::array<std::int64_t, 3> files{};
  std::array<std::int64_t, 3> rows{};
  for (const Json& entry : entries()) {
    const std::size_t status = entry.at("status");
    ++files.at(status);
    rows.at(status) += entry.at("data_file").at("record_count").get<std::int64_t>();
    if (status != kDeleted) least = std::min(least, entry.at("sequence_number").get<std::int64_t>());
  }
  Json listed = {{"manifest_path", url},
                 {"manifest_length", bytes.size()},
                 {"partition_spec_id", spec_id_},
                 {"content", 0},
                 {"sequence_number", snapshot.at("sequence-number")},
                 {"min_sequence_number", least},
                 {"added_snapshot_id", snapshot.at("snapshot-id")}};
  for (std::size_t status = 0; status < kStatusNames.size(); ++status) {
    listed[fmt::format("{}_files_count", kStatusNames.at(status))] = files.at(status);
    listed[fmt::format("{}_rows_count", kStatusNames.at(status))] = rows.at(status);
  }
  return listed;
}

bool quotes_removed_rows(const storage::Objects& objects, const Json& snapshot) {
  const std::vector<Json> list = read_manifest_list(objects, snapshot);
  if (std::ranges::all_of(list, [](const Json& listed) { return listed.value("deleted_files_count", Json()) == 0; }))
    return false;
  std::set<std::string> live;
  std::set<std::string> removed;
  for (const Json& listed : list) {
    const ManifestFile manifest = ManifestFile::read(objects, listed);
    for (const Json& entry : manifest.entries()) live.insert(manifest.partition_key(entry.at("data_file")));
    for (const Json& file : manifest.removed_files()) {
      if (!file.value("lower_bounds", Json()).empty() || !file.value("upper_bounds", Json()).empty()) return true;
      if (!file.at("partition").empty()) removed.insert(manifest.partition_key(file));
    }
  }
  return !std::ranges::includes(live, removed);
}

}  // namespace stipule::iceberg
