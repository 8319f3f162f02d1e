// What a folder and a prefix on S3 have in common: a series of commits, and the history that they make.
//
// The files that commit N + 1 replaces are moved to `_peql/history/<N>/`, under names with no ending, so that no other
// reader of the folder finds them. `_peql/history/<N>.done` says that all have been. They go when commit N does.
#pragma once

#include "storage/external_files.hpp"
#include "storage/object_store.hpp"

namespace stipule::storage {

// `_peql/history.json`.
struct Retention {
  std::chrono::seconds period = std::chrono::days(7);
  std::int64_t vacuumed_before = 0;  // Commits below this number are no part of the history, though some may remain.
};

// What a binding's state folder holds at one moment.
struct CommitLog {
  std::map<std::int64_t, std::int64_t> commits;  // When each was made, by number.
  std::set<std::int64_t> archived;               // Those whose replaced files have been moved.
  Retention retention;
  std::int64_t now = 0;

  // These need a commit.
  [[nodiscard]] std::int64_t newest() const { return commits.rbegin()->first; }
  [[nodiscard]] std::int64_t first_in_history() const;
  // The first that is the newest, or was replaced within this time.
  [[nodiscard]] std::int64_t first_within(std::chrono::seconds period) const;
  // Those that have been replaced, but not archived.
  [[nodiscard]] std::vector<std::int64_t> unarchived() const;
};

// These are relative to `_peql/history/`.
std::string archive_marker(std::int64_t number);
std::string archived_path(std::int64_t number, const DataFile& file);
// The number that such a path starts with.
std::int64_t number_of_archived(std::string_view path);
bool is_archive_marker(std::string_view path);
// Where a file of this commit lies among these paths; empty if it has not been moved.
std::string find_archived(const std::set<std::string>& paths, std::int64_t number, const DataFile& file);

class NativeTable : public Binding {
 public:
  [[nodiscard]] std::string read_only_kind() const override;
  [[nodiscard]] bool has_commit(const std::string& id) const override;
  [[nodiscard]] std::vector<TableSnapshot> history() const override;
  void keep_history(std::chrono::seconds period) const override;
  [[nodiscard]] std::optional<std::int64_t> previous_state() const override;
  [[nodiscard]] Edit restoring(const Snapshot& current, const std::shared_ptr<const Snapshot>& earlier,
                               const std::string& id) const override;

  [[nodiscard]] virtual bool is_single_file() const = 0;
  [[nodiscard]] const std::shared_ptr<const Objects>& objects() const { return objects_; }
  // Null if it has gone.
  [[nodiscard]] virtual std::shared_ptr<const Commit> read_commit(std::int64_t number) const = 0;

 protected:
  // With `as_of`, it stays at that state.
  NativeTable(base::Path location, std::optional<std::int64_t> as_of) : Binding(std::move(location)), as_of_(as_of) {}

  [[nodiscard]] virtual CommitLog commit_log() const = 0;
  [[nodiscard]] Retention read_retention() const;
  // For a vacuum that had to leave commits below this number.
  void end_history_before(std::int64_t number) const;
  // The files that the next commit took out of this one, and that it is the engine's to move.
  [[nodiscard]] std::vector<DataFile> replaced_files(std::int64_t number) const;
  [[nodiscard]] std::vector<DataFile> unarchived_files(const CommitLog& log) const;
  // Of all the files that lie in the folder, those that are not the table's.
  [[nodiscard]] std::vector<std::string> strays_among(std::vector<std::string> paths) const;
  // Throws unless the state is in the history.
  void require_kept(const CommitLog& log, std::int64_t number) const;

  std::optional<std::int64_t> as_of_;

 private:
  // The commits of the history, up to `current`. The changes that another tool has made since are one more.
  [[nodiscard]] std::vector<Commit> states(const Snapshot& current) const;
  void save(const Retention& retention) const;

  std::shared_ptr<const Objects> objects_ = std::make_shared<Objects>();
};

// Whether the Staging of this id made any of them, which shows its commit when the commit itself has gone.
bool has_files_of(const std::vector<DataFile>& files, const std::string& id);

}  // namespace stipule::storage
