// A lookup's values in memory, and `stipule_in_set`, which tests a column against them.
//
// A join would do the same, but it may reorder the rows by the sizes of tables that the caller cannot see, and it
// cannot stand inside a lambda.
#pragma once

#include "cel/value_set.hpp"
#include "duckdb/session.hpp"

namespace stipule::db {

// Runs a query of one column, which has the type in which rules compute `type`: not a bool, a double or a list. The set
// counts towards the database's memory limit.
std::shared_ptr<cel::ValueSet> collect_values(const Session& session, const std::string& sql, const cel::Type& type);

}  // namespace stipule::db
