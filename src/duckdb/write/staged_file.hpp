// A write's Parquet files before they are committed. Row groups are encoded on any thread, and stored in order.
#pragma once

#include "base/hash.hpp"
#include "duckdb/parquet/parquet_file.hpp"
#include "duckdb/write/ordered_sink.hpp"
#include "duckdb/write/table_file_writer.hpp"

namespace stipule::db {

// Row groups that wait for any thread to encode them.
class EncodeQueue {
 public:
  void add(WriteTask task);
  void drain();

 private:
  // Gives an empty task when the queue is empty.
  WriteTask take();

  std::mutex mutex_;
  std::deque<WriteTask> tasks_;
};

// The columns that a write's files hold: all of the layout's but the partition columns.
struct FileSchema {
  std::vector<std::size_t> columns;
  NameList names;
  LogicalTypes types;
  std::vector<base::FieldId> ids;
};

// One Parquet file of a write. It is hashed as it is written.
class StagedFile {
 public:
  StagedFile(Connection& connection, const WriteLayout& layout, const FileSchema& schema, EncodeQueue& encode_queue,
             const std::string& name, PartitionValues partition);

  // One thread at a time calls this.
  void queue_row_group(RowCollection rows);
  [[nodiscard]] bool is_full() const { return rows_queued_ >= kFileRows; }
  // Call this once the last row group is queued and the queue is drained.
  WrittenFile finish();

 private:
  struct EncodedRowGroup {
    ParquetFileWriter::RowGroup group;
    std::int64_t rows = 0;
    std::vector<std::int64_t> null_or_false_counts;
  };

  ParquetFileWriter& parquet();
  EncodedRowGroup encode(duckdb::ColumnDataCollection& rows);
  void store_in_order(std::size_t sequence, EncodedRowGroup encoded);
  void store(const EncodedRowGroup& encoded);
  void write_bytes(std::string_view bytes);

  Connection& connection_;
  const WriteLayout& layout_;
  const FileSchema& schema_;
  EncodeQueue& encode_queue_;
  WrittenFile written_;
  std::int64_t rows_queued_ = 0;
  std::size_t groups_queued_ = 0;
  std::mutex storing_;
  std::size_t groups_stored_ = 0;
  std::map<std::size_t, EncodedRowGroup> out_of_order_;
  std::once_flag opened_;
  std::unique_ptr<ParquetFileWriter> parquet_;
  std::optional<base::File> file_;
  base::Sha256 hash_;
};

}  // namespace stipule::db
