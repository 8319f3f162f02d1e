// The interface to a table's storage, and all that the engine knows of it. Each format (native, Iceberg, Delta or the
// host program's) owns its locking, its history and its vacuum. A reader sees each as a series of immutable snapshots.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <stipule/options.hpp>
#include <stipule/reports.hpp>

#include "base/file_location.hpp"
#include "cel/types.hpp"
#include "storage/commit.hpp"
#include "storage/table_location.hpp"

namespace stipule::storage {

class Staging;
struct SnapshotUpdate;

// What a garbage collection removed, and what it had to keep.
struct GcResult {
  std::int64_t files_removed = 0;
  std::int64_t bytes_removed = 0;
  // Replaced files that a reader pins, or that are within the grace period.
  std::int64_t files_in_use = 0;
  // Commits kept for the same reasons, or because an older one is kept.
  std::int64_t retained_commits = 0;
  std::int64_t active_writers = 0;     // Running writers that have staged files.
  bool bucket_keeps_versions = false;  // The bucket is versioned, so it keeps removed objects.
  std::vector<std::string> notes;

  // Removes a local file, or a folder with its contents, and counts what it removed.
  void remove(const base::Path& path);
  // Removes an object if it exists, and counts it.
  void remove(const io::ObjectStore& objects, const std::string& url);
  // Removes a temporary file or folder, unless a live process holds a NameLock on it.
  void remove_if_abandoned(const base::Path& path);
};

enum class StrayFileKind : std::uint8_t { Parquet, AnyKind };

// Iceberg's row lineage: where the ids and the sequence numbers of a file's rows come from, unless it stores them.
struct RowLineage {
  std::int64_t first_row_id = 0;
  std::int64_t sequence_number = 0;
};
constexpr const char* kRowIdColumn = "_row_id";
constexpr const char* kLastUpdatedColumn = "_last_updated_sequence_number";
// The field ids that Iceberg reserves for them.
constexpr int kRowIdField = 2'147'483'540;
constexpr int kLastUpdatedField = 2'147'483'539;

// A column of a table that has a schema of its own.
struct TableColumn {
  cel::Field field;
  bool is_managed = false;  // stipule added it, and so may change its type.
};

// A table's data files at one moment. A local snapshot pins its files, so they stay in place while it lives.
class Snapshot {
 public:
  Snapshot(std::shared_ptr<const Commit> commit, std::vector<DataFile> listed)
      : commit_(std::move(commit)), listed_(std::move(listed)) {}
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  virtual ~Snapshot() = default;

  // Null for external files, which another tool wrote and a listing found.
  [[nodiscard]] const std::shared_ptr<const Commit>& commit() const { return commit_; }
  [[nodiscard]] const std::vector<DataFile>& files() const { return commit_ ? commit_->files : listed_; }
  // Also true for a table that was written with no rows.
  [[nodiscard]] bool has_data() const { return !files().empty() || (commit_ && commit_->written_at); }
  [[nodiscard]] bool has_external_rows() const { return commit_ ? holds_external_rows(*commit_) : !listed_.empty(); }
  // The id that a format with snapshots of its own gives this one.
  [[nodiscard]] virtual std::optional<std::int64_t> format_id() const { return {}; }
  // The table's schema. It is null if files are read by their own names for columns.
  [[nodiscard]] virtual std::shared_ptr<const std::vector<base::FieldId>> fields() const { return nullptr; }
  // The state that another tool's last write replaced. It is null if the format has not kept it.
  [[nodiscard]] virtual std::shared_ptr<const Snapshot> before_last_write() const { return nullptr; }
  // The columns that the table is partitioned by or may be sorted by, whether or not the paths show them. An empty name
  // stands for one that has been dropped, or that is not known.
  [[nodiscard]] virtual std::vector<std::string> layout_columns() const { return {}; }
  // The id that `history` shows. Unrecorded external changes have the number of the commit that will record them.
  [[nodiscard]] std::int64_t snapshot_id() const {
    return format_id().value_or(commit_ ? commit_->number + (commit_->is_recorded ? 0 : 1) : 0);
  }

  // These take the `path` of one of the snapshot's files. A missing file has no version.
  [[nodiscard]] virtual base::FileLocation locate(const std::string& path) const = 0;
  [[nodiscard]] virtual std::optional<base::FileVersion> file_version(const std::string& path) const = 0;
  // Distinguishes partitions that share a folder.
  [[nodiscard]] virtual std::string partition_key(const std::string& /*path*/) const { return {}; }

  [[nodiscard]] virtual std::optional<RowLineage> row_lineage(const std::string& /*path*/) const { return {}; }

  // These read and write a contract's manifest by file name, for a format that has no `manifest_home`. `save_manifest`
  // returns false if there is nowhere to store it.
  [[nodiscard]] virtual std::optional<FileContents> read_manifest(const std::string& /*name*/) const { return {}; }
  [[nodiscard]] virtual std::optional<FileContents> read_earlier_manifest(const std::string& /*name*/) const {
    return {};
  }
  [[nodiscard]] virtual bool save_manifest(const std::string& /*name*/, const std::string& /*text*/) const {
    return false;
  }

