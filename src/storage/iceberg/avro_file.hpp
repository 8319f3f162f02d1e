// Avro's container files. The library's own writer drops the field ids and the header entries that Iceberg needs.
#pragma once

#include <map>

#include "storage/commit.hpp"

namespace stipule::iceberg {

using base::Json;

struct AvroFile {
  std::map<std::string, std::string> header;  // The schema is under `avro.schema`.
  std::vector<Json> records;
};

AvroFile decode_avro(const storage::StoredText& file);
std::string encode_avro(AvroFile file);

// Avro's names are narrower than a column's, and readers go by the id.
std::string avro_name(const std::string& name, int field_id);

Json binary(std::string_view bytes);
std::string bytes_of(const Json& binary);

}  // namespace stipule::iceberg
