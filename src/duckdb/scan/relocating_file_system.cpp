#include "duckdb/scan/relocating_file_system.hpp"

#include <atomic>
#include <mutex>

#include <stipule/error.hpp>

namespace stipule::db {
namespace {

using duckdb::FileHandle;
using Relocate = std::function<bool(base::Place&)>;
using Open = std::function<duckdb::unique_ptr<FileHandle>(const duckdb::OpenFileInfo&)>;

constexpr const char* kRelocate = "stipule_relocate";

struct Handle : FileHandle {
  Handle(duckdb::FileSystem& system, duckdb::unique_ptr<FileHandle> opened, const Relocate& find, Open opener)
      : FileHandle(system, opened->path, opened->flags),
        first(std::move(opened)),
        relocate(find),
        open(std::move(opener)) {}
  void Close() override {}

  // Null unless the object is now somewhere else.
  FileHandle* follow() {
    const std::scoped_lock lock(mutex);
    try {
      if (base::Place place; !second && relocate(place)) second = open(open_file_info(place));
    } catch (const Error&) {
      return nullptr;  // The read's own failure says more.
    }
    moved = second.get();
    return moved;
  }

  duckdb::unique_ptr<FileHandle> first;
  duckdb::unique_ptr<FileHandle> second;
  std::atomic<FileHandle*> moved = nullptr;
  const Relocate& relocate;
  Open open;
  std::mutex mutex;
};

class Objects : public duckdb::FileSystem {
 public:
  [[nodiscard]] std::string GetName() const override { return "stipule_objects"; }
  bool CanSeek() override { return true; }
  bool OnDiskFile(FileHandle& /*handle*/) override { return false; }
  std::int64_t GetFileSize(FileHandle& handle) override { return owner(handle).GetFileSize(first(handle)); }
  std::string GetVersionTag(FileHandle& handle) override { return owner(handle).GetVersionTag(first(handle)); }
  duckdb::timestamp_t GetLastModifiedTime(FileHandle& handle) override {
    return owner(handle).GetLastModifiedTime(first(handle));
  }

  using FileSystem::Read;
  void Read(FileHandle& handle, void* buffer, std::int64_t count, duckdb::idx_t offset) override {
    FileHandle* moved = handle.Cast<Handle>().moved;
    try {
      if (moved == nullptr) owner(handle).Read(first(handle), buffer, count, offset);
    } catch (const std::exception& exception) {
      const duckdb::ErrorData error(exception);
      const auto status = error.ExtraInfo().find("status_code");
      if (status != error.ExtraInfo().end() && status->second == "404") moved = handle.Cast<Handle>().follow();
      if (moved == nullptr) throw;
    }
    if (moved != nullptr) moved->file_system.Read(*moved, buffer, count, offset);
  }

 private:
  static FileHandle& first(FileHandle& handle) { return *handle.Cast<Handle>().first; }
  static FileSystem& owner(FileHandle& handle) { return first(handle).file_system; }
};

}  // namespace

duckdb::OpenFileInfo open_file_info(const base::Place& place) {
  duckdb::OpenFileInfo file(place.path);
  if (!place.s3) return file;
  file.extended_info = duckdb::make_shared_ptr<duckdb::ExtendedOpenFileInfo>();
  auto& options = file.extended_info->options;
  options = {{"file_size", duckdb::Value::UBIGINT(static_cast<std::uint64_t>(place.bytes))},
             {"last_modified", duckdb::Value::TIMESTAMP(duckdb::timestamp_t(place.modified))},
             {"etag", duckdb::Value(place.etag)}};
  if (place.relocate) options[kRelocate] = duckdb::Value::POINTER(duckdb::CastPointerToValue(place.relocate.get()));
  return file;
}

duckdb::unique_ptr<FileHandle> RelocatingFileSystem::OpenFileExtended(const duckdb::OpenFileInfo& file,
                                                                      duckdb::FileOpenFlags flags,
                                                                      duckdb::optional_ptr<duckdb::FileOpener> opener) {
  const Open open = [this, flags, opener](const duckdb::OpenFileInfo& info) {
    return VirtualFileSystem::OpenFileExtended(info, flags, opener);
  };
  if (!file.extended_info || !file.extended_info->options.contains(kRelocate)) return open(file);
  const auto* relocate =
      duckdb::cast_uint64_to_pointer<const Relocate>(file.extended_info->options.at(kRelocate).GetPointer());
  static auto* const objects = new Objects;
  return duckdb::make_uniq<Handle>(*objects, open(file), *relocate, open);
}

}  // namespace stipule::db
