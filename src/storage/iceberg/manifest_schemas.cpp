#include "storage/iceberg/manifest_schemas.hpp"

#include "base/strings.hpp"

namespace stipule::iceberg {
namespace {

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

void add_names(const Json& schema, avro::FieldNames& names) {
  if (schema.contains("field-id")) names[schema.at("field-id")] = schema.at("name");
  if (!schema.is_structured()) return;
  for (const Json& part : schema) add_names(part, names);
}

}  // namespace

Json manifest_list_schema(int format_version) {
  const Json summary =
      avro_record("r508", {avro_field(509, "contains_null", "boolean"), avro_optional(518, "contains_nan", "boolean"),
                           avro_optional(510, "lower_bound", "bytes"), avro_optional(511, "upper_bound", "bytes")});
  Json schema = avro_record(
      "manifest_file",
      {avro_field(500, "manifest_path", "string"), avro_field(501, "manifest_length", "long"),
       avro_field(502, "partition_spec_id", "int"), avro_field(517, "content", "int"),
       avro_field(515, "sequence_number", "long"), avro_field(516, "min_sequence_number", "long"),
       avro_field(503, "added_snapshot_id", "long"), avro_field(504, "added_files_count", "int"),
       avro_field(505, "existing_files_count", "int"), avro_field(506, "deleted_files_count", "int"),
       avro_field(512, "added_rows_count", "long"), avro_field(513, "existing_rows_count", "long"),
       avro_field(514, "deleted_rows_count", "long"), avro_optional(507, "partitions", avro_array(508, summary)),
       avro_optional(519, "key_metadata", "bytes")});
  if (format_version >= 3) schema["fields"].push_back(avro_optional(520, "first_row_id", "long"));
  return schema;
}

Json manifest_entry_schema(int format_version, const Json& partition_fields) {
  Json file = avro_record(
      "r2",
      {avro_field(134, "content", "int"), avro_field(100, "file_path", "string"),
       avro_field(101, "file_format", "string"), avro_field(102, "partition", avro_record("r102", partition_fields)),
       avro_field(103, "record_count", "long"), avro_field(104, "file_size_in_bytes", "long"),
       avro_column_map(108, "column_sizes", 117, "long"), avro_column_map(109, "value_counts", 119, "long"),
       avro_column_map(110, "null_value_counts", 121, "long"), avro_column_map(137, "nan_value_counts", 138, "long"),
       avro_column_map(125, "lower_bounds", 126, "bytes"), avro_column_map(128, "upper_bounds", 129, "bytes"),
       avro_optional(131, "key_metadata", "bytes"), avro_optional(132, "split_offsets", avro_array(133, "long")),
       avro_optional(135, "equality_ids", avro_array(136, "int")), avro_optional(140, "sort_order_id", "int"),
       avro_optional(143, "referenced_data_file", "string")});
  if (format_version >= 3) {
    file["fields"].insert(file["fields"].end(),
                          {avro_optional(142, "first_row_id", "long"), avro_optional(144, "content_offset", "long"),
                           avro_optional(145, "content_size_in_bytes", "long")});
  }
  return avro_record("manifest_entry",
                     {avro_field(0, "status", "int"), avro_optional(1, "snapshot_id", "long"),
                      avro_optional(3, "sequence_number", "long"), avro_optional(4, "file_sequence_number", "long"),
                      avro_field(2, "data_file", file)});
}

// Avro allows fewer characters in a name. A substitute is safe, since readers match by id.
Json avro_partition_field(int id, const std::string& name, const Json& type) {
  const bool is_valid = !name.empty() && !base::is_digit(name[0]) && std::ranges::all_of(name, base::is_word_char);
  return avro_optional(id, is_valid ? name : fmt::format("_{}", id), type);
}

const avro::FieldNames& manifest_field_names() {
  static const avro::FieldNames all = [] {
    avro::FieldNames names;
    add_names(manifest_list_schema(3), names);
    add_names(manifest_entry_schema(3, Json::array()), names);
    return names;
  }();
  return all;
}

}  // namespace stipule::iceberg
