// Sets rows aside for a write that has keys. Whether a row passes depends on the rest of its part, so a part is staged
// whole before any of it is written.
#pragma once

#include "engine/constraints/constraint_checker.hpp"
#include "engine/write/data_file_builder.hpp"

namespace stipule::engine {

class KeySieve {
 public:
  KeySieve(Transaction& transaction, KeyCheck& check, Keys keys, const std::vector<std::string>& merge,
           bool keeps_rows);

  // Gives `maker` the rows that break neither an assert nor a key.
  db::PartOutcome add(const std::string& input, FileMaker& maker);
  [[nodiscard]] std::vector<Violation> violations() const;
  std::vector<db::WrittenFile> finish_keys_set_aside() { return set_aside_.finish_keys_set_aside(); }

 private:
  struct Staged {
    std::vector<db::WrittenFile> files;
    std::string rows;  // A subquery.
    std::int64_t count = 0;
  };

  [[nodiscard]] const contract::Contract& contract() const { return transaction_.target().contract(); }
  db::WriteLayout make_layout(const std::vector<std::string>& merge);
  Staged stage(const cel::Schema& columns, const std::string& sql);
  // The keys of the rows that have been kept so far.
  std::string earlier_rows();
  // For each of the layout's barriers.
  std::vector<db::RowMarks> find_broken(const KeyedRows& rows);

  Transaction& transaction_;
  KeyCheck& check_;
  Keys keys_;
  bool keeps_rows_;
  cel::Schema key_columns_;
  db::WriteLayout layout_;
  db::TableWriter set_aside_;
  std::optional<Staged> last_part_;  // Its rows are those that were kept.
  std::vector<Staged> runs_;         // The keys of the parts before it. Each is over twice as long as the next.
};

}  // namespace stipule::engine
