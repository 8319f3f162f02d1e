#include "duckdb/scan/counting_file_system.hpp"

#include <duckdb/common/local_file_system.hpp>

#include "duckdb/scan/object_files.hpp"

namespace stipule::db {
namespace {

thread_local std::int64_t bytes_read_by_thread = 0;

class CountingFileSystem : public duckdb::LocalFileSystem {
 public:
  using LocalFileSystem::Read;
  void Read(duckdb::FileHandle& handle, void* buffer, std::int64_t size, idx_t location) override {
    LocalFileSystem::Read(handle, buffer, size, location);
    bytes_read_by_thread += size;
  }

  // The cache that S3 turns on must keep nothing of a local file, whose own tag can miss a change.
  std::string GetVersionTag(duckdb::FileHandle& /*handle*/) override { return std::to_string(++openings_); }

 private:
  std::atomic<std::uint64_t> openings_ = 0;
};

}  // namespace

duckdb::unique_ptr<duckdb::FileSystem> counting_file_system() {
  return duckdb::make_uniq<ObjectAwareFileSystem>(duckdb::make_uniq<CountingFileSystem>());
}

std::int64_t bytes_read_by_this_thread() { return bytes_read_by_thread; }

}  // namespace stipule::db
