// Finds the rows that break a key. DuckDB does the work, and spills; what comes back is one bit a row.
#pragma once

#include "duckdb/functions/row_bitmap.hpp"
#include "engine/constraints/key_resolution.hpp"
#include "engine/table/manifest_builder.hpp"

namespace stipule::engine {

// A subquery that gives the schema's columns, and as db::kRowNumber each row's position among all the files' rows.
std::string numbered_rows(const db::Session& session, const cel::Schema& schema, std::vector<SurveyedFile> files);

// The rows to judge, and those that they will be stored beside. Each is a subquery, or empty if there are none.
struct KeyedRows {
  std::string judged;
  std::string earlier;  // What earlier parts of the same write have kept.
  std::string stored;
};

// Rows that stand only as long as some row of a group does. A group goes by the number of its first row.
struct Reliance {
  db::NumberPairs members;  // A row, and its group.
  db::NumberPairs needs;    // A group, and a row that needs it.
};

class KeyCheck {
 public:
  // Stored rows that have the `merge` columns of a new row do not count.
  KeyCheck(const Workspace& workspace, db::Session session, Table table, std::vector<std::string> merge = {});

  // Comes before each round of checks. A commit must not call it: looking a contract up waits for the commit that
  // brings it.
  void find_parents(const Keys& keys);
  // The snapshot must outlive the use of the result.
  std::string stored_rows(const storage::Snapshot& snapshot) { return rows_of(table_, snapshot); }
  // Asked again, it reads only if the rows or the parent's rows have changed. `key` is resolved.
  db::RowMarks broken(const contract::Key& key, const KeyedRows& rows);
  // The judged rows that break the key once others of them are set aside. `broken` are those that already do.
  [[nodiscard]] Reliance reliance(const contract::Key& key, const KeyedRows& rows, const db::RowMarks& broken) const;
  // `clause` follows `FROM rows AS t`.
  [[nodiscard]] db::RowMarks marks(const std::string& rows, const std::string& clause) const;

 private:
  std::string rows_of(const Table& table, const storage::Snapshot& snapshot);
  const db::RowMarks& remembered(const std::string& name, const std::string& rows, const std::string& clause);
  db::RowMarks orphans(const contract::Key& key, const KeyedRows& rows);
  [[nodiscard]] std::string unreplaced(const std::string& stored, const std::string& by,
                                       const std::string& also = "true") const;
  [[nodiscard]] bool replaces_equal_keys(const contract::Key& key) const;

  // What was worked out last, and from what.
  template <class T>
  using Latest = std::map<std::string, std::pair<std::string, T>>;

  const Workspace* workspace_;
  db::Session session_;
  Table table_;
  std::vector<std::string> merge_;
  std::map<std::string, Table> parents_;  // By the key's id.
  Latest<std::string> tables_;
  Latest<db::RowMarks> findings_;
};

}  // namespace stipule::engine
