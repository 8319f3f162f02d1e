#include "base/files.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fail.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"

namespace stipule::base {
namespace {

constexpr std::string_view kTemporaryPrefix = ".stipule-tmp-";

FaultHook& fault_hook() {
  static FaultHook hook;
  return hook;
}

[[noreturn]] void fail_step(std::string_view step, const Path& path, int code) {
  fail(ErrorKind::Io, "cannot {} `{}`: {}", step, printable(path.string()), std::generic_category().message(code));
}

// Makes a system call, again if a signal interrupts it. Errors other than `tolerated` are thrown.
template <class Call>
auto attempt(std::string_view step, const Path& path, const Call& call, std::initializer_list<int> tolerated = {}) {
  while (true) {
    const auto result = call();
    if (result >= 0 || contains(tolerated, errno)) return result;
    if (errno != EINTR) fail_step(step, path, errno);
  }
}

template <class Call>
auto change(std::string_view step, const Path& path, const Call& call, std::initializer_list<int> tolerated = {}) {
  if (const int code = fault_hook() ? fault_hook()(step, path) : 0; code != 0) fail_step(step, path, code);
  return attempt(step, path, call, tolerated);
}

std::optional<struct stat> facts_of(const Path& path) {
  struct stat facts{};
  if (attempt("inspect", path, [&] { return ::stat(path.c_str(), &facts); }, {ENOENT, ENOTDIR}) < 0) return {};
  return facts;
}

struct stat facts_of(int descriptor, const Path& path) {
  struct stat facts{};
  attempt("inspect", path, [&] { return ::fstat(descriptor, &facts); });
  return facts;
}

Path folder_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : Path("."); }

// A finished, synced file beside `target`, removed when this goes unless it was renamed.
class Draft {
 public:
  explicit Draft(const Path& target) : path_(temporary_path_in(folder_of(target))), claim_(path_) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { ::unlink(path_.c_str()); }

  const Path& fill(const std::function<void(File&)>& writer, unsigned mode) {
    File file = File::create(path_, mode);
    writer(file);
    file.sync();
    return path_;
  }

 private:
  Path path_;
  Claim claim_;
};

// A claim is a lock on one byte of the folder, which the name's hash picks.
struct flock range_of(const Path& path, short kind) {
  const auto offset = std::stoll(sha256_hex(path.filename().string()).substr(0, 15), nullptr, 16);
  return {.l_type = kind, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1};
}

}  // namespace

void set_fault_hook(FaultHook hook) { fault_hook() = std::move(hook); }

File File::open(const Path& path) {
  return {attempt("open", path, [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }), path};
}

std::optional<File> File::open_if_present(const Path& path) {
  const int descriptor =
      attempt("open", path, [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }, {ENOENT, ENOTDIR});
  if (descriptor < 0) return std::nullopt;
  return File(descriptor, path);
}

File File::locked(const Path& path) {
  File file = open(path);
  file.lock(Lock::Exclusive);
  return file;
}

File File::open_for_append(const Path& path) {
  constexpr int kFlags = O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC;
  return {change("open", path, [&] { return ::open(path.c_str(), kFlags, 0666); }), path};
}

File File::open_for_output(const Path& path) {
  return {attempt("write", path, [&] { return ::open(path.c_str(), O_WRONLY | O_CLOEXEC); }), path};
}

File File::create(const Path& path, unsigned mode) {
  constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
  return {change("create a file in", folder_of(path), [&] { return ::open(path.c_str(), kFlags, mode); }), path};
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
    const ssize_t got = attempt("read", path_, [&] { return ::read(descriptor_, buffer + done, count - done); });
    if (got == 0) break;
    done += static_cast<std::size_t>(got);
  }
  return done;
}

std::string File::read_at(std::int64_t offset, std::size_t count) const {
  std::string bytes(count, '\0');
  bytes.resize(attempt("read", path_, [&] { return ::pread(descriptor_, bytes.data(), count, offset); }));
  return bytes;
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(change("write", path_, [&] { return ::write(descriptor_, bytes.data(), bytes.size()); }));
  }
}

