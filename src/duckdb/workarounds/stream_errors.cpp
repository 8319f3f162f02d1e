#include "duckdb/workarounds/stream_errors.hpp"

#include <duckdb/execution/executor.hpp>

namespace stipule::db {

void await_chunk(ClientContext& context, duckdb::StreamQueryResult& rows) {
  try {
    for (auto state = rows.ExecuteTask(); !duckdb::StreamQueryResult::IsChunkReady(state); state = rows.ExecuteTask()) {
      if (state == duckdb::StreamExecutionResult::BLOCKED) rows.WaitForTask();
    }
  } catch (const duckdb::InterruptException& interruption) {
    duckdb::Executor& executor = context.GetExecutor();
    const duckdb::ErrorData cause = executor.HasError() ? executor.GetError() : duckdb::ErrorData(interruption);
    context.CancelTransaction();
    cause.Throw();
  }
  if (rows.HasError()) rows.ThrowError();
}

}  // namespace stipule::db
