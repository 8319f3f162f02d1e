// The one pass of a write: it sorts rows by their flags, writes the files, and gathers what a manifest needs.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "duckdb/result/result_handle.hpp"
#include "duckdb/session.hpp"

namespace stipule::db {

constexpr std::size_t kMostPartitions = 10'000;
// A file ends with the row group that takes it to this many rows, so that a correction rewrites a small part of a
// table.
constexpr std::int64_t kFileRows = 983'040;
// Sorted rows start a new row group at the first new value after this many.
constexpr std::int64_t kClusterRows = 32'768;

struct ParquetSchema;

struct WriteLayout {
  // A rule that keeps rows from callers, and the column of its flag.
  struct Barrier {
    std::string rule;
    std::size_t column = 0;
  };

  cel::Schema columns;  // The row schema, then the flags and calculations.
  std::size_t row_columns = 0;
  std::vector<std::size_t> partition_columns;
  // One for each of those, over a value's text. An empty one is the identity.
  std::vector<std::function<std::string(const std::string&)>> partition_transforms;
  std::vector<Barrier> barriers;
  OnWriteViolation on_violation = OnWriteViolation::Refuse;
  std::map<std::string, std::string> footer;
  std::optional<std::size_t> sorted_column;  // Not with partition columns.
  std::vector<std::size_t> key_columns;      // Also written, to files of their own, for the rows that are set aside.
  std::string path_prefix;
  // For an Iceberg table: one for each column, and the files hold the partition columns too.
  std::vector<base::FieldId> field_ids;
  std::shared_ptr<const ParquetSchema> original;  // Of the files that these rows are written again from.
};

struct WrittenFile {
  base::Path path;
  PartitionValues partition;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  std::string sha256;
  // For each column of the layout: how many values are null or, in a flag, false.
  std::vector<std::int64_t> misses;
};

struct PartOutcome {
  std::int64_t rows_kept = 0;
  std::int64_t rows_set_aside = 0;
  std::shared_ptr<Result> set_aside;  // Under OnWriteViolation::Exclude.
};

class TableWriter {
 public:
  TableWriter(const Session& session, WriteLayout layout);

  // `sql` gives the layout's columns. Rows keep their order, within each partition.
  PartOutcome add(const std::string& sql);
  // For each barrier, how many of the rows given so far fail it.
  [[nodiscard]] std::vector<std::int64_t> violations() const;
  // Ends the files and syncs them.
  std::vector<WrittenFile> finish();
  // The files that hold the key columns of the rows set aside.
  std::vector<WrittenFile> finish_keys_set_aside();

  class Sink;

 private:
  std::shared_ptr<Sink> sink_;
};

}  // namespace stipule::db