void File::truncate(std::int64_t size) {
  change("truncate", path_, [&] { return ::ftruncate(descriptor_, size); });
}

void File::sync() {
  change("sync", path_, [&] { return ::fsync(descriptor_); });
}

void File::start_sync() const { ::sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE); }

void File::lock(Lock kind) {
  attempt("lock", path_, [&] { return ::flock(descriptor_, kind == Lock::Shared ? LOCK_SH : LOCK_EX); });
}

bool File::try_lock(Lock kind) {
  const int how = (kind == Lock::Shared ? LOCK_SH : LOCK_EX) | LOCK_NB;
  return attempt("lock", path_, [&] { return ::flock(descriptor_, how); }, {EWOULDBLOCK}) == 0;
}

std::int64_t File::size() const { return facts_of(descriptor_, path_).st_size; }

bool File::is_linked() const { return facts_of(descriptor_, path_).st_nlink > 0; }

Claim::Claim(const Path& path) : folder_(::open(folder_of(path).c_str(), O_RDONLY | O_CLOEXEC), folder_of(path)) {
  struct flock range = range_of(path, F_RDLCK);
  if (is_held()) ::fcntl(folder_.descriptor_, F_OFD_SETLK, &range);
}

bool Claim::exists_on(const Path& path) {
  const File folder = File::open(folder_of(path));
  struct flock range = range_of(path, F_WRLCK);
  attempt("inspect", path, [&] { return ::fcntl(folder.descriptor_, F_OFD_GETLK, &range); });
  return range.l_type != F_UNLCK;
}

