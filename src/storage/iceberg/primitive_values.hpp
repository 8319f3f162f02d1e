// Converts single values of Iceberg's primitive types between partition text, manifest values and column bounds.
#pragma once

#include "base/file_location.hpp"
#include "storage/iceberg/avro_file.hpp"

namespace stipule::iceberg {

struct DecimalType {
  int precision = 0;
  int scale = 0;
};
std::optional<DecimalType> decimal_of(const std::string& type);
// A decimal is stored as its unscaled value, in big-endian two's complement.
__int128 unscaled(const std::string& big_endian);
std::string decimal_text(__int128 unscaled, int scale);
std::string without_sign_padding(std::string big_endian);

// The three functions after this one take only the types that it accepts.
bool can_name_partition(const Json& type);
Json avro_type(const std::string& type, int field_id);
std::string partition_text(const Json& value, const std::string& type);
Json partition_value(const std::string& text, const std::string& type);

// Converts a bound from Parquet's plain encoding to Iceberg's. It returns null if no bound can be given.
Json encode_bound(std::string plain, const base::ColumnMetrics& metrics, const std::string& type);

}  // namespace stipule::iceberg
