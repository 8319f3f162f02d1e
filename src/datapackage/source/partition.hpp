#pragma once

#include "datapackage/model.hpp"

namespace stipule::datapackage {

using Partition = std::vector<std::pair<std::string, std::optional<std::string>>>;

// part.cpp: the columns that a Parquet file's `key=value` folders give.
Partition partition_of(const Resource& resource, std::size_t part);

}  // namespace stipule::datapackage
