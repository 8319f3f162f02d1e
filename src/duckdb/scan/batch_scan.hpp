// `stipule_batches(n)`: a table whose rows many threads make at once, a numbered batch at a time.
#pragma once

#include "duckdb/connection.hpp"

namespace stipule::db {

// Gives the next batch's number, and leaves its rows in a chunk that has yet to be initialised. Empty at the end.
using NextBatch = std::function<std::optional<std::size_t>(DataChunk& rows)>;

// One reading of the table.
struct BatchScan {
  std::function<NextBatch()> for_thread;
  std::function<double()> fraction_read;
};

std::string batch_table(Connection& connection, Names names, LogicalTypes types, std::int64_t rough_rows,
                        std::function<BatchScan()> open);

// Makes room for a batch of any size.
void make_room(DataChunk& chunk, const LogicalTypes& types, std::size_t rows);

}  // namespace stipule::db
