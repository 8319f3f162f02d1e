// Single values of Iceberg's primitive types, in each of their forms: as text, in a manifest's partition, as the bytes
// of a bound, and as a value that can be compared. The text of bytes is those bytes.
#pragma once

#include "base/column_bounds.hpp"
#include "base/file_location.hpp"
#include "storage/avro/avro_schema.hpp"

namespace stipule::iceberg {

using base::BoundValue;
using base::Json;

struct DecimalType {
  int precision = 0;
  int scale = 0;
};
std::optional<DecimalType> decimal_of(const std::string& type);
// The length of `fixed[N]`.
std::optional<std::int64_t> fixed_length(const std::string& type);
// Whether an identity partition of this type shows as a folder in a file's path.
bool can_name_partition(const Json& type);

// Returns bounds that rule nothing out, for a type whose values are ordered. The functions below take only such types.
std::optional<base::ColumnBounds> open_bounds(const Json& type);

Json avro_type(const std::string& type, int field_id);
BoundValue from_manifest(const Json& value, const std::string& type);
Json to_manifest(const BoundValue& value, const std::string& type);

// Throws if the text is not a value of the type.
BoundValue from_text(const std::string& text, const std::string& type);
std::string to_text(const BoundValue& value, const std::string& type);
// Takes a default, as a schema gives it.
std::string default_text(const Json& value, const std::string& type);

// Iceberg's binary form of a single value. A bound may date from a narrower type, and gives nothing if it cannot be
// read.
std::optional<BoundValue> from_bytes(const std::string& bytes, const std::string& type);
std::string to_bytes(const BoundValue& value, const std::string& type);
// Converts a bound from Parquet's plain encoding to Iceberg's. It returns null if no bound can be given.
Json encode_bound(std::string plain, const base::ColumnMetrics& metrics, const std::string& type);

}  // namespace stipule::iceberg
