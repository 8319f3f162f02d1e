// The interface to a table's storage: a local folder, a prefix on S3, an Iceberg table or the host program. A reader
// sees each as a series of immutable snapshots.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <stipule/options.hpp>
#include <stipule/reports.hpp>

#include "base/file_location.hpp"
#include "storage/commit.hpp"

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
  // Removes a temporary file or folder, unless a live process holds a NameLock on it.
  void remove_if_abandoned(const base::Path& path);
};

enum class StrayFileKind : std::uint8_t { Parquet, AnyKind };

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
  [[nodiscard]] virtual std::optional<std::int64_t> iceberg_id() const { return {}; }
  // The columns that the table's metadata partitions or sorts by, whether or not the paths show them.
  [[nodiscard]] virtual std::vector<std::string> layout_columns() const { return {}; }
  // The id that `history` shows. Unrecorded external changes have the number of the commit that will record them.
  [[nodiscard]] std::int64_t snapshot_id() const {
    return iceberg_id().value_or(commit_ ? commit_->number + (commit_->is_recorded ? 0 : 1) : 0);
  }

  // These take the `path` of one of the snapshot's files. A missing file has no version.
  [[nodiscard]] virtual base::FileLocation locate(const std::string& path) const = 0;
  [[nodiscard]] virtual std::optional<base::FileVersion> file_version(const std::string& path) const = 0;
  // Distinguishes partitions that share a folder.
  [[nodiscard]] virtual std::string partition_key(const std::string& /*path*/) const { return {}; }

  // These read and write a contract's manifest by file name, for bindings other than local folders. `save_manifest`
  // returns false if there is nowhere to store it.
  [[nodiscard]] virtual std::optional<FileContents> read_manifest(const std::string& /*name*/) const { return {}; }
  [[nodiscard]] virtual bool save_manifest(const std::string& /*name*/, const std::string& /*text*/) const {
    return false;
  }

 private:
  std::shared_ptr<const Commit> commit_;
  std::vector<DataFile> listed_;
};

// Returns the time of the last write, or for external files the newest modification time.
std::int64_t last_write_time(const Snapshot& snapshot);

class TableBinding {
 public:
  virtual ~TableBinding() = default;

  // A canonical path or a URL. Two bindings of the same data have equal locations.
  [[nodiscard]] const base::Path& location() const { return location_; }
  // Describes a read-only binding for a message, such as "a single file". It is empty for a writable one.
  [[nodiscard]] virtual std::string read_only_kind() const { return {}; }
  // Whether data files store their partition columns too.
  [[nodiscard]] virtual bool stores_partition_columns() const { return false; }
  // Whether the table's schema says that this column is null in a file that lacks it.
  [[nodiscard]] virtual bool allows_missing_column(const std::string& /*column*/) const { return false; }
  // The local folder that holds the data files, if there is one.
  [[nodiscard]] virtual std::optional<base::Path> local_folder() const { return {}; }

  // Reads the current snapshot. A local table first collects any garbage that earlier writers left.
  [[nodiscard]] virtual std::shared_ptr<const Snapshot> open_snapshot() const = 0;
  // Whether the snapshot is still the newest, so that a manifest of it is worth saving.
  [[nodiscard]] virtual bool is_newest(const Snapshot& snapshot) const = 0;
  // Whether the Staging with this id has committed. On S3 it first fences a put that may still be in flight, so that
  // the answer is final.
  [[nodiscard]] virtual bool confirm_commit(const std::string& id) const = 0;
  // Begins a write. `scratch` is a local folder, for files that cannot be staged beside the data.
  [[nodiscard]] virtual std::unique_ptr<Staging> stage(const base::Path& scratch) const = 0;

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
  [[nodiscard]] virtual std::vector<std::string> stray_files(StrayFileKind kind) const = 0;
  // Whether the newest commit's metadata exposes values of removed rows, so that a vacuum must first commit a snapshot
  // with the same rows.
  [[nodiscard]] virtual bool needs_empty_commit(const VacuumOptions& /*options*/) const { return false; }
  // Ends the history. It removes replaced files and those that a crash left, except any that a reader needs.
  [[nodiscard]] virtual GcResult vacuum(const VacuumOptions& options) const = 0;

 protected:
  explicit TableBinding(base::Path location) : location_(std::move(location)) {}
  TableBinding(const TableBinding&) = default;
  TableBinding& operator=(const TableBinding&) = default;

 private:
  base::Path location_;
};

}  // namespace stipule::storage
