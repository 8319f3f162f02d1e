// The interface of the SQLite plugin, which exports it as `stipule_sqlite_plugin`.
#pragma once

#include <string>
#include <vector>

namespace stipule {

struct SqlitePlugin {
  struct Statement {
    std::string sql;
    std::vector<std::string> parameters;
  };
  using ResultRows = std::vector<std::vector<std::string>>;

  // Runs the statements in order on a new connection, and returns all their rows, with nulls as empty strings. It
  // creates the file if it is absent. A failure throws std::runtime_error.
  ResultRows (*run)(const std::string& path, const std::vector<Statement>& statements);
};

}  // namespace stipule
