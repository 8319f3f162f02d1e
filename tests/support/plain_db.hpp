// DuckDB with no gate, set to the engine's dialect. It makes Parquet, and gives answers to compare with.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/support.hpp"

namespace stipule::test {

// Not for use by two threads at once.
class PlainDb {
 public:
  PlainDb();

  // Every column must be text; a null is empty. Throws on an error.
  [[nodiscard]] std::vector<Lines> table(const std::string& sql) const;
  void run(const std::string& sql) const;
  // The query must give one column of text.
  [[nodiscard]] Outcome ask(const std::string& sql) const;
  Path write_parquet(const std::string& select, const Path& path) const;  // NOLINT(modernize-use-nodiscard)

 private:
  struct Handles;
  std::shared_ptr<Handles> handles_;
};

}  // namespace stipule::test
