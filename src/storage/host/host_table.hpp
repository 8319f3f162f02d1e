// A read-only binding to rows that the host program supplies. They count as one external file, so every rule is
// evaluated live.
#pragma once

#include "storage/table_format.hpp"

namespace stipule::storage {

// `columns` holds the names as the source spells them.
std::shared_ptr<const TableFormat> host_table(TableLocation location, std::shared_ptr<const TableSource> source,
                                              const std::vector<std::string>& columns);

}  // namespace stipule::storage
