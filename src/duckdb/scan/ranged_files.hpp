// Files that are not on disk, and that DuckDB reads a range at a time through a function.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace stipule::db {

struct RangedFile {
  std::string path;
  std::int64_t bytes = 0;
  std::function<void(char* buffer, std::int64_t offset, std::int64_t count)> read;
};

// While the result is held, any package's database can open its `path`, which is made from the one given.
std::shared_ptr<const RangedFile> register_ranged_file(RangedFile file);
bool is_ranged(const std::string& path);

}  // namespace stipule::db
