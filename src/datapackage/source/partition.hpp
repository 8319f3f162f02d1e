// The Hive partition values in a Parquet file's path.
#pragma once

#include "datapackage/model.hpp"

namespace stipule::datapackage {

using PartitionColumns = std::vector<std::pair<std::string, std::optional<std::string>>>;

// Parses the `key=value` folders of a Parquet part's path. It is defined in part.cpp.
PartitionColumns partition_of(const Resource& resource, std::size_t part);

}  // namespace stipule::datapackage
