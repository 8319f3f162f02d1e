// Avro's container files: a header, and then blocks of records.
#pragma once

#include <functional>

#include "storage/avro/avro_schema.hpp"

namespace stipule::avro {

using Header = std::map<std::string, std::string>;
constexpr const char* kSchemaKey = "avro.schema";

// It reads every codec of the specification, and reports a fault as damage to the file.
class FileReader {
 public:
  // `bytes` must outlive the reader. `name` is used only in messages.
  FileReader(std::string name, std::string_view bytes);

  [[nodiscard]] const Header& header() const { return header_; }
  // It holds one block and one record at a time. It can be called once.
  void for_each_record(const FieldNames& names, const std::function<void(Json& record)>& visit);

 private:
  [[nodiscard]] std::string decompressed(std::string_view block) const;

  std::string name_;
  Decoder in_;
  Header header_ = {{"avro.codec", "null"}};
  std::string_view sync_;
};

// The header must have the schema.
std::string encode_file(Header header, const std::vector<Json>& records);

}  // namespace stipule::avro
