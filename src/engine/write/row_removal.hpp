// Takes the rows that match out of the files that hold them, for `delete` and for a merge.
#pragma once

#include "duckdb/functions/row_bitmap.hpp"
#include "engine/write/transaction.hpp"

namespace stipule::engine {

class RowRemoval {
 public:
  // `match` follows `FROM t`: a WHERE clause, or a semi join.
  RowRemoval(db::Session session, BoundTable table, std::string match);

  // Scans the files that it has not scanned, and forgets those that have gone. Other writers may commit between calls.
  void find(const storage::Snapshot& stored);
  // Runs `find`, and rewrites the files that hold a match.
  std::vector<storage::FileReplacement> prepare(Transaction& transaction, const storage::Snapshot& stored);

  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] std::int64_t files() const;

 private:
  struct ScannedFile {
    storage::DataFile file;
    db::RowBitmap marks;
    std::optional<storage::FileReplacement> replacement;
  };

  db::Session session_;
  BoundTable table_;
  std::string match_;
  std::map<std::string, ScannedFile> scanned_;
};

}  // namespace stipule::engine
