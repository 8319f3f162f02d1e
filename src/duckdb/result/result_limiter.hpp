// Holds a stream of chunks to its limits on rows and bytes.
#pragma once

#include "duckdb/result/result.hpp"

namespace stipule::db {

// A lower bound on a chunk's size in any format: the bytes of its text, and one for each value. Counting may stop once
// it is past `stop_after`.
std::int64_t min_serialized_bytes(DataChunk& chunk, std::int64_t stop_after);

class ResultLimiter {
 public:
  ResultLimiter(ClientContext& context, const ResultLimits& limits)
      : context_(context), limits_(limits), rows_left_(static_cast<idx_t>(limits.rows)), bytes_left_(limits.bytes) {}

  // The source's next chunk, or null after the last that the limits allow. With no limit on rows, nothing is checked.
  Chunk next(const ChunkSource& source);

  [[nodiscard]] const ResultLimits& limits() const { return limits_; }
  [[nodiscard]] bool is_cut() const { return is_cut_; }
  // The `min_serialized_bytes` of the last chunk that `next` gave, if it measured it.
  [[nodiscard]] std::optional<std::int64_t> last_chunk_bytes() const { return last_chunk_bytes_; }

 private:
  ClientContext& context_;
  ResultLimits limits_;
  idx_t rows_left_;
  std::int64_t bytes_left_;
  std::optional<std::int64_t> last_chunk_bytes_;
  bool is_cut_ = false;
};

}  // namespace stipule::db
