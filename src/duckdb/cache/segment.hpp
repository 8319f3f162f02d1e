// A run of one column's values, in a form that is small and quick to read.
#pragma once

#include <duckdb/storage/buffer_manager.hpp>

#include "duckdb/cache/cached_columns.hpp"
#include "duckdb/connection.hpp"

namespace stipule::db {

constexpr idx_t kSegmentRows = idx_t{30} * STANDARD_VECTOR_SIZE;

// Its bytes are a byte for each row that says if it is null, if any is; and then the values:
//   - integers, as their distance from the least, in as few bytes as that needs;
//   - text with few distinct values, as a code for each row, and then those values as below;
//   - other text, as the end of each value, and then all their bytes;
//   - anything else, as DuckDB holds it.
class Segment {
 public:
  Segment(ClientContext& context, Vector& flat_values, idx_t rows);

  [[nodiscard]] idx_t rows() const { return rows_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] duckdb::BaseStatistics statistics() const { return statistics_.Copy(); }
  // Of the vector of rows that starts with this one.
  [[nodiscard]] duckdb::BaseStatistics statistics_of_vector(idx_t first) const {
    return vector_statistics_.empty() ? statistics() : vector_statistics_[first / STANDARD_VECTOR_SIZE].Copy();
  }
  // The handle is not valid if the memory has been taken back.
  [[nodiscard]] duckdb::BufferHandle pin(ClientContext& context) const;

  // Which rows to read: `count` of those from `first` on, and all of them unless there is a selection.
  struct Rows {
    idx_t first = 0;
    idx_t count = 0;
    const duckdb::sel_t* selection = nullptr;
  };

  // These take the pinned bytes. Text that they give points into those.
  void read(const std::byte* bytes, const Rows& rows, Vector& out) const;
  // With a dictionary, the rows are read as its codes instead. Its last entry is the null.
  [[nodiscard]] idx_t dictionary_size() const { return dictionary_size_; }
  void read_dictionary(const std::byte* bytes, Vector& out) const;
  void read_codes(const std::byte* bytes, const Rows& rows, duckdb::sel_t* out) const;

 private:
  template <class T>
  std::string encode_integers(Vector& values);
  std::string encode_texts(Vector& values);
  template <class T>
  void read_integers(const std::byte* values, const Rows& rows, Vector& out) const;

  idx_t rows_;
  idx_t values_start_ = 0;  // 0 if no value is null.
  idx_t width_ = 0;
  std::uint64_t least_ = 0;
  idx_t dictionary_size_ = 0;
  duckdb::BaseStatistics statistics_;
  std::vector<duckdb::BaseStatistics> vector_statistics_;  // Only integers have them.
  std::int64_t size_ = 0;
  mutable duckdb::shared_ptr<duckdb::BlockHandle> block_;
};

struct CachedColumn {
  std::shared_ptr<Database> database;  // It must outlive the segments' memory.
  LogicalType type;
  std::vector<Segment> segments;
  std::uint64_t row_order = 0;  // A hash of which rows these are, in order.
};

}  // namespace stipule::db
