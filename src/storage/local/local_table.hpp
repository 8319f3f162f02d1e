// A folder of Parquet files, or a single one, and its series of commits.
//
// A reader holds a shared lock on the commit that it reads, and no file of a held commit is moved. Commits are removed
// oldest first and never past a held one, so while a writer holds commit N, nobody can remove N + 1: making it "if
// absent" cannot succeed twice.
#pragma once

#include "storage/native_table.hpp"

namespace stipule::storage {

class Folder final : public NativeTable {
 public:
  // `place` is absolute and resolved.
  explicit Folder(base::Path place, std::optional<std::int64_t> as_of = {});

  [[nodiscard]] bool is_single_file() const override { return single_file_; }
  [[nodiscard]] base::Path path_of(const std::string& relative) const;
  [[nodiscard]] base::Path state_folder() const;
  [[nodiscard]] base::Path staging_folder() const { return state_folder() / "staging"; }
  [[nodiscard]] base::Path commit_path(std::int64_t number) const;
  // The text to store, which reading it back will not have to parse.
  [[nodiscard]] std::string prepare_commit(const Commit& commit) const;
  [[nodiscard]] std::shared_ptr<const Commit> read_commit(std::int64_t number) const override;

  [[nodiscard]] std::optional<base::Path> local_folder() const override { return location(); }
  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() const override;
  // For the writer that has just made the commit. It keeps no file in place.
  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot_of(Commit commit) const;
  [[nodiscard]] bool is_newest(const Snapshot& snapshot) const override;
  [[nodiscard]] std::unique_ptr<Staging> stage(const base::Path& scratch) const override;
  [[nodiscard]] std::vector<std::string> stray_files(Strays kind) const override;
  [[nodiscard]] Sweep sweep(const VacuumOptions& options) const override;

  // Makes the state folder if need be, and keeps others from tidying it while the result lives.
  [[nodiscard]] base::File lock_state() const;
  // Archives replaced files, and removes what has left the history. A failure is left for the next time.
  void collect_garbage() const noexcept;

 private:
  class Collection;

  [[nodiscard]] base::Path history_folder() const { return state_folder() / "history"; }
  [[nodiscard]] std::vector<std::int64_t> commit_numbers() const;
  [[nodiscard]] CommitLog commit_log() const override;
  [[nodiscard]] bool has_garbage() const;
  // Keeps files from being placed or moved while the result lives.
  [[nodiscard]] base::File share_state() const;
  [[nodiscard]] std::shared_ptr<const Snapshot> newest_snapshot() const;
  [[nodiscard]] std::shared_ptr<const Snapshot> earlier_snapshot(std::int64_t number) const;
  // Null if another commit has followed.
  [[nodiscard]] std::shared_ptr<const Commit> as_listed(const Commit& commit) const;
  // The Parquet files beneath the folder, sorted. It refuses one that a table format manages.
  [[nodiscard]] std::vector<ListedFile> list_files() const;
  // Relative to the history's folder.
  [[nodiscard]] std::set<std::string> archived_files() const;

  bool single_file_;
  base::Memo<Commit> commits_;
};

// Empty for a file that is absent.
std::string version_of_file(const base::Path& path);

// Whether this engine has written a table in the folder, or is writing one.
bool holds_table(const base::Path& folder);

// The staging folder of a writer that is gone, and the files that it may have put in the binding.
struct Leftover {
  base::Path folder;
  std::vector<std::string> placed;
};
std::vector<Leftover> find_leftovers(const Folder& binding);

}  // namespace stipule::storage