 private:
  std::shared_ptr<const Commit> commit_;
  std::vector<DataFile> listed_;
};

// Returns the time of the last write, or for external files the newest modification time.
std::int64_t last_write_time(const Snapshot& snapshot);

class TableFormat {
 public:
  virtual ~TableFormat() = default;

  [[nodiscard]] const TableLocation& location() const { return location_; }
  // Names the table, or one of its files, in a message.
  [[nodiscard]] std::string display_name() const;
  [[nodiscard]] virtual std::string display_path(const std::string& path) const {
    return (location_.uri / path).text();
  }
  // Ends the sentence "it is bound to …", for a table that can only be read. It is empty for a writable one.
  [[nodiscard]] virtual std::string read_only_reason() const { return {}; }

  // Whether the table has a schema of its own. Its files then read as having their partition columns too.
  [[nodiscard]] virtual bool has_own_schema() const { return false; }
  // The columns of that schema for which the engine has a type.
  [[nodiscard]] virtual std::vector<TableColumn> columns() const { return {}; }
  // Whether that schema says that this column is null in a file that lacks it.
  [[nodiscard]] virtual bool allows_missing_column(const std::string& /*column*/) const { return false; }
  // Whether a new column can hold nanoseconds.
  [[nodiscard]] virtual bool stores_nanoseconds() const { return true; }

  // The local folder that holds the data files, if there is one.
  [[nodiscard]] virtual std::optional<base::Path> local_folder() const { return location_.uri.local_path(); }
  // Whether reading this file or folder could give rows of the table.
  [[nodiscard]] virtual bool may_hold(const io::Uri& uri) const;
  // Whether a user could take a file that they put beside the table's for one that it serves.
  [[nodiscard]] virtual bool looks_like_a_listing() const { return false; }

  // The local folder, beside the data, that holds the table's manifests. With none, a snapshot or the workspace does.
  [[nodiscard]] virtual std::optional<base::Path> manifest_home() const { return {}; }
  // Writers hold this lock from their commit until its manifests are saved, so that others can wait instead of
  // rebuilding. By default it is in the workspace's state folder, and so excludes only that workspace's processes.
  [[nodiscard]] virtual base::File lock_manifests(const base::Path& workspace_state) const;
  // False if it is known, without asking a store, that the table holds nothing or that this process cannot change it.
  [[nodiscard]] virtual bool may_have_writers() const { return read_only_reason().empty(); }

  // Reads the current snapshot. A local table first collects any garbage that earlier writers left.
  [[nodiscard]] virtual std::shared_ptr<const Snapshot> open_snapshot() const = 0;
  // Whether the snapshot is still the newest, so that a manifest of it is worth saving.
  [[nodiscard]] virtual bool is_newest(const Snapshot& /*snapshot*/) const { return true; }
  // Whether the Staging with this id has committed. On S3 it first fences a put that may still be in flight, so that
  // the answer is final.
  [[nodiscard]] virtual bool confirm_commit(const std::string& /*id*/) const { return false; }
  // Begins a write. `scratch` is a local folder, for files that cannot be staged beside the data.
  [[nodiscard]] virtual std::unique_ptr<Staging> stage(const base::Path& scratch) const;

  // Returns the readable snapshots, oldest first. By default there is only the current one.
  [[nodiscard]] virtual std::vector<TableSnapshot> history() const;
  virtual void keep_history(std::chrono::seconds period) const;
  // Returns the snapshot before the last change, or nothing if the history lacks it.
  [[nodiscard]] virtual std::optional<std::int64_t> previous_snapshot_id() const { return {}; }
  // Plans the update that takes `current` back to `target`, for the Staging with this id. It throws if that cannot be
  // done.
  [[nodiscard]] virtual SnapshotUpdate plan_restore(const Snapshot& current,
                                                    const std::shared_ptr<const Snapshot>& target,
                                                    const std::string& id) const;

  // Returns the files that no commit lists. They include those of a write that is in the middle of its commit.
  [[nodiscard]] virtual std::vector<std::string> stray_files(StrayFileKind /*kind*/) const { return {}; }
  // Whether the newest commit's metadata exposes values of removed rows, so that a vacuum must first commit a snapshot
  // with the same rows.
  [[nodiscard]] virtual bool needs_empty_commit(const VacuumOptions& /*options*/) const { return false; }
  // Ends the history. It removes replaced files and those that a crash left, except any that a reader needs.
  [[nodiscard]] virtual GcResult vacuum(const VacuumOptions& /*options*/) const { return {}; }

 protected:
  explicit TableFormat(TableLocation location) : location_(std::move(location)) {}
  TableFormat(const TableFormat&) = default;
  TableFormat& operator=(const TableFormat&) = default;

 private:
  TableLocation location_;
};

// Makes a folder in a state folder, and waits for an exclusive lock on it.
base::File lock_folder_in(const base::Path& state_folder, const base::Path& name);

}  // namespace stipule::storage
