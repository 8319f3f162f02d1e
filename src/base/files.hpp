// The one seam to the operating system's files. Every failure is an Io error that names the path.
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

// Tests set this to see every step that changes the disk, before it happens. A result other than 0 fails the
// step with that errno.
using FaultHook = std::function<int(std::string_view step, const Path& path)>;
void set_fault_hook(FaultHook hook);

// Differs whenever a file's bytes may differ: the change time cannot be set back.
struct Stamp {
  std::int64_t bytes = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;

  bool operator==(const Stamp&) const = default;
};

enum class Lock : std::uint8_t { Shared, Exclusive };

// An open file or folder. Its lock lasts until it is closed, or its process dies.
class File {
 public:
  static File open(const Path& path);
  static std::optional<File> open_if_present(const Path& path);
  // Opens it, and waits for an exclusive lock.
  static File locked(const Path& path);
  // Makes the file if it is absent.
  static File open_for_append(const Path& path);
  // For a device or a pipe.
  static File open_for_output(const Path& path);
  static File create(const Path& path, unsigned mode = 0666);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // Gives fewer bytes than asked for only at the end of the file.
  std::size_t read(char* buffer, std::size_t count);
  // Refuses more than `limit` bytes.
  std::string read_all(std::int64_t limit);
  [[nodiscard]] std::string read_at(std::int64_t offset, std::size_t count) const;
  void write(std::string_view bytes);
  void truncate(std::int64_t size);
  void sync();
  // Starts writing out what is buffered, so that a later sync has less to wait for.
  void start_sync() const;
  void lock(Lock kind);
  [[nodiscard]] bool try_lock(Lock kind);
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] bool is_linked() const;

 private:
  friend class Claim;
  friend void sync_file_system(const Path& inside);
  File(int descriptor, Path path) : descriptor_(descriptor), path_(std::move(path)) {}
  int descriptor_ = -1;
  Path path_;
};

// Says that a name in a folder is in use, whether or not it exists yet, until this goes or its process dies. So a
// crash's leftovers can be told from work in progress. Nothing is claimed in a folder that cannot be opened.
class Claim {
 public:
  explicit Claim(const Path& path);
  [[nodiscard]] bool is_held() const { return folder_.descriptor_ >= 0; }
  static bool exists_on(const Path& path);

 private:
  File folder_;
};

std::optional<Stamp> stamp(const Path& path);
bool exists(const Path& path);
bool is_folder(const Path& path);
bool is_regular_file(const Path& path);
bool is_link(const Path& path);
void make_link(const Path& target, const Path& link);
bool is_writable(const Path& path);
// Absolute, with links followed as far as the path exists, and no separator at the end.
Path resolved(const Path& path);
// Sorted; empty when the folder is absent.
std::vector<std::string> list_names(const Path& folder);

// Refuses a file of more than `limit` bytes.
std::string read_file(const Path& path, std::int64_t limit);
std::string hash_file(const Path& path);

// What `replace_file` throws if the new content is in place, but could not be made durable.
struct Unsynced : Error {
  using Error::Error;
};

// These are durable when they return, and a crash leaves no part of the new content under the name.
void make_folders(const Path& folder);
void replace_file(const Path& path, std::string_view bytes);
void replace_file(const Path& path, const std::function<void(File&)>& fill);
// For a file that a change only prepares. It never throws `Unsynced`, which would mean that the change was made.
void prepare_file(const Path& path, const std::function<void(File&)>& fill);
// For a file that the user has named: the same, unless it is a device or a pipe. A link is followed.
void save_output(const Path& path, const std::function<void(File&)>& fill);
// False, with nothing changed, when the name is taken.
bool create_if_absent(const Path& path, std::string_view bytes, unsigned mode = 0666);
// Names of the unfinished files that those calls may leave in a crash.
bool is_temporary_name(std::string_view name);
Path temporary_path_in(const Path& folder);

// These are durable only after sync_folder.
void rename_file(const Path& from, const Path& to);
void exchange_paths(const Path& first, const Path& second);
bool link_if_absent(const Path& from, const Path& to);
void remove_file(const Path& path);
void remove_tree(const Path& path);
void remove_folder_if_empty(const Path& folder);
void sync_folder(const Path& folder);
void sync_file_system(const Path& inside);

}  // namespace stipule::base
