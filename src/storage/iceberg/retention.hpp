// The snapshots that a table's other users have asked to keep.
#pragma once

#include "storage/iceberg/table_metadata.hpp"

namespace stipule::iceberg {

// Why each must stay, by its id, in words that follow "2 snapshots". Being the current one is not among the reasons.
// With `force`, only the snapshots that a tag or another branch names are left.
std::map<std::int64_t, std::string> retained_snapshots(const Metadata& metadata, bool force);

}  // namespace stipule::iceberg
