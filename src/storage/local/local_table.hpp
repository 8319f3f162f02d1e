// A table in a local folder of Parquet files, or in a single file.
//
// A reader pins its commit with a shared lock, and no file of a pinned commit is moved. Commits are removed oldest
// first and never past a pinned one. So while a writer pins commit N, nobody can remove N + 1, and creating N + 1 if
// absent cannot succeed twice.
#pragma once

#include "storage/native_table.hpp"

namespace stipule::storage {

class LocalTable final : public NativeTable {
 public:
  // `path` must be canonical.
  explicit LocalTable(base::Path location, std::optional<std::int64_t> as_of = {});

  [[nodiscard]] bool is_single_file() const override { return single_file_; }
  [[nodiscard]] const base::Path& path() const { return path_; }
  [[nodiscard]] base::Path path_of(const std::string& relative) const;
  [[nodiscard]] const base::Path& state_folder() const { return state_folder_; }
  [[nodiscard]] base::Path staging_folder() const { return state_folder() / "staging"; }
  [[nodiscard]] base::Path commit_path(std::int64_t number) const;
  // Returns the text to store, and caches the commit so that reading it back needs no parsing.
  [[nodiscard]] std::shared_ptr<const std::string> encode_and_cache(const std::shared_ptr<const Commit>& commit) const;
  [[nodiscard]] std::shared_ptr<const Commit> read_commit(std::int64_t number) const override;

  [[nodiscard]] std::string display_path(const std::string& relative) const override { return path_of(relative); }
  [[nodiscard]] std::optional<base::Path> manifest_home() const override;
  [[nodiscard]] base::File lock_manifests(const base::Path& workspace_state) const override;
  [[nodiscard]] bool may_have_writers() const override { return base::is_writable(commit_path(0).parent_path()); }
  [[nodiscard]] std::shared_ptr<const Snapshot> open_snapshot() const override;
  // Returns a snapshot for the writer that has just made this commit. It pins no file.
  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot_of(std::shared_ptr<const Commit> commit) const;
  [[nodiscard]] bool is_newest(const Snapshot& snapshot) const override;
  [[nodiscard]] std::unique_ptr<Staging> stage(const base::Path& scratch) const override;
  [[nodiscard]] std::vector<std::string> stray_files(StrayFileKind kind) const override;
  [[nodiscard]] GcResult vacuum(const VacuumOptions& options) const override;

  // Creates the state folder if need be, and locks it exclusively, which keeps garbage collection out.
  [[nodiscard]] base::File lock_state() const;
  // Archives replaced files, and removes what has left the history. A failure is left for the next collection.
  void collect_garbage() const noexcept;

 private:
  class GarbageCollector;

  [[nodiscard]] base::Path history_folder() const { return state_folder() / "history"; }
  [[nodiscard]] std::vector<std::int64_t> commit_numbers() const;
  [[nodiscard]] CommitLog commit_log() const override;
  [[nodiscard]] bool has_garbage() const;
  // Takes a shared lock on the state folder, which keeps files from being installed or moved.
  [[nodiscard]] base::File lock_state_shared() const;
  [[nodiscard]] std::shared_ptr<const Snapshot> newest_snapshot() const;
  [[nodiscard]] std::shared_ptr<const Snapshot> earlier_snapshot(std::int64_t number) const;
  // Applies the folder's external changes to the commit. It returns null if a newer commit exists.
  [[nodiscard]] std::shared_ptr<const Commit> with_listed_changes(const Commit& commit) const;
  // Returns the sorted Parquet files under the folder. It throws if a table format manages the folder.
  [[nodiscard]] std::vector<ListedFile> list_files() const;
  // Returns paths relative to the history folder.
  [[nodiscard]] std::set<std::string> archived_files() const;

  base::Path path_;
  base::Path state_folder_;
  base::Path commits_folder_;
  bool single_file_;
};

// Returns the file's token for DataFile::version, or an empty string if the file is absent.
std::string version_token_of(const base::Path& path);

// Whether this engine has written a table in the folder, or is writing one.
bool holds_table(const base::Path& folder);

// The staging folder of a dead writer, and the files that the writer may have installed in the table.
struct AbandonedStaging {
  base::Path folder;
  std::vector<std::string> installed_files;
};
std::vector<AbandonedStaging> find_abandoned_staging(const LocalTable& table);

}  // namespace stipule::storage
