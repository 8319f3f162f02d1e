// One pass over a table: it checks the records and cells, and logs the keys.
#pragma once

#include "datapackage/validate/cell_checks.hpp"
#include "datapackage/validate/key_log.hpp"

namespace stipule::datapackage {

struct CheckedTable {
  std::vector<Issue> issues;         // Of the table as a whole, and of its headers.
  std::optional<std::int64_t> rows;  // Empty unless it was read to its end.
  Names columns;
  std::map<Names, KeyLog> keys;  // Those of the wanted ones whose columns it has.
};

CheckedTable check_table(const Model& model, const Resource& resource, const std::set<Names>& wanted_keys,
                         const std::vector<RowRule>& rules, KeyRoom& room, Findings& findings);

// Whether it is a fault of the file, to be reported, and not one of this machine.
bool is_fault_of_data(const Error& error);

}  // namespace stipule::datapackage
