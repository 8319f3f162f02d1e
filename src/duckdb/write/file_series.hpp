#pragma once

#include "duckdb/write/staged_file.hpp"

namespace stipule::db {

// The rows of one partition of a write, cut into row groups and files. One thread at a time makes its calls, which
// leave each whole row group in the backlog.
class FileSeries {
 public:
  FileSeries(Connection& connection, const WriteLayout& layout, const FileShape& shape, Backlog& backlog,
             std::string name, PartitionValues partition);

  void append(Collection rows);
  void append(DataChunk& rows);
  std::vector<WrittenFile> finish();

 private:
  void append_sorted(DataChunk& rows, std::size_t column);
  void seal(Collection rows);
  void seal_pending();

  Connection& connection_;
  const WriteLayout& layout_;
  const FileShape& shape_;
  Backlog& backlog_;
  std::string name_;
  PartitionValues partition_;
  Collection pending_;
  std::deque<StagedFile> files_;
  std::int64_t rows_in_cluster_ = 0;
  duckdb::Value last_value_;
};

}  // namespace stipule::db
