// Resolves a file's deletion vector, position deletes and equality deletes to one set of positions.
#pragma once

#include "duckdb/connection.hpp"
#include "duckdb/functions/row_bitmap.hpp"

namespace stipule::db {

class DeletedRows {
 public:
  // `rows` is the count in the file's footer. The process keeps recent results, since a table's files never change.
  static std::shared_ptr<const DeletedRows> of(const Connection& connection, const base::FileLocation& location,
                                               std::int64_t rows);
  explicit DeletedRows(std::int64_t rows) : rows_(static_cast<std::uint64_t>(rows)) {}

  [[nodiscard]] std::int64_t count() const { return deleted_.count; }
  // Leaves out the deleted rows of a chunk. `positions` is its column of row numbers.
  void remove_from(DataChunk& chunk, Vector& positions) const;

 private:
  void resolve(const Connection& connection, const base::FileLocation& location);
  [[nodiscard]] bool contains(std::uint64_t row) const { return row < deleted_.bits.size() && deleted_.bits[row]; }

  std::uint64_t rows_;
  RowBitmap deleted_;
};

}  // namespace stipule::db
