// Iceberg's table metadata, or else three lines: a type, a transform, and a value as the bytes of a bound.
#include "base/strings.hpp"
#include "fuzz.hpp"
#include "storage/iceberg/schema_fields.hpp"
#include "storage/iceberg/transform.hpp"

namespace stipule::test {
namespace {

using base::Json;
using iceberg::TableMetadata;
using iceberg::Transform;

void read_metadata(const std::string& text) {
  const TableMetadata metadata =
      TableMetadata::decode("s3://bucket/t.json", iceberg::parse_metadata_json("t.json", text));
  const Json fields =
      metadata.current() != nullptr ? fields_as_of(metadata, *metadata.current()) : metadata.schema().at("fields");
  std::ignore = ids_to_read(metadata, fields);
  const std::set<int> ids = layout_ids(metadata);
  std::ignore = key_fields(metadata, {ids.begin(), ids.end()});
  std::ignore = metadata.find_ancestor(metadata.current(), [](const Json& /*snapshot*/) { return false; });
}

void partition_value(Input input) {
  const std::string type(input.line());
  const auto transform = Transform::parse(std::string(input.line()), type);
  const auto value = transform ? iceberg::from_bytes(std::string(input.rest()), type) : std::nullopt;
  if (!value || std::holds_alternative<double>(*value) || (type == "string" && !base::is_utf8(input.rest()))) return;
  require(iceberg::from_bytes(iceberg::to_bytes(*value, type), type) == value, "a bound's bytes give its value back");
  const std::string text = iceberg::to_text(*value, type);
  require(iceberg::from_text(text, type) == *value, "a value's text gives it back");
  const std::string result = transform->result_type();
  const base::ColumnBounds bounds =
      transform->source_bounds(iceberg::to_manifest(iceberg::from_text((*transform)(text), result), result));
  require(bounds.may_have_values && bounds.lower <= value && value <= bounds.upper.value_or(*value),
          "a value is within its partition's bounds");
}

}  // namespace

void fuzz(Input input) {
  try {
    base::decode_checked("table", [&] {
      input.rest().starts_with('{') ? read_metadata(std::string(input.rest())) : partition_value(input);
    });
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::Invalid, "a fault is put down to the table");
  }
}

}  // namespace stipule::test
