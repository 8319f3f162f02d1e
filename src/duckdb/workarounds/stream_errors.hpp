// The fault: when a worker thread fails, a streamed result's Fetch may report only that the other threads were
// interrupted, and it then destroys the cause.
#pragma once

#include <duckdb/main/stream_query_result.hpp>

#include "duckdb/prelude.hpp"

namespace stipule::db {

// Runs the query until Fetch has a chunk to give, or the rows have ended. Throws the worker's own error.
void await_chunk(ClientContext& context, duckdb::StreamQueryResult& rows);

}  // namespace stipule::db
