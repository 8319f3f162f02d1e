// Rows that one session has read, as a table in another.
#pragma once

#include "duckdb/scan/typed_tables.hpp"

namespace stipule::db {

// In memory, and tied to no database. Threads may share it.
struct HeldRows;

// Keeps Arrow's types as far as SQL has them, and refuses a value that would be cut. It takes the stream over.
std::shared_ptr<const HeldRows> hold_arrow(const Session& session, ArrowArrayStream* stream);
std::shared_ptr<const HeldRows> hold_rows(const Session& session, const std::string& sql);
std::int64_t row_count(const HeldRows& rows);

// These give a whole query.
std::string held_query(const Session& session, const std::shared_ptr<const HeldRows>& rows);
// `open` is called each time that it is scanned.
std::string piped_query(const Session& session, const std::vector<TypedColumn>& columns,
                        std::function<std::shared_ptr<Result>()> open);

// Whether the session sees a DuckDB file of this name.
bool has_database(const Session& session, const std::string& name);

}  // namespace stipule::db
