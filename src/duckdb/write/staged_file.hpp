#pragma once

#include "base/hash.hpp"
#include "duckdb/write/ordered_sink.hpp"
#include "duckdb/parquet/parquet_file.hpp"
#include "duckdb/write/table_file_writer.hpp"

namespace stipule::db {

// Row groups that wait for any thread to encode them.
class Backlog {
 public:
  void add(Task task);
  void work_off();

 private:
  // Empty when there is none.
  Task take();

  std::mutex mutex_;
  std::deque<Task> tasks_;
};

// The columns that a write's files hold: all of the layout's but the partition columns.
struct FileShape {
  std::vector<std::size_t> columns;
  Names names;
  LogicalTypes types;
  std::vector<base::FieldId> ids;
};

// One Parquet file of a write. It is hashed as it is written.
class StagedFile {
 public:
  StagedFile(Connection& connection, const WriteLayout& layout, const FileShape& shape, Backlog& backlog,
             const std::string& name, PartitionValues partition);

  // Leaves a row group in the backlog. One thread at a time calls this.
  void seal(Collection rows);
  [[nodiscard]] bool is_full() const { return rows_sealed_ >= kFileRows; }
  // Once the last rows are sealed and the backlog is done.
  WrittenFile finish();

 private:
  struct Encoded {
    ParquetFile::RowGroup group;
    std::int64_t rows = 0;
    std::vector<std::int64_t> misses;
  };

  ParquetFile& parquet();
  Encoded encode(duckdb::ColumnDataCollection& rows);
  void store_in_turn(std::size_t turn, Encoded encoded);
  void store(const Encoded& encoded);
  void write_bytes(std::string_view bytes);

  Connection& connection_;
  const WriteLayout& layout_;
  const FileShape& shape_;
  Backlog& backlog_;
  WrittenFile facts_;
  std::int64_t rows_sealed_ = 0;
  std::size_t groups_sealed_ = 0;
  std::mutex storing_;
  std::size_t groups_stored_ = 0;
  std::map<std::size_t, Encoded> early_;
  std::once_flag opened_;
  std::unique_ptr<ParquetFile> parquet_;
  std::optional<base::File> file_;
  base::Sha256 hash_;
};

}  // namespace stipule::db
