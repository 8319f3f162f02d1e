#include "duckdb/scan/relocating_file_system.hpp"

#include <atomic>
#include <mutex>

#include <stipule/error.hpp>

namespace stipule::db {
namespace {

using duckdb::FileHandle;
using Relocate = std::function<bool(base::FileLocation&)>;
using OpenHandle = std::function<duckdb::unique_ptr<FileHandle>(const duckdb::OpenFileInfo&)>;

constexpr const char* kRelocate = "stipule_relocate";

struct RelocatingHandle : FileHandle {
  RelocatingHandle(duckdb::FileSystem& system, duckdb::unique_ptr<FileHandle> opened, const Relocate& find,
                   OpenHandle opener)
      : FileHandle(system, opened->path, opened->flags),
        original(std::move(opened)),
        relocate(find),
        open(std::move(opener)) {}
  void Close() override {}

  // Null unless the object is now somewhere else.
  FileHandle* follow() {
    const std::scoped_lock lock(mutex);
    try {
      if (base::FileLocation location; !relocated && relocate(location)) relocated = open(open_file_info(location));
    } catch (const Error&) {
      return nullptr;  // The read's own error is the more useful one.
    }
    moved = relocated.get();
    return moved;
  }

  duckdb::unique_ptr<FileHandle> original;
  duckdb::unique_ptr<FileHandle> relocated;
  std::atomic<FileHandle*> moved = nullptr;
  const Relocate& relocate;
  OpenHandle open;
  std::mutex mutex;
};

class RelocatingObjectReader : public duckdb::FileSystem {
 public:
  [[nodiscard]] std::string GetName() const override { return "stipule_objects"; }
  bool CanSeek() override { return true; }
  bool OnDiskFile(FileHandle& /*handle*/) override { return false; }
  std::int64_t GetFileSize(FileHandle& handle) override { return owner(handle).GetFileSize(original(handle)); }
  std::string GetVersionTag(FileHandle& handle) override { return owner(handle).GetVersionTag(original(handle)); }
  duckdb::timestamp_t GetLastModifiedTime(FileHandle& handle) override {
    return owner(handle).GetLastModifiedTime(original(handle));
  }

  using FileSystem::Read;
  void Read(FileHandle& handle, void* buffer, std::int64_t count, duckdb::idx_t offset) override {
    FileHandle* moved = handle.Cast<RelocatingHandle>().moved;
    try {
      if (moved == nullptr) owner(handle).Read(original(handle), buffer, count, offset);
    } catch (const std::exception& exception) {
      const duckdb::ErrorData error(exception);
      const auto status = error.ExtraInfo().find("status_code");
      if (status != error.ExtraInfo().end() && status->second == "404")
        moved = handle.Cast<RelocatingHandle>().follow();
      if (moved == nullptr) throw;
    }
    if (moved != nullptr) moved->file_system.Read(*moved, buffer, count, offset);
  }

 private:
  static FileHandle& original(FileHandle& handle) { return *handle.Cast<RelocatingHandle>().original; }
  static FileSystem& owner(FileHandle& handle) { return original(handle).file_system; }
};

}  // namespace

duckdb::OpenFileInfo open_file_info(const base::FileLocation& location) {
  duckdb::OpenFileInfo file(location.path);
  if (!location.s3) return file;
  file.extended_info = duckdb::make_shared_ptr<duckdb::ExtendedOpenFileInfo>();
  auto& options = file.extended_info->options;
  options = {{"file_size", duckdb::Value::UBIGINT(static_cast<std::uint64_t>(location.bytes))},
             {"last_modified", duckdb::Value::TIMESTAMP(duckdb::timestamp_t(location.modified))},
             {"etag", duckdb::Value(location.etag)}};
  if (location.relocate)
    options[kRelocate] = duckdb::Value::POINTER(duckdb::CastPointerToValue(location.relocate.get()));
  return file;
}

duckdb::unique_ptr<FileHandle> RelocatingFileSystem::OpenFileExtended(const duckdb::OpenFileInfo& file,
                                                                      duckdb::FileOpenFlags flags,
                                                                      duckdb::optional_ptr<duckdb::FileOpener> opener) {
  const OpenHandle open = [this, flags, opener](const duckdb::OpenFileInfo& info) {
    return VirtualFileSystem::OpenFileExtended(info, flags, opener);
  };
  if (!file.extended_info || !file.extended_info->options.contains(kRelocate)) return open(file);
  const auto* relocate =
      duckdb::cast_uint64_to_pointer<const Relocate>(file.extended_info->options.at(kRelocate).GetPointer());
  static auto* const objects = new RelocatingObjectReader;
  return duckdb::make_uniq<RelocatingHandle>(*objects, open(file), *relocate, open);
}

}  // namespace stipule::db
