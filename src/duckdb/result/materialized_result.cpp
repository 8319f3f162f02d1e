// The parts of result_handle.hpp that materialise a result, and replay it.
#include "duckdb/result/result.hpp"

namespace stipule::db {

std::shared_ptr<const MaterializedResult> spool(const std::shared_ptr<Result>& result) {
  Connection& connection = result->connection();
  result->claim();
  auto materialized = std::make_shared<MaterializedResult>(result->declared(), nullptr);
  try {
    connection.translating_errors([&] {
      materialized->rows = std::make_shared<duckdb::ColumnDataCollection>(connection.context(), result->types());
      while (const Chunk chunk = result->next()) materialized->rows->Append(*chunk);
    });
  } catch (const Error& error) {
    result->abandon(error);
    throw;
  }
  return materialized;
}

ChunkSource with_recorder(ChunkSource source, const cel::Schema& declared, const LogicalTypes& types,
                          ResultRecorder recorder) {
  if (!recorder.done) return source;
  // The rows are kept outside the buffer manager, since they may outlive every connection.
  auto materialized = std::make_shared<MaterializedResult>(
      declared, std::make_shared<duckdb::ColumnDataCollection>(duckdb::Allocator::DefaultAllocator(), types));
  return [source = std::move(source), materialized, recorder = std::move(recorder)]() mutable {
    Chunk chunk = source();
    if (materialized && chunk) materialized->rows->Append(*chunk);
    if (materialized && size_of(*materialized) > recorder.max_bytes) materialized.reset();
    if (materialized && !chunk) recorder.done(std::exchange(materialized, nullptr));
    return chunk;
  };
}

std::int64_t size_of(const MaterializedResult& materialized) {
  return static_cast<std::int64_t>(materialized.rows->AllocationSize());
}

std::shared_ptr<Result> replay(const Session& session, const MaterializedResult& materialized,
                               std::shared_ptr<QueryObserver> observer, bool hashed) {
  auto result = std::make_shared<Result>(session.connection(), materialized.declared, materialized.rows->Types(),
                                         scan_collection(materialized.rows));
  if (observer) result->start(std::move(observer), hashed);
  return result;
}

}  // namespace stipule::db
