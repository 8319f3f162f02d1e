// Iceberg's snapshot retention: the snapshots that a table's tags, branches and properties ask to keep.
#pragma once

#include "storage/iceberg/table_metadata.hpp"

namespace stipule::iceberg {

// Returns why each retained snapshot must stay, by id, as a phrase that follows "2 snapshots". Being current is not
// among the reasons. With `force`, only the snapshots that a tag or another branch names are retained.
std::map<std::int64_t, std::string> retained_snapshots(const TableMetadata& metadata, bool force);

}  // namespace stipule::iceberg