std::optional<Stamp> stamp(const Path& path) {
  const auto facts = facts_of(path);
  if (!facts) return std::nullopt;
  const auto nanos = [](const timespec& time) { return (time.tv_sec * 1'000'000'000) + time.tv_nsec; };
  return Stamp{.bytes = facts->st_size, .modified_ns = nanos(facts->st_mtim), .changed_ns = nanos(facts->st_ctim)};
}

bool exists(const Path& path) { return facts_of(path).has_value(); }

bool is_folder(const Path& path) {
  const auto facts = facts_of(path);
  return facts && S_ISDIR(facts->st_mode);
}

bool is_regular_file(const Path& path) {
  const auto facts = facts_of(path);
  return facts && S_ISREG(facts->st_mode);
}

bool is_link(const Path& path) {
  struct stat facts{};
  return ::lstat(path.c_str(), &facts) == 0 && S_ISLNK(facts.st_mode);
}

bool is_writable(const Path& path) { return ::access(path.c_str(), W_OK) == 0; }

Path resolved(const Path& path) {
  std::error_code code;
  Path result = std::filesystem::absolute(path, code);
  if (!code) result = std::filesystem::weakly_canonical(result, code);
  if (code) fail_step("resolve", path, code.value());
  return result.has_filename() ? result : result.parent_path();
}

std::vector<std::string> list_names(const Path& folder) {
  std::vector<std::string> names;
  std::error_code code;
  for (std::filesystem::directory_iterator entry(folder, code), end; !code && entry != end; entry.increment(code)) {
    names.push_back(entry->path().filename().string());
  }
  if (code && !is_any_of(code.value(), ENOENT, ENOTDIR)) fail_step("list", folder, code.value());
  std::ranges::sort(names);
  return names;
}

std::string read_file(const Path& path, std::int64_t limit) { return File::open(path).read_all(limit); }

std::string File::read_all(std::int64_t limit) {
  std::string bytes;
  // A pipe reports no size, so reading goes on until it comes up short.
  auto wanted = static_cast<std::size_t>(std::clamp<std::int64_t>(size(), 4096, limit)) + 1;
  while (true) {
    const std::size_t before = bytes.size();
    bytes.resize(before + wanted);
    bytes.resize(before + read(&bytes[before], wanted));
    if (std::cmp_greater(bytes.size(), limit)) {
      fail_invalid("`{}` is larger than the limit of {} MiB", printable(path_.string()), limit >> 20);
    }
    if (bytes.size() < before + wanted) return bytes;
    wanted = bytes.size();
  }
}

std::string hash_file(const Path& path) {
  File file = File::open(path);
  Sha256 hash;
  std::string block(std::size_t{1} << 18U, '\0');
  while (const std::size_t got = file.read(block.data(), block.size())) hash.add({block.data(), got});
  return hash.hex();
}

void make_folders(const Path& folder) {
  if (is_folder(folder)) return;
  make_folders(folder_of(folder));
  change("make the folder", folder, [&] { return ::mkdir(folder.c_str(), 0777); }, {EEXIST});
  if (base::is_regular_file(folder)) fail_step("make the folder", folder, EEXIST);
  sync_folder(folder_of(folder));
}

void replace_file(const Path& path, std::string_view bytes) {
  replace_file(path, [&](File& file) { file.write(bytes); });
}

void replace_file(const Path& path, const std::function<void(File&)>& fill) {
  // A file that was kept private stays so.
  const auto old = facts_of(path);
  rename_file(Draft(path).fill(fill, old ? old->st_mode & 0777U : 0666U), path);
  try {
    sync_folder(folder_of(path));
  } catch (const Error& error) {
    throw Unsynced(ErrorKind::Io, fmt::format("`{}` is in place, but may not outlast a power cut: {}",
                                              printable(path.string()), error.what()));
  }
}

void prepare_file(const Path& path, const std::function<void(File&)>& fill) {
  rename_file(Draft(path).fill(fill, 0666U), path);
  sync_folder(folder_of(path));
}

void save_output(const Path& path, const std::function<void(File&)>& fill) {
  if (base::exists(path) && !base::is_regular_file(path)) {
    File device = File::open_for_output(path);
    fill(device);
    return;
  }
  const Path target = resolved(path);
  if (contains(target.parent_path(), Path(kStateFolder))) {
    fail_invalid("`{}` lies in a `{}` folder, which only the engine writes to; choose another place",
                 printable(target.string()), kStateFolder);
  }
  replace_file(target, fill);
}

bool create_if_absent(const Path& path, std::string_view bytes, unsigned mode) {
  if (!link_if_absent(Draft(path).fill([&](File& file) { file.write(bytes); }, mode), path)) return false;
  sync_folder(folder_of(path));
  return true;
}

bool is_temporary_name(std::string_view name) { return name.starts_with(kTemporaryPrefix); }

Path temporary_path_in(const Path& folder) { return folder / (std::string(kTemporaryPrefix) + hex(random_bytes(8))); }

void rename_file(const Path& from, const Path& to) {
  change("move a file to", to, [&] { return ::rename(from.c_str(), to.c_str()); });
}

void make_link(const Path& target, const Path& link) {
  change("make the link", link, [&] { return ::symlink(target.c_str(), link.c_str()); });
}

void exchange_paths(const Path& first, const Path& second) {
  change("swap in", second,
         [&] { return ::syscall(SYS_renameat2, AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE); });
}

bool link_if_absent(const Path& from, const Path& to) {
  return change("create", to, [&] { return ::link(from.c_str(), to.c_str()); }, {EEXIST}) == 0;
}

void remove_file(const Path& path) {
  change("remove", path, [&] { return ::unlink(path.c_str()); }, {ENOENT, ENOTDIR});
}

void remove_tree(const Path& path) {
  change("remove", path, [&] {
    std::error_code code;
    std::filesystem::remove_all(path, code);
    errno = code.value();
    return code ? -1 : 0;
  });
}

void remove_folder_if_empty(const Path& folder) {
  change("remove", folder, [&] { return ::rmdir(folder.c_str()); }, {ENOENT, ENOTEMPTY, EEXIST, ENOTDIR, EBUSY});
}

void sync_folder(const Path& folder) { File::open(folder).sync(); }

void sync_file_system(const Path& inside) {
  const File file = File::open(inside);
  change("sync", inside, [&] { return ::syncfs(file.descriptor_); });
}

}  // namespace stipule::base
