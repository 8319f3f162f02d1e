// stipule's own table format, which local and S3 tables share: a numbered log of commits, and the history that it
// keeps.
//
// The files that commit N + 1 replaces are archived in `_peql/history/<N>/`, under names with no extension, so that
// other readers of the folder miss them. The marker `_peql/history/<N>.done` says that all have been archived. They are
// removed with commit N.
#pragma once

#include "io/object_store.hpp"
#include "storage/external_files.hpp"
#include "storage/table_format.hpp"

namespace stipule::storage {

// The contents of `_peql/history.json`.
struct HistoryRetention {
  std::chrono::seconds period = std::chrono::days(7);
  std::int64_t vacuumed_before = 0;  // Commits below this number are not in the history, though some may remain.
};

// The commits in a table's state folder at one moment.
struct CommitLog {
  std::map<std::int64_t, std::int64_t> commits;  // The time of each commit, by number.
  std::set<std::int64_t> archived;               // The commits whose replaced files have all been archived.
  HistoryRetention retention;
  std::int64_t now = 0;

  // The functions below need at least one commit.
  [[nodiscard]] std::int64_t newest() const { return commits.rbegin()->first; }
  [[nodiscard]] std::int64_t first_in_history() const;
  // Returns the oldest commit that was replaced within this period, or else the newest.
  [[nodiscard]] std::int64_t first_within(std::chrono::seconds period) const;
  // Returns the commits that have been replaced, but not archived.
  [[nodiscard]] std::vector<std::int64_t> unarchived() const;
};

// These return paths relative to `_peql/history/`.
std::string archive_marker(std::int64_t number);
std::string archived_path(std::int64_t number, const DataFile& file);
// Returns the commit number that such a path starts with.
std::int64_t archived_commit_number(std::string_view path);
bool is_archive_marker(std::string_view path);
// Returns the one of `paths` that holds this file of commit `number`, or an empty string if it has not been archived.
std::string find_archived(const std::set<std::string>& paths, std::int64_t number, const DataFile& file);

class NativeTable : public TableFormat {
 public:
  [[nodiscard]] std::string read_only_reason() const override;
  [[nodiscard]] bool looks_like_a_listing() const override { return true; }
  [[nodiscard]] bool confirm_commit(const std::string& id) const override;
  [[nodiscard]] std::vector<TableSnapshot> history() const override;
  void keep_history(std::chrono::seconds period) const override;
  [[nodiscard]] std::optional<std::int64_t> previous_snapshot_id() const override;
  [[nodiscard]] SnapshotUpdate plan_restore(const Snapshot& current, const std::shared_ptr<const Snapshot>& target,
                                            const std::string& id) const override;

  [[nodiscard]] virtual bool is_single_file() const = 0;
  [[nodiscard]] const std::shared_ptr<const io::ObjectStore>& objects() const { return objects_; }
  // Returns null if the commit has been removed.
  [[nodiscard]] virtual std::shared_ptr<const Commit> read_commit(std::int64_t number) const = 0;

 protected:
  // With `as_of`, the binding is read-only and stays at that snapshot (time travel).
  NativeTable(io::Uri uri, std::optional<std::int64_t> as_of)
      : TableFormat({FormatKind::Native, std::move(uri)}), as_of_(as_of) {}

  [[nodiscard]] virtual CommitLog commit_log() const = 0;
  [[nodiscard]] HistoryRetention read_retention() const;
  // Drops the commits below this number from the history, even though a vacuum may have to keep their files.
  void end_history_before(std::int64_t number) const;
  // Returns the files of this commit that the next one removed, and that the engine must archive.
  [[nodiscard]] std::vector<DataFile> replaced_files(std::int64_t number) const;
  [[nodiscard]] std::vector<DataFile> unarchived_files(const CommitLog& log) const;
  // Returns those of `paths`, a listing of the folder, that are not the table's.
  [[nodiscard]] std::vector<std::string> filter_strays(std::vector<std::string> paths) const;
  // Throws unless the snapshot is in the history.
  void require_in_history(const CommitLog& log, std::int64_t number) const;

  std::optional<std::int64_t> as_of_;

 private:
  // Returns the history's commits up to `current`. Unrecorded external changes count as one more.
  [[nodiscard]] std::vector<Commit> history_commits(const Snapshot& current) const;
  void write_retention(const HistoryRetention& retention) const;

  std::shared_ptr<const io::ObjectStore> objects_ = std::make_shared<io::ObjectStore>();
};

// Whether the Staging with this id wrote any of the files. That proves its commit even after the commit has been
// removed.
bool has_files_staged_by(const std::vector<DataFile>& files, const std::string& id);

}  // namespace stipule::storage
