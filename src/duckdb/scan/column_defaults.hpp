// The values of the columns and struct members that a table has, and one of its files lacks.
#pragma once

#include "duckdb/connection.hpp"

namespace stipule::db {

// Adds to a file's `columns` those that are not null, as if the file stored them. Each struct gets the table's members.
void add_defaulted_columns(const base::FileLocation& location, cel::Schema& columns);

using ColumnDefinitions = duckdb::vector<duckdb::MultiFileColumnDefinition>;

// Gives each of a scan's columns the value that it takes if the file lacks it. `types` describes the first of them, and
// `stored` are the file's own.
void set_column_defaults(const base::FileLocation& location, const cel::Schema& types, ColumnDefinitions& columns,
                         ColumnDefinitions& stored);

}  // namespace stipule::db
