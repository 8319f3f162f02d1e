// Finds the rows that equality deletes remove, by joining a partition's data files with its files of keys.
#pragma once

#include "base/row_deletes.hpp"
#include "duckdb/connection.hpp"

namespace stipule::db {

// Marks the rows of the group's `member`. The process keeps recent results for the whole group.
void mark_equality_deletes(const Connection& connection, const base::EqualityGroup& group,
                           const base::RowDeletes::Mark& mark);

}  // namespace stipule::db
