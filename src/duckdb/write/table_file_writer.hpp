// The one pass of a write: it separates the rows that break a rule, writes the files, and gathers what a manifest
// needs.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "duckdb/result/result_handle.hpp"
#include "duckdb/session.hpp"

namespace stipule::db {

constexpr std::size_t kMaxPartitions = 10'000;
// A file ends with the row group that takes it to this many rows, so that a correction rewrites a small part of a
// table.
constexpr std::int64_t kFileRows = 983'040;
// Sorted rows start a new row group at the first new value after this many.
constexpr std::int64_t kClusterRows = 32'768;

struct ParquetSchema;

struct WriteLayout {
  // A rule that keeps rows from callers, and the column of its flag.
  struct BlockingRule {
    std::string rule;
    std::size_t column = 0;
  };

  struct Partition {
    std::size_t column = 0;
    std::vector<std::size_t> members;  // The way down to a member of a struct.
    // Maps a value's text, or a blob's bytes, to its partition's text. An empty function is the identity.
    std::function<std::string(const std::string&)> transform;
  };

  cel::Schema columns;  // The row schema, then the flags and calculations.
  std::size_t row_columns = 0;
  std::vector<Partition> partitions;
  std::vector<BlockingRule> blocking_rules;
  OnWriteViolation on_violation = OnWriteViolation::Refuse;
  std::map<std::string, std::string> footer;
  std::optional<std::size_t> sorted_column;  // This cannot be set along with partition columns.
  std::vector<std::size_t> key_columns;      // The excluded rows' values in these columns go to files of their own.
  std::string path_prefix;
  // An Iceberg table has an id for each column, and its files hold the partition columns too.
  std::vector<base::FieldId> field_ids;
  std::shared_ptr<const ParquetSchema> original;  // In a rewrite, the schema of the files that the rows come from.
};

struct WrittenFile {
  base::Path path;
  PartitionValues partition;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  std::string sha256;
  // For each column of the layout: how many values are null or, in a flag, false.
  std::vector<std::int64_t> null_or_false_counts;
};

struct PartOutcome {
  std::int64_t rows_kept = 0;
  std::int64_t rows_excluded = 0;
  std::shared_ptr<Result> excluded;  // Null unless the layout says OnWriteViolation::Exclude.
};

class TableFileWriter {
 public:
  TableFileWriter(const Session& session, WriteLayout layout);

  // `sql` gives the layout's columns. Rows keep their order, within each partition.
  PartOutcome add(const std::string& sql);
  // For each blocking rule, how many of the rows so far fail it.
  [[nodiscard]] std::vector<std::int64_t> violations() const;
  // Ends the files and syncs them.
  std::vector<WrittenFile> finish();
  // Ends the files that hold the key columns of the excluded rows.
  std::vector<WrittenFile> finish_excluded_keys();

  class Pipeline;

 private:
  std::shared_ptr<Pipeline> pipeline_;
};

}  // namespace stipule::db
