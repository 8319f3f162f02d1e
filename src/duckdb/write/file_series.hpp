// The rows of one partition of a write, cut into row groups and files.
#pragma once

#include "duckdb/write/staged_file.hpp"

namespace stipule::db {

// One thread at a time calls this class, which leaves each whole row group in the encode queue.
class FileSeries {
 public:
  FileSeries(Connection& connection, const WriteLayout& layout, const FileSchema& schema, EncodeQueue& encode_queue,
             std::string name, PartitionValues partition);

  void append(RowCollection rows);
  void append(DataChunk& rows);
  std::vector<WrittenFile> finish();

 private:
  void append_sorted(DataChunk& rows, std::size_t column);
  void queue_row_group(RowCollection rows);
  void flush_pending();

  Connection& connection_;
  const WriteLayout& layout_;
  const FileSchema& schema_;
  EncodeQueue& encode_queue_;
  std::string name_;
  PartitionValues partition_;
  RowCollection pending_;
  std::deque<StagedFile> files_;
  std::int64_t rows_in_cluster_ = 0;
  duckdb::Value last_value_;
};

}  // namespace stipule::db
