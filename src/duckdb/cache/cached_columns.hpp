// Columns that are kept decoded in memory between queries, and the table that reads them. No DuckDB type shows here.
//
// Their memory counts against the database's limit, and DuckDB takes it back when a query needs it.
#pragma once

#include "duckdb/session.hpp"

namespace stipule::db {

struct CachedColumn;
struct CachedTable;
using CachedColumns = std::vector<std::shared_ptr<const CachedColumn>>;

bool can_cache(const cel::ColumnType& type);
std::int64_t size_of(const CachedColumn& column);

// Runs `sql`, whose first column is a BIGINT that tells its rows apart, and gives the others. Empty if they would take
// more than `max_bytes`.
CachedColumns cache_columns(const Session& session, const std::string& sql, std::int64_t max_bytes);

// A table of this schema, whose memory is held as long as the session lasts. `columns` has a null for each that will
// not be read. Gives null if some memory has been taken back, or if the columns' rows are not the same and in the same
// order.
std::shared_ptr<const CachedTable> cached_table(const Session& session, const cel::Schema& schema,
                                                const CachedColumns& columns);

}  // namespace stipule::db
