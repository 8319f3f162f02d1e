// Rows that the host program gives. They stand for one file that was written elsewhere, so every rule is evaluated
// live.
#pragma once

#include "storage/binding.hpp"

namespace stipule::storage {

// `columns` are as the source spells them.
std::shared_ptr<const Binding> host_table(base::Path location, std::shared_ptr<const TableSource> source,
                                          const std::vector<std::string>& columns);

}  // namespace stipule::storage
