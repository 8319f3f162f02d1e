// A sink that takes a plan's rows on many threads and keeps their order. The one in DuckDB's COPY buffers without
// bound; this one blocks a thread that is ahead.
#pragma once

#include <functional>

#include "duckdb/connection.hpp"

namespace stipule::db {

using RowCollection = duckdb::unique_ptr<duckdb::ColumnDataCollection>;
using WriteTask = std::function<void()>;

// A batch of the input ends when it reaches either size.
constexpr idx_t kRowGroupRows = 122'880;
idx_t row_group_bytes(ClientContext& context);

struct OrderedSink {
  // Threads call this concurrently. The tasks that it gives are run one at a time, in the order of their rows.
  std::function<WriteTask(RowCollection)> prepare;
  // Does the work that those tasks have queued for any thread.
  WriteTask drain;
};

void run_into(Connection& connection, Plan rows, const OrderedSink& sink);

}  // namespace stipule::db
