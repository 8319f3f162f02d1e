// Avro's reader and writer. The input is a whole file, or else a line of schema and then a value.
#include "fuzz.hpp"
#include "storage/avro/avro_file.hpp"

namespace stipule::test {
namespace {

void read_file(std::string_view bytes) {
  try {
    avro::FileReader("file.avro", bytes).for_each_record({{1, "renamed"}}, [](avro::Json& /*record*/) {});
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::Invalid, "a fault is put down to the file");
  }
}

void read_value(std::string_view text, std::string_view bytes) {
  std::optional<avro::Schema> schema;
  avro::Json value;
  std::string encoded;
  try {
    avro::Decoder in(bytes);
    value = schema.emplace(text).decode(in);
    schema->encode(value, encoded);
  } catch (const std::exception&) {
    return;
  }
  read_file(avro::encode_file({{avro::kSchemaKey, std::string(text)}}, {value}));
}

}  // namespace

void fuzz(Input input) {
  if (input.rest().starts_with("Obj")) return read_file(input.rest());
  const std::string_view schema = input.line();
  read_value(schema, input.rest());
}

}  // namespace stipule::test
