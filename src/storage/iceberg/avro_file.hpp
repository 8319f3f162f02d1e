// Reads and writes Avro container files. The library's own writer drops the field ids and header entries that Iceberg
// needs.
#pragma once

#include <map>

#include "storage/commit.hpp"

namespace stipule::iceberg {

using base::Json;

struct AvroFile {
  std::map<std::string, std::string> header;  // The schema is under `avro.schema`.
  std::vector<Json> records;
};

AvroFile decode_avro(const storage::FileContents& file);
std::string encode_avro(AvroFile file);

// Returns a valid Avro name for a column. Avro allows fewer characters, and a substitute is safe since readers match by
// field id.
std::string avro_name(const std::string& name, int field_id);

Json avro_binary(std::string_view bytes);
std::string bytes_of(const Json& value);

}  // namespace stipule::iceberg
