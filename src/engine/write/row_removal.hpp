// Takes the rows that match out of the files that hold them, for `delete` and for a merge.
#pragma once

#include "duckdb/functions/row_bitmap.hpp"
#include "engine/write/transaction.hpp"

namespace stipule::engine {

class Removal {
 public:
  // `match` follows `FROM t`: a WHERE clause, or a semi join.
  Removal(db::Session session, Table table, std::string match);

  // Looks at the files that it has not seen, and forgets those that have gone. Others may commit in between calls.
  void find(const storage::Snapshot& stored);
  // Does that, and writes the files that hold a match again.
  std::vector<storage::Replacement> prepare(Transaction& transaction, const storage::Snapshot& stored);

  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] std::int64_t files() const;

 private:
  struct Seen {
    std::string version;
    db::RowMarks marks;
    std::optional<storage::Replacement> replacement;
  };

  db::Session session_;
  Table table_;
  std::string match_;
  std::map<std::string, Seen> seen_;
};

}  // namespace stipule::engine
