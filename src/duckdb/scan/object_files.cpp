#include "duckdb/scan/object_files.hpp"

#include <cstring>
#include <mutex>

#include <duckdb/storage/external_file_cache.hpp>

#include "base/fail.hpp"
#include "duckdb/scan/ranged_files.hpp"
#include "duckdb/scan/remote_errors.hpp"
#include "io/s3/s3_client.hpp"
#include "io/uri.hpp"

namespace stipule::db {
namespace {

using duckdb::FileHandle;

constexpr const char* kObjectOption = "stipule_object";
constexpr int kObjectMissing = 404;
// The Parquet reader looks at the end of a file several times, for its footer and then for its Bloom filters.
constexpr std::int64_t kTailBytes = 256 << 10;

// One object, which all the handles of a reader share.
class RemoteObject {
 public:
  explicit RemoteObject(const base::FileLocation& location) : listed_(location), current_(location) {}

  [[nodiscard]] const base::FileLocation& listed() const { return listed_; }

  void read(char* buffer, std::int64_t offset, std::int64_t count) {
    const std::int64_t tail_start = std::max<std::int64_t>(listed_.bytes - kTailBytes, 0);
    if (offset < tail_start) {
      std::memcpy(buffer, fetch(offset, count).data(), static_cast<std::size_t>(count));
      return;
    }
    const std::scoped_lock lock(tail_mutex_);
    if (tail_.empty()) tail_ = fetch(tail_start, listed_.bytes - tail_start);
    std::memcpy(buffer, tail_.data() + (offset - tail_start), static_cast<std::size_t>(count));
  }

 private:
  // S3 has no reader locks, so a change may move the object into the history while a query reads it.
  std::string fetch(std::int64_t offset, std::int64_t count) {
    std::unique_lock lock(mutex_);
    base::FileLocation location = current_;
    lock.unlock();
    const io::Uri uri = io::Uri::of_object(location.path);
    try {
      return io::S3Bucket(uri.authority, location.s3)
          .read_range({.key = uri.key(), .etag = location.etag}, offset, count);
    } catch (const io::S3Error& error) {
      const auto relocate = std::exchange(location.relocate, nullptr);
      if (error.status != kObjectMissing || !relocate || !(*relocate)(location))
        fail(ErrorCode::Io, "cannot read an object of `s3://{}`: {}", uri.authority, error.cause);
    }
    lock.lock();
    current_ = location;
    lock.unlock();
    return fetch(offset, count);
  }

  base::FileLocation listed_;
  std::mutex mutex_;
  base::FileLocation current_;
  std::mutex tail_mutex_;
  std::string tail_;
};

struct ObjectFileInfo : duckdb::ExtendedOpenFileInfo {
  std::shared_ptr<RemoteObject> object;
};

struct ObjectHandle : FileHandle {
  ObjectHandle(duckdb::FileSystem& system, std::shared_ptr<RemoteObject> opened, duckdb::FileOpenFlags mode)
      : FileHandle(system, opened->listed().path, mode), object(std::move(opened)) {}
  void Close() override {}

  std::shared_ptr<RemoteObject> object;
};

class ObjectFileSystem : public duckdb::FileSystem {
 public:
  [[nodiscard]] std::string GetName() const override { return "stipule_objects"; }
  bool CanSeek() override { return true; }
  // This has the Parquet reader ask for whole column chunks, in place of page after page.
  bool OnDiskFile(FileHandle& /*handle*/) override { return false; }
  std::int64_t GetFileSize(FileHandle& handle) override { return listed(handle).bytes; }
  // An object with no ETag is a table format's, which never gives a name to two files.
  std::string GetVersionTag(FileHandle& handle) override {
    const base::FileLocation& location = listed(handle);
    return fmt::format("{} {} {}", location.s3->endpoint, location.bytes, location.etag);
  }
  duckdb::timestamp_t GetLastModifiedTime(FileHandle& handle) override {
    return duckdb::timestamp_t(listed(handle).modified);
  }

  using FileSystem::Read;
  void Read(FileHandle& handle, void* buffer, std::int64_t count, idx_t offset) override {
    const std::int64_t size = listed(handle).bytes;
    if (count < 0 || count > size || std::cmp_greater(offset, size - count))
      throw duckdb::InvalidInputException("the file ends too soon");
    if (count == 0) return;
    try {
      handle.Cast<ObjectHandle>().object->read(static_cast<char*>(buffer), static_cast<std::int64_t>(offset), count);
    } catch (const Error& error) {
      throw duckdb::IOException(std::string(error.what()));
    }
  }

 private:
  static const base::FileLocation& listed(FileHandle& handle) { return handle.Cast<ObjectHandle>().object->listed(); }
};

}  // namespace

duckdb::OpenFileInfo open_file_info(ClientContext& context, const base::FileLocation& location) {
  duckdb::OpenFileInfo file(location.path);
  if (!location.s3) return file;
  // A long-lived engine then keeps the ranges that it has read, within its memory limit.
  duckdb::ExternalFileCache::Get(context).SetEnabled(true);
  const auto info = duckdb::make_shared_ptr<ObjectFileInfo>();
  info->object = std::make_shared<RemoteObject>(location);
  info->options[kObjectOption] = duckdb::Value::POINTER(duckdb::CastPointerToValue(&info->object));
  file.extended_info = info;
  return file;
}

duckdb::unique_ptr<FileHandle> ObjectAwareFileSystem::OpenFileExtended(
    const duckdb::OpenFileInfo& file, duckdb::FileOpenFlags flags, duckdb::optional_ptr<duckdb::FileOpener> opener) {
  if (!file.extended_info || !file.extended_info->options.contains(kObjectOption))
    return VirtualFileSystem::OpenFileExtended(file, flags, opener);
  const auto* object = duckdb::cast_uint64_to_pointer<const std::shared_ptr<RemoteObject>>(
      file.extended_info->options.at(kObjectOption).GetPointer());
  static auto* const objects = new ObjectFileSystem;
  return duckdb::make_uniq<ObjectHandle>(*objects, *object, flags);
}

void fail_if_store_failed(const std::string& path, const duckdb::ErrorData& error) {
  if (error.Type() == duckdb::ExceptionType::IO && (is_ranged(path) || path.starts_with("s3://")))
    throw Error(ErrorCode::Io, error.RawMessage());
}

}  // namespace stipule::db
