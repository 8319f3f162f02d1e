// Filters out the rows that break a rule, for a write that has keys. Whether a row passes depends on the rest of its
// part, so a part is staged whole before any of it is written.
#pragma once

#include "engine/constraints/constraint_checker.hpp"
#include "engine/write/data_file_builder.hpp"

namespace stipule::engine {

class ConstraintFilter {
 public:
  ConstraintFilter(Transaction& transaction, ConstraintChecker& checker, KeyList keys,
                   const std::vector<std::string>& merge, bool keeps_rows);

  // Gives `file_builder` the rows that break neither an assert nor a key.
  db::PartOutcome add(const std::string& input, DataFileBuilder& file_builder);
  [[nodiscard]] std::vector<Violation> violations() const;
  std::vector<db::WrittenFile> finish_excluded_keys() { return rejected_writer_.finish_excluded_keys(); }

 private:
  struct StagedRows {
    std::vector<db::WrittenFile> files;
    std::string rows;  // A subquery.
    std::int64_t count = 0;
  };

  [[nodiscard]] const contract::Contract& contract() const { return transaction_.target().contract(); }
  db::WriteLayout make_layout(const std::vector<std::string>& merge);
  StagedRows stage(const cel::Schema& columns, const std::string& sql);
  // Stages the keys of the rows that earlier parts have kept, and gives a subquery for them.
  std::string earlier_rows();
  // Marks the rows that break each of the layout's barriers.
  std::vector<db::RowBitmap> find_broken(const KeyCheckInput& rows);

  Transaction& transaction_;
  ConstraintChecker& checker_;
  KeyList keys_;
  bool keeps_rows_;
  cel::Schema key_columns_;
  db::WriteLayout layout_;
  db::TableFileWriter rejected_writer_;
  std::optional<StagedRows> last_part_;  // Its subquery gives only the kept rows.
  std::vector<StagedRows> runs_;         // Earlier parts' keys. Each run is over twice as long as the next.
};

}  // namespace stipule::engine
