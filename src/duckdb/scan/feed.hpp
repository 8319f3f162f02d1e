// Columns that have been read outside the database, as a table or as a Parquet file.
#pragma once

#include <span>

#include "duckdb/arrow_plugin.hpp"
#include "duckdb/session.hpp"
#include "text/parsed_column.hpp"

namespace stipule::db {

// `type` is BOOLEAN, BIGINT, DOUBLE, DATE, TIME, TIMESTAMP, TIMESTAMPTZ, INTERVAL or VARCHAR. The last takes a cell's
// text, and the others its value. A cell that is not Good is null.
struct FeedColumn {
  std::string name;
  std::string type;
  // If it is set, `type` is its stored form, and each cell's text has been found to parse as it.
  std::optional<cel::ColumnType> parsed_as;
};

struct FeedBatch {
  std::size_t number = 0;  // Its position among the scan's batches.
  std::size_t rows = 0;
  std::span<const text::ParsedColumn> columns;  // Valid until the same thread asks for another batch.
};

// The state of one scan of a table. Each thread has a function of its own, which gives nothing at the end.
struct ColumnFeed {
  std::function<std::function<std::optional<FeedBatch>()>()> for_thread;
  std::function<double()> fraction_read;
};

// SQL for a table. `open` is called each time that it is scanned.
std::string feed_table(const Session& session, const std::vector<FeedColumn>& columns, std::int64_t estimated_rows,
                       std::function<ColumnFeed()> open);

// Writes a Parquet file a row at a time, from one thread at a time.
class ParquetRowWriter {
 public:
  // Text, a whole number or null, as its column's type has it.
  using Cell = std::variant<std::monostate, std::int64_t, std::string_view>;

  ParquetRowWriter(const Session& session, const std::vector<FeedColumn>& columns, ByteSink sink);
  void add(std::initializer_list<Cell> row);
  void finish();

  struct State;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace stipule::db
