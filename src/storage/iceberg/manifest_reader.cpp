#include "storage/iceberg/manifest_reader.hpp"

#include "base/strings.hpp"
#include "storage/iceberg/manifest_schemas.hpp"
#include "storage/iceberg/primitive_values.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

const Json& type_of_field(const Json& schema, int id) {
  const Json* found = find_in(schema.at("fields"), "field-id", id);
  if (found == nullptr) fail_state("an Iceberg manifest lacks the field {}", id);
  return found->at("type");
}

}  // namespace

std::string PartitionLayout::type_of(std::size_t field) const {
  Json type = avro_fields.at(field).at("type");
  if (type.is_array()) type = Json(type.at(type.at(0) == "null" ? type.size() - 1 : 0));
  const Json details = type.is_object() ? type : Json::object();
  const std::string name = details.value("type", type);
  const std::string logical = details.value("logicalType", "");
  if (logical == "decimal")
    return fmt::format("decimal({}, {})", details.at("precision").dump(), details.value("scale", 0));
  if (logical == "uuid") return "uuid";
  if (base::is_any_of(name, "bytes", "fixed")) return "binary";
  return name == "null" ? "" : name;
}

std::string PartitionLayout::key_of(const Json& partition) const {
  std::string key = std::to_string(spec_id);
  std::size_t field = 0;
  for (const Json& value : partition) {
    const std::string type = type_of(field++);
    if (!value.is_null() && !open_bounds(type))
      fail_state("an Iceberg manifest has a partition of type `{}`", base::excerpt(type));
    key += value.is_null() ? "," : ",x" + base::hex(to_text(from_manifest(value, type), type));
  }
  return key;
}

ManifestReader::ManifestReader(const io::ObjectStore& objects, const TableMetadata& metadata, Json list_entry)
    : list_entry_(std::move(list_entry)),
      stored_(read_table_file(objects, metadata, list_entry_.at("manifest_path"))),
      file_(stored_.path, stored_.text) {
  if (list_entry_.value("manifest_length", stored_.text.size()) != stored_.text.size())
    base::fail_damaged(stored_.path, "it is not as long as its list says");
  base::decode_checked(stored_.path, [&] {
    const auto own_spec = header().find("partition-spec-id");
    const auto own_id = own_spec != header().end() ? text::parse_int(own_spec->second) : 0;
    layout_.spec_id = list_entry_.value("partition_spec_id", static_cast<int>(own_id.value_or(-1)));
    const Json schema = parse_metadata_json(stored_.path, header().at(avro::kSchemaKey));
    layout_.avro_fields = type_of_field(type_of_field(schema, 2), 102).at("fields");
    if (layout_.avro_fields.size() != metadata.spec(layout_.spec_id).at("fields").size())
      fail_state("the Iceberg manifest `{}` does not match its partition spec", base::printable(stored_.path.string()));
  });
}

void ManifestReader::for_each_entry(const std::function<void(Json&)>& visit) {
  Json next_row_id = list_entry_.value("first_row_id", Json());
  file_.for_each_record(manifest_field_names(), [&](Json& entry) {
    if (entry["snapshot_id"].is_null()) entry["snapshot_id"] = list_entry_.at("added_snapshot_id");
    for (const char* number : {"sequence_number", "file_sequence_number"}) {
      if (entry[number].is_null()) entry[number] = list_entry_.at("sequence_number");
    }
    Json& file = entry.at("data_file");
    file.emplace("content", kData);
    if (!base::is_any_of(entry.at("status"), kExisting, kAdded, kDeleted) ||
        !base::is_any_of(file.at("content"), kData, kPositionDeletes, kEqualityDeletes) ||
        (file.at("content") == kData) != (list_entry_.at("content") == kData))
      throw std::runtime_error("an entry is of a kind that the manifest cannot hold");
    if (!next_row_id.is_null() && entry.at("status") != kDeleted && file["first_row_id"].is_null()) {
      file["first_row_id"] = next_row_id;
      next_row_id = next_row_id.get<std::uint64_t>() + file.at("record_count").get<std::uint64_t>();
    }
    visit(entry);
  });
}

}  // namespace stipule::iceberg
