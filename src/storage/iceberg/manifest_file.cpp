#include "storage/iceberg/manifest_file.hpp"

#include <cmath>

#include "base/strings.hpp"
#include "storage/iceberg/manifest_schemas.hpp"
#include "storage/iceberg/schema_fields.hpp"
#include "storage/iceberg/transform.hpp"

namespace stipule::iceberg {
namespace {

// These are indexed by EntryStatus.
constexpr std::array kFileCountKeys = {"existing_files_count", "added_files_count", "deleted_files_count"};
constexpr std::array kRowCountKeys = {"existing_rows_count", "added_rows_count", "deleted_rows_count"};

// Returns the result type of a field of the partition spec that new rows are written under.
std::string partition_result_type(const TableMetadata& metadata, const Json& partition_field) {
  const auto path = field_path(metadata.schema().at("fields"), partition_field.at("source-id"));
  if (partition_field.at("transform") != "void")
    return Transform::parse(partition_field.at("transform"), path.back()->at("type")).value().result_type();
  return !path.empty() && open_bounds(path.back()->at("type")) ? path.back()->at("type").get<std::string>() : "int";
}

void add_metrics(Json& file, const TableMetadata& metadata, const Json& column, const base::ColumnMetrics& metrics) {
  const int id = column.at("id");
  // A table's owner switches these off to keep a column's values out of its manifests.
  std::string mode = metadata.property("write.metadata.metrics.column." + column.at("name").get<std::string>());
  mode = base::lower(mode.empty() ? metadata.property("write.metadata.metrics.default") : mode);
  if (mode == "none") return;
  const auto add_metric = [&](const char* map, const Json& value) {
    if (!value.is_null()) file[map].push_back({{"key", id}, {"value", value}});
  };
  add_metric("column_sizes", metrics.bytes);
  add_metric("value_counts", metrics.values);
  if (metrics.nulls) add_metric("null_value_counts", *metrics.nulls);
  if (!metrics.bounds || mode == "counts") return;
  const std::string type = column.at("type");
  add_metric("lower_bounds", encode_bound(metrics.bounds->first, metrics, type));
  add_metric("upper_bounds", encode_bound(metrics.bounds->second, metrics, type));
}

}  // namespace

ManifestFile ManifestFile::read(const io::ObjectStore& objects, const TableMetadata& metadata, const Json& list_entry) {
  ManifestReader reader(objects, metadata, list_entry);
  ManifestFile manifest;
  manifest.header_ = reader.header();
  manifest.layout_ = reader.layout();
  manifest.lists_data_ = list_entry.at("content") == kData;
  reader.for_each_entry([&](Json& entry) {
    if (entry.at("status") == kDeleted) return manifest.removed_files_.push_back(std::move(entry.at("data_file")));
    manifest.entries_.push_back(std::move(entry));
  });
  return manifest;
}

ManifestFile::ManifestFile(const TableMetadata& metadata, int spec_id) : layout_{spec_id} {
  const Json& fields = metadata.spec(spec_id).at("fields");
  header_ = {{"schema", base::compact_json(metadata.schema())},
             {"schema-id", metadata.schema().at("schema-id").dump()},
             {"partition-spec", base::compact_json(fields)},
             {"partition-spec-id", std::to_string(spec_id)}};
  for (const Json& each : fields) {
    const int id = each.at("field-id");
    layout_.avro_fields.push_back(
        avro_partition_field(id, each.at("name"), avro_type(partition_result_type(metadata, each), id)));
  }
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
  for (const Json& value : partition)
    data_file["partition"][layout_.avro_fields.at(position++).at("name").get<std::string>()] = value;
  const Json& columns = metadata.schema().at("fields");
  for (const auto& [id, metrics] : file.metrics) {
    if (const Json* column = find_in(columns, "id", id)) add_metrics(data_file, metadata, *column, metrics);
  }
  entries_.push_back({{"status", kAdded},
                      {"snapshot_id", snapshot.at("snapshot-id")},
                      {"sequence_number", snapshot.at("sequence-number")},
                      {"file_sequence_number", snapshot.at("sequence-number")},
                      {"data_file", data_file}});
  return entries_.back().at("data_file");
}

std::vector<Json> ManifestFile::remove(const std::function<bool(const Json&)>& is_removed, const Json& snapshot) {
  std::vector<Json> removed;
  for (Json& entry : entries_) {
    entry["status"] = kExisting;
    if (!is_removed(entry.at("data_file"))) continue;
    entry.update({{"status", kDeleted}, {"snapshot_id", snapshot.at("snapshot-id")}});
    Json& file = entry.at("data_file");
    // The bounds could expose values of a row that has been erased.
    file.erase("lower_bounds");
    file.erase("upper_bounds");
    removed.push_back(file);
  }
  return removed;
}

// Readers skip a manifest by these, and take a missing bound to mean that every value is null.
Json ManifestFile::partition_summaries() const {
  Json summaries = Json::array();
  for (std::size_t i = 0; i < layout_.avro_fields.size(); ++i) {
    const std::string type = layout_.type_of(i);
    Json& summary = summaries.emplace_back(Json{{"contains_null", false}, {"contains_nan", false}});
    std::set<BoundValue> values;
    for (const Json& entry : entries_) {
      const Json& value = *std::next(entry.at("data_file").at("partition").begin(), static_cast<std::ptrdiff_t>(i));
      if (value.is_null() || (value.is_number_float() && std::isnan(value.get<double>()))) {
        summary[value.is_null() ? "contains_null" : "contains_nan"] = true;
      } else {
        values.insert(from_manifest(value, type));
      }
    }
    if (values.empty()) continue;
    BoundValue lower = *values.begin();
    BoundValue upper = *values.rbegin();
    // Some readers order UUIDs as signed numbers, so no bounds of several are right for all.
    if (type == "uuid" && values.size() > 1) return nullptr;
    // Readers put -0.0 before 0.0.
    if (lower == BoundValue(0.0)) lower = -0.0;
    if (upper == BoundValue(0.0)) upper = 0.0;
    summary.update(
        {{"lower_bound", avro::binary(to_bytes(lower, type))}, {"upper_bound", avro::binary(to_bytes(upper, type))}});
  }
  return summaries;
}

void ManifestFile::summarise(Json& list_entry) const {
  std::array<std::int64_t, 3> files{};
  std::array<std::int64_t, 3> rows{};
  for (const Json& entry : entries_) {
    const std::size_t status = entry.at("status");
    ++files.at(status);
    rows.at(status) += entry.at("data_file").at("record_count").get<std::int64_t>();
  }
  for (std::size_t status = 0; status < files.size(); ++status) {
    if (list_entry[kFileCountKeys.at(status)].is_null()) list_entry[kFileCountKeys.at(status)] = files.at(status);
    if (list_entry[kRowCountKeys.at(status)].is_null()) list_entry[kRowCountKeys.at(status)] = rows.at(status);
  }
  list_entry["partitions"] = partition_summaries();
}

Json ManifestFile::store(const io::ObjectStore& objects, const std::string& url, const TableMetadata& metadata,
                         const Json& snapshot) const {
  avro::Header header = header_;
  header[avro::kSchemaKey] = manifest_entry_schema(metadata.format_version(), layout_.avro_fields).dump();
  header["format-version"] = std::to_string(metadata.format_version());
  header["content"] = lists_data_ ? "data" : "deletes";
  const std::string bytes = avro::encode_file(std::move(header), entries_);
  objects.write(url, bytes);

  std::int64_t min_sequence_number = snapshot.at("sequence-number");
  for (const Json& entry : entries_) {
    if (entry.at("status") != kDeleted)
      min_sequence_number = std::min(min_sequence_number, entry.at("sequence_number").get<std::int64_t>());
  }
  Json list_entry = {{"manifest_path", url},
                     {"manifest_length", bytes.size()},
                     {"partition_spec_id", layout_.spec_id},
                     {"content", lists_data_ ? 0 : 1},
                     {"sequence_number", snapshot.at("sequence-number")},
                     {"min_sequence_number", min_sequence_number},
                     {"added_snapshot_id", snapshot.at("snapshot-id")}};
  summarise(list_entry);
  return list_entry;
}

bool exposes_removed_values(const io::ObjectStore& objects, const TableMetadata& metadata, const Json& snapshot) {
  const std::vector<Json> list = read_manifest_list(objects, metadata, snapshot);
  if (std::ranges::all_of(list,
                          [](const Json& list_entry) { return list_entry.value("deleted_files_count", Json()) == 0; }))
    return false;
  std::set<std::string> live;
  std::set<std::string> removed;
  for (const Json& list_entry : list) {
    const ManifestFile manifest = ManifestFile::read(objects, metadata, list_entry);
    for (const Json& entry : manifest.entries()) live.insert(manifest.partition_key(entry.at("data_file")));
    for (const Json& file : manifest.removed_files()) {
      if (!file.value("lower_bounds", Json()).empty() || !file.value("upper_bounds", Json()).empty()) return true;
      if (!file.at("partition").empty()) removed.insert(manifest.partition_key(file));
    }
  }
  return !std::ranges::includes(live, removed);
}

}  // namespace stipule::iceberg
