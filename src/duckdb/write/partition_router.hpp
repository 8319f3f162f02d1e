// Sends a write's rows to the files of their partitions, and keeps their order within each.
//
// A partition's waiting rows take a block of memory however few they are. So only the first partitions are given rows
// as they come. The others share buckets, each of which is dealt out when it is large, and at the end.
#pragma once

#include "duckdb/write/file_series.hpp"

namespace stipule::db {

// One thread at a time calls this class.
class PartitionRouter {
 public:
  PartitionRouter(Connection& connection, const WriteLayout& layout, const FileSchema& schema,
                  EncodeQueue& encode_queue);

  // The rows have the layout's columns.
  void append(RowCollection rows);
  // The files are in the order of their partitions' values.
  std::vector<WrittenFile> finish();

 private:
  std::uint32_t number_of(const PartitionValues& values);
  // Gives the columns that files store, and then the number of each row's partition.
  void number_rows(DataChunk& rows, DataChunk& numbered);
  void deal(DataChunk& numbered, bool uses_buckets);
  void empty_bucket(std::size_t bucket);

  Connection& connection_;
  const WriteLayout& layout_;
  const FileSchema& schema_;
  EncodeQueue& encode_queue_;
  LogicalTypes numbered_types_;
  std::map<PartitionValues, std::uint32_t> numbers_;  // In the order in which they were first seen.
  std::vector<std::unique_ptr<FileSeries>> series_;
  std::vector<RowCollection> buckets_;
};

}  // namespace stipule::db
