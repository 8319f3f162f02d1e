// The parts of results.hpp that keep rows, to give them again.
#include "duckdb/result/result.hpp"

namespace stipule::db {

std::shared_ptr<const Recording> spool(const std::shared_ptr<Result>& result) {
  Connection& connection = result->connection();
  result->claim();
  auto recording = std::make_shared<Recording>(result->declared(), nullptr);
  try {
    connection.guarded([&] {
      recording->rows = std::make_shared<duckdb::ColumnDataCollection>(connection.context(), result->types());
      while (const Chunk chunk = result->next()) recording->rows->Append(*chunk);
    });
  } catch (const Error& error) {
    result->abandon(error);
    throw;
  }
  return recording;
}

ChunkSource recorded(ChunkSource source, const cel::Schema& declared, const LogicalTypes& types, Recorder recorder) {
  if (!recorder.done) return source;
  // Outside the buffer manager, since it may outlive every connection.
  auto recording = std::make_shared<Recording>(
      declared, std::make_shared<duckdb::ColumnDataCollection>(duckdb::Allocator::DefaultAllocator(), types));
  return [source = std::move(source), recording, recorder = std::move(recorder)]() mutable {
    Chunk chunk = source();
    if (recording && chunk) recording->rows->Append(*chunk);
    if (recording && size_of(*recording) > recorder.most_bytes) recording.reset();
    if (recording && !chunk) recorder.done(std::exchange(recording, nullptr));
    return chunk;
  };
}

std::int64_t size_of(const Recording& recording) { return static_cast<std::int64_t>(recording.rows->AllocationSize()); }

std::shared_ptr<Result> replay(const Session& session, const Recording& recording, std::shared_ptr<Observer> observer,
                               bool hashed) {
  auto result = std::make_shared<Result>(session.connection(), recording.declared, recording.rows->Types(),
                                         scan_of(recording.rows));
  if (observer) result->start(std::move(observer), hashed);
  return result;
}

}  // namespace stipule::db
