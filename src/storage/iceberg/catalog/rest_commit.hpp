// A change of a table's metadata, as the requirements and the updates that a REST catalog takes.
#pragma once

#include "storage/iceberg/table_metadata.hpp"

namespace stipule::iceberg {

// The requirements fail once the commit, or any other change to the same snapshot, has landed. So the request can be
// sent twice.
Json commit_request(const TableMetadata& before, const TableMetadata& after);

// Whether the table shows that the request has landed.
bool has_landed(const Json& request, const TableMetadata& metadata);
// Whether another commit has taken the place of one that has not landed.
bool can_never_land(const Json& request, const TableMetadata& metadata);

}  // namespace stipule::iceberg
