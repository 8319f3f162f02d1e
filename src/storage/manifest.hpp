// A manifest holds the statistics and the verdict of one contract's data at one commit. It is derived, so it can always
// be rebuilt from the files.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <stipule/reports.hpp>

#include "base/column_bounds.hpp"
#include "base/json.hpp"
#include "formats/hive_partitions.hpp"

namespace stipule::storage {

struct FileStats {
  FileEntry entry;
  base::FileVersion version;  // The file's version before its statistics were read.
  // Values for the columns that the file lacks: from its partition folders, or null for a column that was added later.
  formats::HivePartition partition;
  std::map<std::string, std::string> stored_types;  // The columns that it stores in a narrower type.
  Counts failures;                                  // The count of failing rows, for each assert that has any.
  // The file's DataFile::deletes, and the rows that they remove. No other count includes those rows.
  std::string deletes;
  std::int64_t deleted_rows = 0;
  // The least and greatest values of some columns, as `encode_ranges` gives them. They stay text, since a query reads
  // few of them and a write none.
  std::string ranges;

  // A row's position in the file is below this.
  [[nodiscard]] std::int64_t stored_rows() const { return entry.rows + deleted_rows; }
};

struct GuaranteeResult {
  bool holds = false;
  std::int64_t decided_at = 0;
};

struct Manifest {
  std::string contract;
  std::string contract_hash;
  std::string compilation_hash;
  std::string secret_id;  // Identifies the pseudonym key without revealing it.
  std::optional<std::int64_t> commit;
  std::string commit_id;
  std::string fields_key;  // Identifies how the table's own schema, if it has one, reads the contract's columns.
  std::int64_t written_at = 0;
  std::int64_t row_count = 0;
  Counts failures;
  std::vector<std::string> breached;
  // As last evaluated over the whole data, which may have changed since.
  std::map<std::string, GuaranteeResult> guarantees;
  std::map<std::string, Scalar> stats;
  std::string data_hash;
  std::vector<Column> row_schema;
  std::vector<FileStats> files;  // In the commit's order.

  [[nodiscard]] Counts null_counts() const;
};

std::string encode_ranges(const std::map<std::string, base::ValueRange>& by_column);
std::optional<base::ValueRange> range_of(const FileStats& file, std::string_view column);

std::string encode(const Manifest& manifest);
Manifest decode_manifest(const base::Path& path, const std::string& text);

// Returns the SHA-256 of one line for each file, in path order: the path, a colon and the file's own hash. A file
// with deletes has another colon, and their key.
std::string data_hash(const std::vector<FileStats>& files);

base::Json to_json(const FileEntry& entry);
base::Json to_json(const std::map<std::string, Scalar>& stats);

}  // namespace stipule::storage
