#include "base/files.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

#include <dirent.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "base/fail.hpp"
#include "base/hash.hpp"
#include "base/open_folder.hpp"
#include "base/strings.hpp"

namespace stipule::base {
namespace {

constexpr std::string_view kTemporaryPrefix = ".stipule-tmp-";

FaultHook& fault_hook() {
  static FaultHook hook;
  return hook;
}

[[noreturn]] void fail_operation(std::string_view operation, const Path& path, int code) {
  fail(ErrorCode::Io, "cannot {} `{}`: {}", operation, printable(path.string()), std::generic_category().message(code));
}

// Makes a system call, and repeats it on EINTR. Errors other than `tolerated` are thrown.
template <class Call>
auto retry_on_eintr(std::string_view operation, const Path& path, const Call& call,
                    std::initializer_list<int> tolerated = {}) {
  while (true) {
    const auto result = call();
    if (result >= 0 || contains(tolerated, errno)) return result;
    if (errno != EINTR) fail_operation(operation, path, errno);
  }
}

// Makes a system call that changes the disk, after the fault hook has had its chance to fail it.
template <class Call>
auto mutating_call(std::string_view operation, const Path& path, const Call& call,
                   std::initializer_list<int> tolerated = {}) {
  if (const int code = fault_hook() ? fault_hook()(operation, path) : 0; code != 0)
    fail_operation(operation, path, code);
  return retry_on_eintr(operation, path, call, tolerated);
}

std::optional<struct stat> stat_of(const Path& path) {
  struct stat status{};
  if (retry_on_eintr("inspect", path, [&] { return ::stat(path.c_str(), &status); }, {ENOENT, ENOTDIR}) < 0) return {};
  return status;
}

struct stat stat_of(int descriptor, const Path& path) {
  struct stat status{};
  retry_on_eintr("inspect", path, [&] { return ::fstat(descriptor, &status); });
  return status;
}

FileVersion version_in(const struct stat& status) {
  const auto nanos = [](const timespec& time) { return (time.tv_sec * 1'000'000'000) + time.tv_nsec; };
  return {.bytes = status.st_size, .modified_ns = nanos(status.st_mtim), .changed_ns = nanos(status.st_ctim)};
}

Path parent_folder(const Path& path) { return path.has_parent_path() ? path.parent_path() : Path("."); }

// A temporary file beside `target`. The destructor removes it unless it has been renamed.
class TemporaryFile {
 public:
  explicit TemporaryFile(const Path& target) : path_(temporary_path_in(parent_folder(target))), name_lock_(path_) {}
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { ::unlink(path_.c_str()); }

  const Path& fill(const std::function<void(File&)>& writer, unsigned mode) {
    File file = File::create(path_, mode);
    writer(file);
    file.sync();
    return path_;
  }

 private:
  Path path_;
  NameLock name_lock_;
};

// A NameLock locks one byte of the parent folder, at an offset that the name's hash picks.
struct flock name_lock_range(const Path& path, short lock_type) {
  const auto offset = std::stoll(sha256_hex(path.filename().string()).substr(0, 15), nullptr, 16);
  return {.l_type = lock_type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

}  // namespace

void set_fault_hook(FaultHook hook) { fault_hook() = std::move(hook); }

File File::open(const Path& path) {
  return {retry_on_eintr("open", path, [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }), path};
}

std::optional<File> File::open_if_present(const Path& path) {
  const int descriptor =
      retry_on_eintr("open", path, [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }, {ENOENT, ENOTDIR});
  if (descriptor < 0) return std::nullopt;
  return File(descriptor, path);
}

File File::standard_input() { return {::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "stdin"}; }

File File::open_locked(const Path& path) {
  File file = open(path);
  file.lock(LockMode::Exclusive);
  return file;
}

File File::open_for_append(const Path& path) {
  constexpr int kFlags = O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC;
  return {mutating_call("open", path, [&] { return ::open(path.c_str(), kFlags, 0666); }), path};
}

File File::open_for_output(const Path& path) {
  return {retry_on_eintr("write", path, [&] { return ::open(path.c_str(), O_WRONLY | O_CLOEXEC); }), path};
}

File File::create(const Path& path, unsigned mode) {
  constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
  return {mutating_call("create a file in", parent_folder(path), [&] { return ::open(path.c_str(), kFlags, mode); }),
          path};
}

File::File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::size_t File::read(char* buffer, std::size_t count) {
  std::size_t done = 0;
  while (done < count) {
    const ssize_t bytes_read =
        retry_on_eintr("read", path_, [&] { return ::read(descriptor_, buffer + done, count - done); });
    if (bytes_read == 0) break;
    done += static_cast<std::size_t>(bytes_read);
  }
  return done;
}

std::string File::read_at(std::int64_t offset, std::size_t count) const {
  std::string bytes(count, '\0');
  bytes.resize(retry_on_eintr("read", path_, [&] { return ::pread(descriptor_, bytes.data(), count, offset); }));
  return bytes;
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(
        mutating_call("write", path_, [&] { return ::write(descriptor_, bytes.data(), bytes.size()); }));
  }
}

void File::truncate(std::int64_t size) {
  mutating_call("truncate", path_, [&] { return ::ftruncate(descriptor_, size); });
}

void File::sync() {
  mutating_call("sync", path_, [&] { return ::fsync(descriptor_); });
}

void File::start_sync() const { ::sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE); }

void File::lock(LockMode mode) {
  retry_on_eintr("lock", path_, [&] { return ::flock(descriptor_, mode == LockMode::Shared ? LOCK_SH : LOCK_EX); });
}

void File::unlock() {
  retry_on_eintr("unlock", path_, [&] { return ::flock(descriptor_, LOCK_UN); });
}

bool File::try_lock(LockMode mode) {
  const int flags = (mode == LockMode::Shared ? LOCK_SH : LOCK_EX) | LOCK_NB;
  return retry_on_eintr("lock", path_, [&] { return ::flock(descriptor_, flags); }, {EWOULDBLOCK}) == 0;
}

std::int64_t File::size() const { return stat_of(descriptor_, path_).st_size; }

bool File::is_linked() const { return stat_of(descriptor_, path_).st_nlink > 0; }

bool File::is_at_path() const {
  const struct stat opened = stat_of(descriptor_, path_);
  struct stat named = {};
  return retry_on_eintr("stat", path_, [&] { return ::stat(path_.c_str(), &named); }, {ENOENT}) == 0 &&
         named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

NameLock::NameLock(const Path& path)
    : folder_(::open(parent_folder(path).c_str(), O_RDONLY | O_CLOEXEC), parent_folder(path)) {
  struct flock range = name_lock_range(path, F_RDLCK);
  if (is_held()) ::fcntl(folder_.descriptor_, F_OFD_SETLK, &range);
}

bool NameLock::is_locked(const Path& path) {
  const File folder = File::open(parent_folder(path));
  struct flock range = name_lock_range(path, F_WRLCK);
  retry_on_eintr("inspect", path, [&] { return ::fcntl(folder.descriptor_, F_OFD_GETLK, &range); });
  return range.l_type != F_UNLCK;
}

std::optional<FileVersion> file_version(const Path& path) {
  const auto status = stat_of(path);
  return status ? std::optional(version_in(*status)) : std::nullopt;
}

std::optional<FileVersion> file_version_in(const Path& folder, std::string_view relative) {
  const std::string path = (folder.native() + '/').append(relative);
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? version_in(status) : file_version(path);
}

OpenFolder::OpenFolder(Path path) : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_PATH | O_CLOEXEC)) {}

OpenFolder::~OpenFolder() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::optional<FileVersion> OpenFolder::version_of(const std::string& relative) const {
  struct stat status{};
  return ::fstatat(descriptor_, relative.c_str(), &status, 0) == 0 ? version_in(status)
                                                                   : file_version(path_ / relative);
}

std::optional<FileIdentity> file_identity(const Path& path) {
  const auto status = stat_of(path);
  if (!status) return std::nullopt;
  return FileIdentity{version_in(*status), status->st_dev, status->st_ino};
}

bool shows_later_changes(const Path& path, const FileIdentity& identity) {
  constexpr std::int64_t kZfsMagic = 0x2fc12fc1;
  // The kernel's clock ticks at least a hundred times a second, but some disks keep only whole seconds.
  const std::int64_t changed = identity.version.changed_ns / 1000;
  const std::int64_t tick = changed % kMicrosPerSecond == 0 ? 2 * kMicrosPerSecond : kMicrosPerSecond / 25;
  struct statfs system{};
  return now() - changed > tick && ::statfs(path.c_str(), &system) == 0 &&
         is_any_of(system.f_type, EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, std::int64_t{BTRFS_SUPER_MAGIC}, TMPFS_MAGIC,
                   OVERLAYFS_SUPER_MAGIC, kZfsMagic);
}

bool exists(const Path& path) { return stat_of(path).has_value(); }

bool is_folder(const Path& path) {
  const auto status = stat_of(path);
  return status && S_ISDIR(status->st_mode);
}

bool is_regular_file(const Path& path) {
  const auto status = stat_of(path);
  return status && S_ISREG(status->st_mode);
}

bool is_link(const Path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
}

bool is_writable(const Path& path) { return ::access(path.c_str(), W_OK) == 0; }

Path canonical_path(const Path& path) {
  std::error_code code;
  Path result = std::filesystem::absolute(path, code);
  if (!code) result = std::filesystem::weakly_canonical(result, code);
  if (code) fail_operation("resolve", path, code.value());
  return result.has_filename() ? result : result.parent_path();
}

bool is_within(const Path& inner, const Path& outer) { return std::ranges::mismatch(outer, inner).in1 == outer.end(); }

std::vector<std::string> list_names(const Path& folder) { return list_folder(folder).names; }

FolderListing list_folder(const Path& folder) {
  FolderListing listing;
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(::opendir(folder.c_str()), ::closedir);
  while (entries) {
    errno = 0;
    const dirent* entry = ::readdir(entries.get());  // NOLINT(concurrency-mt-unsafe): no other thread has this stream.
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (is_any_of(name, ".", "..")) continue;
    listing.names.emplace_back(name);
    if (entry->d_type == DT_LNK || (entry->d_type == DT_UNKNOWN && is_link(folder / name)))
      listing.links.emplace_back(name);
  }
  if (!is_any_of(errno, 0, ENOENT, ENOTDIR)) fail_operation("list", folder, errno);
  std::ranges::sort(listing.names);
  std::ranges::sort(listing.links);
  return listing;
}

std::string read_file(const Path& path, std::int64_t limit) { return File::open(path).read_all(limit); }

std::string File::read_all(std::int64_t limit) {
  std::string bytes;
  // A pipe reports no size, so the loop goes on until a read comes up short.
  auto chunk_size = static_cast<std::size_t>(std::clamp<std::int64_t>(size(), 4096, limit)) + 1;
  while (true) {
    const std::size_t before = bytes.size();
    bytes.resize(before + chunk_size);
    bytes.resize(before + read(&bytes[before], chunk_size));
    if (std::cmp_greater(bytes.size(), limit)) {
      fail_input("`{}` is larger than the limit of {} MiB", printable(path_.string()), limit >> 20);
    }
    if (bytes.size() < before + chunk_size) return bytes;
    chunk_size = bytes.size();
  }
}

std::string hash_file(const Path& path) {
  File file = File::open(path);
  Sha256 hash;
  std::string block(std::size_t{1} << 18U, '\0');
  while (const std::size_t bytes_read = file.read(block.data(), block.size())) hash.add({block.data(), bytes_read});
  return hash.hex();
}

void make_folders(const Path& folder) {
  if (is_folder(folder)) return;
  make_folders(parent_folder(folder));
  mutating_call("make the folder", folder, [&] { return ::mkdir(folder.c_str(), 0777); }, {EEXIST});
  if (base::is_regular_file(folder)) fail_operation("make the folder", folder, EEXIST);
  sync_folder(parent_folder(folder));
}

void replace_file(const Path& path, std::string_view bytes) {
  replace_file(path, [&](File& file) { file.write(bytes); });
}

void replace_file(const Path& path, const std::function<void(File&)>& fill) {
  // The new file keeps the old one's permissions, so that a private file stays private.
  const auto existing = stat_of(path);
  rename_file(TemporaryFile(path).fill(fill, existing ? existing->st_mode & 0777U : 0666U), path);
  try {
    sync_folder(parent_folder(path));
  } catch (const Error& error) {
    throw UnsyncedError(ErrorCode::Io, fmt::format("`{}` is in place, but may not outlast a power cut: {}",
                                                   printable(path.string()), error.what()));
  }
}

void write_uncommitted_file(const Path& path, const std::function<void(File&)>& fill) {
  rename_file(TemporaryFile(path).fill(fill, 0666U), path);
  sync_folder(parent_folder(path));
}

void save_output(const Path& path, const std::function<void(File&)>& fill) {
  if (base::exists(path) && !base::is_regular_file(path)) {
    File device = File::open_for_output(path);
    fill(device);
    return;
  }
  const Path target = canonical_path(path);
  if (contains(target.parent_path(), Path(kStateFolder))) {
    fail_request("`{}` lies in a `{}` folder, which only the engine writes to; choose another place",
                 printable(target.string()), kStateFolder);
  }
  replace_file(target, fill);
}

bool create_if_absent(const Path& path, std::string_view bytes, unsigned mode) {
  if (!link_if_absent(TemporaryFile(path).fill([&](File& file) { file.write(bytes); }, mode), path)) return false;
  sync_folder(parent_folder(path));
  return true;
}

bool is_temporary_name(std::string_view name) { return name.starts_with(kTemporaryPrefix); }

Path temporary_path_in(const Path& folder) { return folder / (std::string(kTemporaryPrefix) + hex(random_bytes(8))); }

void rename_file(const Path& from, const Path& to) {
  mutating_call("move a file to", to, [&] { return ::rename(from.c_str(), to.c_str()); });
}

void make_link(const Path& target, const Path& link) {
  mutating_call("make the link", link, [&] { return ::symlink(target.c_str(), link.c_str()); });
}

void exchange_paths(const Path& first, const Path& second) {
  mutating_call("swap in", second, [&] {
    return ::syscall(SYS_renameat2, AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE);
  });
}

bool link_if_absent(const Path& from, const Path& to) {
  return mutating_call("create", to, [&] { return ::link(from.c_str(), to.c_str()); }, {EEXIST}) == 0;
}

void remove_file(const Path& path) {
  mutating_call("remove", path, [&] { return ::unlink(path.c_str()); }, {ENOENT, ENOTDIR});
}

void remove_tree(const Path& path) {
  mutating_call("remove", path, [&] {
    std::error_code code;
    std::filesystem::remove_all(path, code);
    errno = code.value();
    return code ? -1 : 0;
  });
}

void remove_folder_if_empty(const Path& folder) {
  mutating_call("remove", folder, [&] { return ::rmdir(folder.c_str()); }, {ENOENT, ENOTEMPTY, EEXIST, ENOTDIR, EBUSY});
}

void sync_folder(const Path& folder) { File::open(folder).sync(); }

void sync_file_system(const Path& path_inside) {
  const File file = File::open(path_inside);
  mutating_call("sync", path_inside, [&] { return ::syncfs(file.descriptor_); });
}

}  // namespace stipule::base
