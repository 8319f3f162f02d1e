// Counts rows for a table's history, and for the report of an overwrite.
#pragma once

#include "engine/table/bound_table.hpp"

namespace stipule::engine {

// Counts the stored rows of a table's snapshots. It reads a file's footer, once, only if no commit has its count.
class SnapshotRowCounter {
 public:
  SnapshotRowCounter(db::Session session, const BoundTable& table) : session_(std::move(session)), table_(table) {}

  // The count is empty if a file cannot be read.
  std::optional<std::int64_t> count(const storage::Snapshot& snapshot);

 private:
  db::Session session_;
  const BoundTable& table_;
  std::map<std::pair<std::string, std::string>, std::int64_t> by_file_;
};

}  // namespace stipule::engine
