// Single values of Iceberg's primitive types: as a partition's text, in a manifest, and as a bound.
#pragma once

#include "base/file_location.hpp"
#include "storage/iceberg/avro_file.hpp"

namespace stipule::iceberg {

struct Decimal {
  int precision = 0;
  int scale = 0;
};
std::optional<Decimal> decimal_of(const std::string& type);
// A decimal is stored as its unscaled value, in big-endian two's complement.
__int128 unscaled(const std::string& big_endian);
std::string decimal_text(__int128 unscaled, int scale);
std::string without_sign_padding(std::string big_endian);

// The rest take only such a type.
bool can_name_partition(const Json& type);
Json avro_type(const std::string& type, int field_id);
std::string partition_text(const Json& value, const std::string& type);
Json partition_value(const std::string& text, const std::string& type);

// Null where none can be given.
Json bound(std::string plain, const base::ColumnMetrics& metrics, const std::string& type);

}  // namespace stipule::iceberg
