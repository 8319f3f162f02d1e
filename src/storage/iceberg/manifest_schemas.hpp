// The Avro schemas of Iceberg's manifests and manifest lists.
#pragma once

#include "storage/avro/avro_schema.hpp"

namespace stipule::iceberg {

using base::Json;

Json manifest_list_schema(int format_version);
// `partition_fields` are the fields of the partition's record.
Json manifest_entry_schema(int format_version, const Json& partition_fields);
Json avro_partition_field(int id, const std::string& name, const Json& type);

// The names that those schemas give their fields. Writers differ in some.
const avro::FieldNames& manifest_field_names();

}  // namespace stipule::iceberg
