// The table of calls that the SQLite module exports, under the name `stipule_sqlite_module`.
#pragma once

#include <string>
#include <vector>

namespace stipule {

struct SqliteModule {
  struct Statement {
    std::string sql;
    std::vector<std::string> parameters;
  };
  using Rows = std::vector<std::vector<std::string>>;

  // Runs the statements in turn on a connection of their own, and gives all their rows. A null is empty. The file is
  // made if it is absent. A failure throws std::runtime_error.
  Rows (*run)(const std::string& path, const std::vector<Statement>& statements);
};

}  // namespace stipule
