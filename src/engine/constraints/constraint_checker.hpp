// Finds the rows that break a primary, unique or foreign key. DuckDB does the work and may spill; the result is one bit
// a row.
#pragma once

#include "duckdb/functions/row_bitmap.hpp"
#include "engine/constraints/key_resolution.hpp"
#include "engine/table/manifest_builder.hpp"

namespace stipule::engine {

// A subquery that gives the schema's columns, and as db::kRowNumber each row's position among all the files' rows.
std::string scan_numbered(const db::Session& session, const cel::Schema& schema, std::vector<LocatedFile> files);

// The rows to check, and those that they will be stored beside. Each is a subquery, or empty if there are no such rows.
struct KeyCheckInput {
  std::string candidates;
  std::string earlier;  // What earlier parts of the same write have kept.
  std::string stored;
};

// Rows that pass a key only as long as some row of a group is kept. A group has the number of its first row.
struct RowDependencies {
  db::NumberPairs group_members;  // Pairs of a row and its group.
  db::NumberPairs dependents;     // Pairs of a group and a row that depends on it.
};

class ConstraintChecker {
 public:
  // Stored rows that a new row replaces, by the `merge` columns, take no part in the checks.
  ConstraintChecker(const Workspace& workspace, db::Session session, BoundTable table,
                    std::vector<std::string> merge = {});

  // Looks up the foreign keys' parent tables, before each round of checks. A commit must not call it, since looking a
  // contract up waits for the commit that brings it.
  void find_parents(const KeyList& keys);
  // The snapshot must outlive the use of the result.
  std::string stored_rows(const storage::Snapshot& snapshot) { return rows_of(table_, snapshot); }
  // Marks the candidates that break a resolved key. A second call reads only if they, or the parent's rows, have
  // changed.
  db::RowBitmap find_violations(const contract::KeyConstraint& key, const KeyCheckInput& rows);
  // Finds the candidates that would break the key if other candidates were rejected. `broken` are those that already
  // do.
  [[nodiscard]] RowDependencies dependencies(const contract::KeyConstraint& key, const KeyCheckInput& rows,
                                             const db::RowBitmap& broken) const;
  // Marks the rows that `clause` keeps. It follows `FROM rows AS t`.
  [[nodiscard]] db::RowBitmap marks(const std::string& rows, const std::string& clause) const;

 private:
  std::string rows_of(const BoundTable& table, const storage::Snapshot& snapshot);
  const db::RowBitmap& cached_marks(const std::string& name, const std::string& rows, const std::string& clause);
  db::RowBitmap orphans(const contract::KeyConstraint& key, const KeyCheckInput& rows);
  [[nodiscard]] std::string without_replaced(const std::string& stored, const std::string& replacing,
                                             const std::string& extra_condition = "true") const;
  [[nodiscard]] bool replaces_equal_keys(const contract::KeyConstraint& key) const;

  // For each name, the last input and the result for it.
  template <class T>
  using LastResults = std::map<std::string, std::pair<std::string, T>>;

  const Workspace* workspace_;
  db::Session session_;
  BoundTable table_;
  std::vector<std::string> merge_;
  std::map<std::string, BoundTable> parents_;  // By the key's id.
  LastResults<std::string> scan_cache_;
  LastResults<db::RowBitmap> marks_cache_;
};

}  // namespace stipule::engine
