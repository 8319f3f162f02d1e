// The one seam to the file system, where tests inject faults. Every failure is an Io error that names the path.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <stipule/error.hpp>

namespace stipule::base {

using Path = std::filesystem::path;

// Both a workspace and a binding keep their state in a folder of this name.
constexpr std::string_view kStateFolder = "_peql";

// Tests set this hook to see each operation that changes the disk, before it happens. A result other than 0 fails the
// operation with that errno.
using FaultHook = std::function<int(std::string_view operation, const Path& path)>;
void set_fault_hook(FaultHook hook);

// Identifies one version of a file. It differs whenever the bytes may differ, since the change time cannot be set back.
struct FileVersion {
  std::int64_t bytes = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;

  bool operator==(const FileVersion&) const = default;
};

// Tells one state of a file or a folder from any other, where `shows_later_changes` holds.
struct FileIdentity {
  FileVersion version;
  std::uint64_t device = 0;
  std::uint64_t inode = 0;

  bool operator==(const FileIdentity&) const = default;
};

// Both are sorted.
struct FolderListing {
  std::vector<std::string> names;
  std::vector<std::string> links;  // Those of the names that are symbolic links.
};

enum class LockMode : std::uint8_t { Shared, Exclusive };

// An open file or folder. Its flock lasts until it is closed, or its process dies.
class File {
 public:
  static File open(const Path& path);
  static std::optional<File> open_if_present(const Path& path);
  static File standard_input();
  // Opens the file, and waits for an exclusive lock on it.
  static File open_locked(const Path& path);
  // Creates the file if it is absent.
  static File open_for_append(const Path& path);
  // Opens a device or a pipe for writing.
  static File open_for_output(const Path& path);
  static File create(const Path& path, unsigned mode = 0666);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // Returns fewer bytes than `count` only at the end of the file.
  std::size_t read(char* buffer, std::size_t count);
  // Throws if the file has more than `limit` bytes.
  std::string read_all(std::int64_t limit);
  [[nodiscard]] std::string read_at(std::int64_t offset, std::size_t count) const;
  void write(std::string_view bytes);
  void truncate(std::int64_t size);
  void sync();
  // Starts writeback, so that a later sync has less to wait for.
  void start_sync() const;
  void lock(LockMode mode);
  void unlock();
  [[nodiscard]] bool try_lock(LockMode mode);
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] bool is_linked() const;
  // Whether its path still names it, and not another file or none.
  [[nodiscard]] bool is_at_path() const;

 private:
  friend class NameLock;
  friend void sync_file_system(const Path& path_inside);
  File(int descriptor, Path path) : descriptor_(descriptor), path_(std::move(path)) {}
  int descriptor_ = -1;
  Path path_;
};

// An advisory lock on a name in a folder, whether or not the name exists yet. It lasts until it is destroyed or its
// process dies, which lets garbage collection tell a crash's files from work in progress. No lock is taken if the
// folder cannot be opened.
class NameLock {
 public:
  explicit NameLock(const Path& path);
  [[nodiscard]] bool is_held() const { return folder_.descriptor_ >= 0; }
  static bool is_locked(const Path& path);

 private:
  File folder_;
};

std::optional<FileVersion> file_version(const Path& path);
// This is quicker than making a Path.
std::optional<FileVersion> file_version_in(const Path& folder, std::string_view relative);
std::optional<FileIdentity> file_identity(const Path& path);
// Whether any change from now on will give the path another identity. That takes a local file system that keeps its own
// times, and a last change in an earlier tick of its clock.
bool shows_later_changes(const Path& path, const FileIdentity& identity);
bool exists(const Path& path);
bool is_folder(const Path& path);
bool is_regular_file(const Path& path);
bool is_link(const Path& path);
void make_link(const Path& target, const Path& link);
bool is_writable(const Path& path);
// Makes a path absolute, follows links as far as the path exists, and drops any trailing separator.
Path canonical_path(const Path& path);
// Whether `inner` is `outer` or lies under it. It compares only their components, and follows no link.
bool is_within(const Path& inner, const Path& outer);
// Returns the sorted names in a folder, or none if the folder is absent.
std::vector<std::string> list_names(const Path& folder);
FolderListing list_folder(const Path& folder);

// Throws if the file has more than `limit` bytes.
std::string read_file(const Path& path, std::int64_t limit);
std::string hash_file(const Path& path);

// Thrown by `replace_file` when the new content is visible, but could not be made durable.
struct UnsyncedError : Error {
  using Error::Error;
};

// The calls below are atomic and durable: they sync before they return, and a crash leaves no partial file under the
// name.
void make_folders(const Path& folder);
void replace_file(const Path& path, std::string_view bytes);
void replace_file(const Path& path, const std::function<void(File&)>& fill);
// Writes a file that a later commit will refer to. It never throws `UnsyncedError`, which callers take to mean that
// their change is visible.
void write_uncommitted_file(const Path& path, const std::function<void(File&)>& fill);
// Writes a file that the user has named, following any link. A device or a pipe is written directly.
void save_output(const Path& path, const std::function<void(File&)>& fill);
// Returns false, and changes nothing, if the name is taken.
bool create_if_absent(const Path& path, std::string_view bytes, unsigned mode = 0666);
// Recognises the temporary files that a crash in the calls above can leave.
bool is_temporary_name(std::string_view name);
Path temporary_path_in(const Path& folder);

// The calls below are durable only after `sync_folder`.
void rename_file(const Path& from, const Path& to);
void exchange_paths(const Path& first, const Path& second);
bool link_if_absent(const Path& from, const Path& to);
void remove_file(const Path& path);
void remove_tree(const Path& path);
void remove_folder_if_empty(const Path& folder);
void sync_folder(const Path& folder);
void sync_file_system(const Path& path_inside);

}  // namespace stipule::base
