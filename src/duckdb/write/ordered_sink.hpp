// The end of a plan that takes rows on many threads and keeps their order. DuckDB's own, in COPY, lets its backlog
// grow with the input; this one makes a thread that is ahead wait.
#pragma once

#include <functional>

#include "duckdb/connection.hpp"

namespace stipule::db {

using Collection = duckdb::unique_ptr<duckdb::ColumnDataCollection>;
using Task = std::function<void()>;

// A piece of the input ends at either size.
constexpr idx_t kRowGroupRows = 122'880;
idx_t row_group_bytes(ClientContext& context);

struct OrderedSink {
  // Threads call this at once. The tasks that it gives are run one at a time, in the order of their rows.
  std::function<Task(Collection)> prepare;
  // Does any work that those tasks have left for any thread to do.
  Task catch_up;
};

void run_into(Connection& connection, Plan rows, const OrderedSink& sink);

}  // namespace stipule::db
