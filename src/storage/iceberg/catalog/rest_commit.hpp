// A change of a table's metadata, as the requirements and the updates that a REST catalog takes.
#pragma once

#include "storage/iceberg/table_metadata.hpp"

namespace stipule::iceberg {

// The requirements fail once the commit, or any other change to the same snapshot, has landed. So the request can be
// sent twice.
Json commit_request(const TableMetadata& before, const TableMetadata& after);

// Whether the table shows that the request has landed.
bool has_landed(const Json& request, const TableMetadata& metadata);
// For a request that the table does not show: whether the table proves that it never landed, and never will.
bool is_lost(const Json& request, const TableMetadata& metadata);

}  // namespace stipule::iceberg
