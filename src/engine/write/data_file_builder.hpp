// Turns rows into staged files, with the flags and masks of every contract on the binding beside them.
#pragma once

#include "duckdb/write/table_file_writer.hpp"
#include "engine/write/transaction.hpp"

namespace stipule::engine {

struct DataFileSpec {
  cel::Schema columns;
  std::string folder;  // Relative to the binding: empty, or ending with a slash.
  cel::Schema partitioned_by;
  std::vector<std::string> sorted_by;
  std::vector<std::string> keys;
  OnWriteViolation on_violation = OnWriteViolation::Warn;
  bool is_new = false;  // A function that fails on new rows fails their write. On stored ones, its rule is false.
  bool replaces_all = false;
  std::shared_ptr<const db::ParquetSchema> original;  // For a rewrite: the Parquet schema of the old files.
};

class DataFileBuilder {
 public:
  // A partition value that the spec's folder gives to a contract's rules.
  struct FolderColumn {
    cel::Field field;
    std::string value;
  };

  DataFileBuilder(Transaction& transaction, DataFileSpec spec);

  [[nodiscard]] const std::vector<FolderColumn>& folder_columns() const { return folder_columns_; }
  // `rows` is a query that gives the spec's columns and the folder's.
  db::PartOutcome add(const std::string& rows);
  // The target's rules that the rows so far have broken.
  [[nodiscard]] std::vector<Violation> violations() const;
  // Closes the files, and gives the transaction their statistics for each contract's manifest.
  std::vector<storage::NewFile> finish();
  std::vector<db::WrittenFile> finish_excluded_keys() { return writer_.finish_excluded_keys(); }

 private:
  db::WriteLayout make_layout();
  void add_defaults(cel::Schema& stored_columns, db::WriteLayout& layout);
  void add_calculations(const BoundTable& table, const SchemaMapping& mapping, db::WriteLayout& layout);
  [[nodiscard]] storage::FileStats stats_for(const BoundTable& table, const std::string& path,
                                             const db::WrittenFile& file) const;

  Transaction& transaction_;
  DataFileSpec spec_;
  std::vector<const BoundTable*> tables_;  // The tables whose row schemas the columns fit.
  std::vector<FolderColumn> folder_columns_;
  // These two hold SQL, by the name of its column.
  std::map<std::string, std::string> calculations_;
  std::map<std::string, std::string> defaults_;
  db::WriteLayout layout_;
  db::TableFileWriter writer_;
};

}  // namespace stipule::engine
