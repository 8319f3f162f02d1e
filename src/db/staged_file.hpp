#pragma once

#include "base/hash.hpp"
#include "db/parquet_file.hpp"
#include "db/table_writer.hpp"

namespace stipule::db {

using Collection = duckdb::unique_ptr<duckdb::ColumnDataCollection>;

// The columns that a write's files hold: all of the layout's but the partition columns.
struct FileShape {
  std::vector<std::size_t> columns;
  Names names;
  LogicalTypes types;
};

// One Parquet file of a write. It is hashed as it is written, and gathers small batches into whole row groups.
class StagedFile {
 public:
  struct Encoded {
    ParquetFile::RowGroup group;
    std::int64_t rows = 0;
    std::vector<std::int64_t> misses;
  };

  StagedFile(Connection& connection, const WriteLayout& layout, const FileShape& shape, std::size_t number,
             PartitionValues partition);

  // Threads may call this at once, and beside the calls below, which one thread at a time makes.
  Encoded encode(duckdb::ColumnDataCollection& rows);

  void append(const Encoded& encoded);
  void append(DataChunk& rows);
  WrittenFile finish();

 private:
  ParquetFile& parquet();
  void flush_pending();
  void store(const Encoded& encoded);
  void write_bytes(std::string_view bytes);

  Connection& connection_;
  const WriteLayout& layout_;
  const FileShape& shape_;
  WrittenFile facts_;
  Collection pending_;
  std::once_flag opened_;
  std::unique_ptr<ParquetFile> parquet_;
  std::optional<base::File> file_;
  base::Sha256 hash_;
};

}  // namespace stipule::db
