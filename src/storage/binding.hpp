// Where a table's rows are kept, and how they change: a folder, a prefix on S3, an Iceberg table or the host program.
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
struct Edit;

// What a collection of garbage removed, and what it had to leave.
struct Sweep {
  std::int64_t files_removed = 0;
  std::int64_t bytes_removed = 0;
  std::int64_t files_in_use = 0;  // Replaced, but held by a reader or too recently replaced.
  std::int64_t old_commits = 0;   // Kept for the same reasons, or newer than one that is.
  std::int64_t writers = 0;       // At work now, with files of their own.
  bool leaves_versions = false;   // The bucket keeps what was removed.
  std::vector<std::string> notes;

  // A file, or a folder with all that it holds.
  void remove(const base::Path& path);
};

enum class Strays : std::uint8_t { Parquet, AnyKind };

// The data as it stood at one moment. On this machine, its files stay in place while this lives.
class Snapshot {
 public:
  Snapshot(std::shared_ptr<const Commit> commit, std::vector<DataFile> listed)
      : commit_(std::move(commit)), listed_(std::move(listed)) {}
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  virtual ~Snapshot() = default;

  // Null for Parquet that was written elsewhere, and is found by listing.
  [[nodiscard]] const std::shared_ptr<const Commit>& commit() const { return commit_; }
  [[nodiscard]] const std::vector<DataFile>& files() const { return commit_ ? commit_->files : listed_; }
  // True for a table that was written with no rows, too.
  [[nodiscard]] bool has_data() const { return !files().empty() || (commit_ && commit_->written_at); }
  [[nodiscard]] bool has_external_rows() const { return commit_ ? holds_external_rows(*commit_) : !listed_.empty(); }
  [[nodiscard]] virtual std::optional<std::int64_t> iceberg_id() const { return {}; }
  // The columns by which the table says that its rows are partitioned or sorted, whether or not paths show it.
  [[nodiscard]] virtual std::vector<std::string> layout_columns() const { return {}; }
  // As `history` numbers it. What another tool has changed has the number of the commit that will record it.
  [[nodiscard]] std::int64_t state_id() const {
    return iceberg_id().value_or(commit_ ? commit_->number + (commit_->is_recorded ? 0 : 1) : 0);
  }

  // These take the `path` of one of its files. A missing file has no stamp.
  [[nodiscard]] virtual base::Place place(const std::string& path) const = 0;
  [[nodiscard]] virtual std::optional<base::Stamp> stamp(const std::string& path) const = 0;
  // Tells apart the partitions that share a folder.
  [[nodiscard]] virtual std::string partition_key(const std::string& /*path*/) const { return {}; }

  // For bindings other than folders: a contract's manifest, by its file name. Saving gives false if it has no place.
  [[nodiscard]] virtual std::optional<StoredText> read_manifest(const std::string& /*name*/) const { return {}; }
  [[nodiscard]] virtual bool save_manifest(const std::string& /*name*/, const std::string& /*text*/) const {
    return false;
  }

 private:
  std::shared_ptr<const Commit> commit_;
  std::vector<DataFile> listed_;
};

// The time of the last write, or for files written elsewhere that of the newest.
std::int64_t last_write_time(const Snapshot& snapshot);

class Binding {
 public:
  virtual ~Binding() = default;

  // Equal for the same rows. It is a resolved path, or else a URL.
  [[nodiscard]] const base::Path& location() const { return location_; }
  // Such as "a single file"; empty if it can be written.
  [[nodiscard]] virtual std::string read_only_kind() const { return {}; }
  // Whether files hold the columns that their partition gives, too.
  [[nodiscard]] virtual bool repeats_partitions() const { return false; }
  // Whether the table itself says that a file without this column has nulls in it.
  [[nodiscard]] virtual bool may_lack(const std::string& /*column*/) const { return false; }
  // Where on this machine its files are, if they are.
  [[nodiscard]] virtual std::optional<base::Path> local_folder() const { return {}; }

  [[nodiscard]] virtual std::shared_ptr<const Snapshot> snapshot() const = 0;
  // Whether a manifest of this snapshot is still worth saving.
  [[nodiscard]] virtual bool is_newest(const Snapshot& snapshot) const = 0;
  // Whether the Staging of this id has committed.
  [[nodiscard]] virtual bool has_commit(const std::string& id) const = 0;
  // `scratch` is a folder on this machine, for files that cannot be made beside the data.
  [[nodiscard]] virtual std::unique_ptr<Staging> stage(const base::Path& scratch) const = 0;

  // The states that can be read, from the oldest. By default only the present one.
  [[nodiscard]] virtual std::vector<TableSnapshot> history() const;
  virtual void keep_history(std::chrono::seconds period) const;
  // The state before the last change; empty if it is not kept.
  [[nodiscard]] virtual std::optional<std::int64_t> previous_state() const { return {}; }
  // The edit that takes `current` back to `earlier`, for the Staging of this id. It throws if that cannot be done.
  [[nodiscard]] virtual Edit restoring(const Snapshot& current, const std::shared_ptr<const Snapshot>& earlier,
                                       const std::string& id) const;

  // The files that no commit lists. A write in the middle of its commit shows here too.
  [[nodiscard]] virtual std::vector<std::string> stray_files(Strays kind) const = 0;
  // Whether the newest commit itself quotes removed rows, so that a vacuum must first make one that changes no row.
  [[nodiscard]] virtual bool needs_empty_commit(const VacuumOptions& /*options*/) const { return false; }
  // Ends the history. Removes replaced files and a crash's leftovers, as far as no reader needs them.
  [[nodiscard]] virtual Sweep sweep(const VacuumOptions& options) const = 0;

 protected:
  explicit Binding(base::Path location) : location_(std::move(location)) {}
  Binding(const Binding&) = default;
  Binding& operator=(const Binding&) = default;

 private:
  base::Path location_;
};

}  // namespace stipule::storage
