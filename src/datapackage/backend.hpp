// What work on a package needs beyond its files. Checking CSV needs none of it, and so starts no database.
#pragma once

#include <mutex>

#include "duckdb/session.hpp"
#include "io/swap.hpp"

namespace stipule::datapackage {

// Threads may share it.
class Backend {
 public:
  explicit Backend(EngineOptions options) : options_(std::move(options)) {}

  db::Session session(const Control& control = {});
  // A new name in a private temporary folder, which goes when this does.
  base::Path scratch_file();

  [[nodiscard]] int threads() const { return options_.threads; }
  [[nodiscard]] std::size_t memory_limit() const;

 private:
  EngineOptions options_;
  std::recursive_mutex mutex_;
  std::optional<io::Scratch> scratch_;
  std::size_t scratch_files_ = 0;
  std::shared_ptr<db::Database> database_;
};

}  // namespace stipule::datapackage
