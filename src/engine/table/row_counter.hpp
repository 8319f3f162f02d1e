#pragma once

#include "engine/table/bound_table.hpp"

namespace stipule::engine {

// Counts the stored rows of a table's states. It reads a file's footer, once, only if no commit has its count.
class RowCounter {
 public:
  RowCounter(db::Session session, const Table& table) : session_(std::move(session)), table_(table) {}

  // Empty if a file cannot be read.
  std::optional<std::int64_t> count(const storage::Snapshot& snapshot);

 private:
  db::Session session_;
  const Table& table_;
  std::map<std::pair<std::string, std::string>, std::int64_t> by_file_;
};

}  // namespace stipule::engine
