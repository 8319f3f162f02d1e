// Turns rows into staged files, with the flags and masks of every contract on the binding beside them.
#pragma once

#include "duckdb/write/table_writer.hpp"
#include "engine/write/transaction.hpp"

namespace stipule::engine {

struct FilePlan {
  cel::Schema columns;
  std::string folder;  // Under the binding: empty, or ending with a slash.
  cel::Schema partitioned_by;
  std::vector<std::string> sorted_by;
  std::vector<std::string> keys;
  OnWriteViolation on_violation = OnWriteViolation::Warn;
  bool is_new = false;  // A function that fails on new rows fails their write. On stored ones, its rule is false.
  bool replaces_all = false;
  std::shared_ptr<const db::ParquetSchema> original;  // For stored rows: that of their files.
};

class FileMaker {
 public:
  // A value that the plan's folder gives to a contract's rules.
  struct FolderColumn {
    cel::Field field;
    std::string value;
  };

  FileMaker(Transaction& transaction, FilePlan plan);

  [[nodiscard]] const std::vector<FolderColumn>& folder_columns() const { return folder_columns_; }
  // `rows` gives the plan's columns and the folder's.
  db::PartOutcome add(const std::string& rows);
  // The target's rules that the rows so far have broken.
  [[nodiscard]] std::vector<Violation> violations() const;
  // Also tells the transaction what each contract's manifest will say of them.
  std::vector<storage::NewFile> finish();
  std::vector<db::WrittenFile> finish_keys_set_aside() { return writer_.finish_keys_set_aside(); }

 private:
  db::WriteLayout make_layout();
  void add_calculations(const Table& table, const Fit& fit, db::WriteLayout& layout);
  [[nodiscard]] storage::FileFacts describe(const Table& table, const std::string& path,
                                            const db::WrittenFile& file) const;

  Transaction& transaction_;
  FilePlan plan_;
  std::vector<const Table*> tables_;  // Those that the columns fit.
  std::vector<FolderColumn> folder_columns_;
  std::map<std::string, std::string> calculations_;  // SQL, by the name of its column.
  db::WriteLayout layout_;
  db::TableWriter writer_;
};

}  // namespace stipule::engine
