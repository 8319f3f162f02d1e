// Single values of Iceberg's primitive types: as a partition's text, in a manifest, and as a bound.
#pragma once

#include "base/place.hpp"
#include "iceberg/avro_file.hpp"

namespace stipule::iceberg {

struct Decimal {
  int precision = 0;
  int scale = 0;
};
std::optional<Decimal> decimal_of(const std::string& type);

// The rest take only such a type.
bool can_name_partition(const Json& type);
Json avro_type(const std::string& type, int field_id);
std::string partition_text(const Json& value, const std::string& type);
Json partition_value(const std::string& text, const std::string& type);

// Null where none can be given.
Json bound(std::string plain, const base::ColumnMetrics& metrics, const std::string& type);

}  // namespace stipule::iceberg
