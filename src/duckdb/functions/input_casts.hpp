// The conversions of typed input to a row schema. None changes a value: one that would is an error.
#pragma once

#include "duckdb/session.hpp"

namespace duckdb {
class ExtensionLoader;
}  // namespace duckdb

namespace stipule::db {

void register_input_casts(duckdb::ExtensionLoader& loader);

// SQL for a column of a table with the alias `t`, as the type `to`.
std::string exact_cast(const Session& session, const cel::Field& from, const cel::ColumnType& to);

}  // namespace stipule::db
