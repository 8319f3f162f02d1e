#include "duckdb/scan/ranged_files.hpp"

#include "base/strings.hpp"
#include "duckdb/connection.hpp"
#include "duckdb/scan/remote_errors.hpp"

namespace stipule::db {
namespace {

// The process has one registry, since a query may join the tables of several packages.
struct RangedFileRegistry {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<const RangedFile>> files;
  std::uint64_t count = 0;
};

RangedFileRegistry& ranged_registry() {
  static auto* const all = new RangedFileRegistry;
  return *all;
}

std::shared_ptr<const RangedFile> find_ranged_file(const std::string& path) {
  const std::scoped_lock lock(ranged_registry().mutex);
  const auto found = ranged_registry().files.find(path);
  return found == ranged_registry().files.end() ? nullptr : found->second.lock();
}

struct RangedFileHandle : duckdb::FileHandle {
  RangedFileHandle(duckdb::FileSystem& system, std::shared_ptr<const RangedFile> opened, duckdb::FileOpenFlags mode)
      : FileHandle(system, opened->path, mode), file(std::move(opened)) {}
  void Close() override {}

  std::shared_ptr<const RangedFile> file;
};

class RangedFileSystem : public duckdb::FileSystem {
 public:
  [[nodiscard]] std::string GetName() const override { return "stipule_ranged"; }
  bool CanHandleFile(const std::string& path) override { return is_ranged(path); }
  bool CanSeek() override { return true; }
  // This has the Parquet reader ask for whole column chunks, in place of page after page.
  bool OnDiskFile(duckdb::FileHandle& /*handle*/) override { return false; }
  duckdb::vector<duckdb::OpenFileInfo> Glob(const std::string& path, duckdb::FileOpener* /*opener*/) override {
    return {duckdb::OpenFileInfo(path)};
  }
  std::int64_t GetFileSize(duckdb::FileHandle& handle) override { return handle.Cast<RangedFileHandle>().file->bytes; }
  duckdb::timestamp_t GetLastModifiedTime(duckdb::FileHandle& /*handle*/) override { return duckdb::timestamp_t(0); }

  using FileSystem::OpenFile;
  duckdb::unique_ptr<duckdb::FileHandle> OpenFile(const std::string& path, duckdb::FileOpenFlags mode,
                                                  duckdb::optional_ptr<duckdb::FileOpener> /*opener*/) override {
    auto file = find_ranged_file(path);
    if (!file) throw duckdb::IOException("the package of a remote file has been closed");
    return duckdb::make_uniq<RangedFileHandle>(*this, std::move(file), mode);
  }

  using FileSystem::Read;
  void Read(duckdb::FileHandle& handle, void* buffer, std::int64_t count, idx_t offset) override {
    const RangedFile& file = *handle.Cast<RangedFileHandle>().file;
    if (count < 0 || count > file.bytes || std::cmp_greater(offset, file.bytes - count))
      throw duckdb::InvalidInputException("the file \"%s\" ends too soon", file.path);
    try {
      file.read(static_cast<char*>(buffer), static_cast<std::int64_t>(offset), count);
    } catch (const Error& error) {
      throw duckdb::IOException(std::string(error.what()));
    }
  }
};

}  // namespace

std::shared_ptr<const RangedFile> register_ranged_file(RangedFile file) {
  const std::scoped_lock lock(ranged_registry().mutex);
  // Wildcards are replaced, so that the path is never taken for a pattern.
  std::ranges::replace_if(file.path, [](char c) { return base::is_any_of(c, '*', '?', '[') || c < ' '; }, '_');
  file.path += fmt::format("#{}", ++ranged_registry().count);
  const std::shared_ptr<const RangedFile> registered(new RangedFile(std::move(file)), [](const RangedFile* gone) {
    const std::unique_ptr<const RangedFile> owned(gone);
    const std::scoped_lock again(ranged_registry().mutex);
    ranged_registry().files.erase(gone->path);
  });
  ranged_registry().files[registered->path] = registered;
  return registered;
}

bool is_ranged(const std::string& path) { return find_ranged_file(path) != nullptr; }

void add_ranged_file_system(duckdb::DatabaseInstance& instance) {
  instance.GetFileSystem().RegisterSubSystem(duckdb::make_uniq<RangedFileSystem>());
}

}  // namespace stipule::db
