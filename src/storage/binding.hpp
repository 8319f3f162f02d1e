// A folder of Parquet files, or a single one, and its series of commits.
//
// A reader holds a shared lock on the commit that it reads. Commits are removed oldest first and never past a held one,
// so while a writer holds commit N, nobody can remove N + 1: making it "if absent" cannot succeed twice.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/commit.hpp"

namespace stipule::storage {

class Snapshot;

// What a collection of garbage removed, and what it had to leave.
struct Sweep {
  std::int64_t files_removed = 0;
  std::int64_t bytes_removed = 0;
  std::int64_t files_in_use = 0;  // Replaced, but held by a reader.
  std::int64_t old_commits = 0;   // Held by a reader, or newer than one that is.
  std::int64_t writers = 0;       // At work now, with files of their own.

  // A file, or a folder with all that it holds.
  void remove(const base::Path& path);
};

enum class Strays : std::uint8_t { Parquet, AnyKind };

class Binding {
 public:
  // `location` is absolute and resolved.
  explicit Binding(base::Path location);

  [[nodiscard]] const base::Path& location() const { return location_; }
  [[nodiscard]] bool is_single_file() const { return single_file_; }
  [[nodiscard]] base::Path path_of(const std::string& relative) const;
  [[nodiscard]] base::Path state_folder() const;
  [[nodiscard]] base::Path commit_path(std::int64_t number) const;
  // The text to store, which reading it back will not have to parse.
  [[nodiscard]] std::string prepare_commit(const Commit& commit) const;

  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() const;
  [[nodiscard]] bool is_newest(const Snapshot& snapshot) const;
  // The files beneath the folder that no commit lists. A write in the middle of its commit shows here too.
  [[nodiscard]] std::vector<std::string> stray_files(Strays kind = Strays::Parquet) const;

  // Makes the state folder if need be, and keeps others from tidying it while the result lives.
  [[nodiscard]] base::File lock_state() const;
  // Removes replaced files and a crash's leftovers, as far as no reader needs them. A failure is left for the next
  // time.
  void collect_garbage() const noexcept;
  // The same, but a failure is thrown.
  [[nodiscard]] Sweep sweep() const;

 private:
  [[nodiscard]] std::vector<std::int64_t> commit_numbers() const;
  [[nodiscard]] std::shared_ptr<const Commit> read_commit(std::int64_t number) const;
  // Every such file beneath the folder, sorted.
  [[nodiscard]] std::vector<std::string> list_files(Strays kind = Strays::Parquet) const;
  [[nodiscard]] Sweep collect() const;

  base::Path location_;
  bool single_file_;
  base::Memo<Commit> commits_;
};

// The data as it stood at one moment. Its files stay in place while this lives.
class Snapshot {
 public:
  Snapshot(Binding binding, std::shared_ptr<const Commit> commit, std::vector<DataFile> listed,
           std::optional<base::File> hold);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot();

  // Null for Parquet that was written elsewhere, and is found by listing.
  [[nodiscard]] const std::shared_ptr<const Commit>& commit() const { return commit_; }
  [[nodiscard]] const std::vector<DataFile>& files() const { return commit_ ? commit_->files : listed_; }
  // True for a table that was written with no rows, too.
  [[nodiscard]] bool has_data() const { return !files().empty() || (commit_ && commit_->written_at); }

 private:
  Binding binding_;
  std::shared_ptr<const Commit> commit_;
  std::vector<DataFile> listed_;
  std::optional<base::File> hold_;
};

}  // namespace stipule::storage
