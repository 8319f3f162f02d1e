#include "duckdb/result/result_limiter.hpp"

#include "base/strings.hpp"

namespace stipule::db {
namespace {

// A chunk may hold one long value once, and yet be written with it in every row.
constexpr std::int64_t kMaxChunkBytes = std::int64_t{256} << 20;

// Stops early once `remaining` is negative.
void subtract_bytes(const duckdb::RecursiveUnifiedVectorFormat& values, idx_t first, idx_t count,
                    std::int64_t& remaining) {
  using enum duckdb::PhysicalType;
  using Format = duckdb::UnifiedVectorFormat;
  const auto type = values.logical_type.InternalType();
  remaining -= static_cast<std::int64_t>(count);
  if (!base::is_any_of(type, VARCHAR, LIST, ARRAY, STRUCT)) return;
  for (idx_t row = first; row < first + count && remaining >= 0; ++row) {
    const idx_t at = values.unified.sel->get_index(row);
    if (!values.unified.validity.RowIsValid(at)) continue;
    if (type == VARCHAR) {
      remaining -= static_cast<std::int64_t>(Format::GetData<duckdb::string_t>(values.unified)[at].GetSize());
    } else if (type == LIST) {
      const auto& entry = Format::GetData<duckdb::list_entry_t>(values.unified)[at];
      subtract_bytes(values.children[0], entry.offset, entry.length, remaining);
    } else if (type == ARRAY) {
      const idx_t size = duckdb::ArrayType::GetSize(values.logical_type);
      subtract_bytes(values.children[0], at * size, size, remaining);
    } else {
      for (const auto& field : values.children) subtract_bytes(field, row, 1, remaining);
    }
  }
}

}  // namespace

std::int64_t min_serialized_bytes(DataChunk& chunk, std::int64_t stop_after) {
  std::int64_t remaining = stop_after;
  for (Vector& column : chunk.data) {
    duckdb::RecursiveUnifiedVectorFormat values;
    Vector::RecursiveToUnifiedFormat(column, chunk.size(), values);
    subtract_bytes(values, 0, chunk.size(), remaining);
  }
  return stop_after - remaining;
}

Chunk ResultLimiter::next(const ChunkSource& source) {
  if (limits_.rows == ResultLimits::kUnlimited) return source();
  Chunk chunk = is_cut_ ? nullptr : source();
  if (chunk && chunk->size() > rows_left_) {
    if (!limits_.cuts)
      fail_for_caller(ErrorCode::Limit, "the result is past the limit of {} rows; ask for fewer", limits_.rows);
    is_cut_ = true;
    chunk->SetCardinality(rows_left_);
  }
  if (chunk && chunk->size() > 0) {
    rows_left_ -= chunk->size();
    const std::int64_t bytes = min_serialized_bytes(*chunk, kMaxChunkBytes);
    last_chunk_bytes_ = bytes;
    bytes_left_ -= bytes;
    if (bytes_left_ < 0)
      fail_for_caller(ErrorCode::Limit, "the result is past the limit of {} bytes; ask for less, or for Arrow",
                      limits_.bytes);
    if (bytes > kMaxChunkBytes)
      fail_for_caller(ErrorCode::Limit, "a batch of the result is past the limit of 256 MiB; ask for less");
    return chunk;
  }
  // The engine's threads must be off the files before the observer lets go of them.
  if (is_cut_) context_.CancelTransaction();
  return nullptr;
}

}  // namespace stipule::db
