// Staging a write's files, and committing them with optimistic concurrency: a writer plans its update against a
// snapshot, and plans it again if another writer commits first.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cel/types.hpp"
#include "storage/table_format.hpp"

namespace stipule::storage {

struct NewFile {
  base::Path staged;  // The staged file, already synced.
  DataFile file;
  std::int64_t rows = 0;
  base::FileMetrics metrics;                          // Set if its columns have field ids.
  std::optional<base::FileLocation> copy_of;          // For a restore, the file to copy instead of `staged`.
  std::vector<std::optional<std::string>> partition;  // For new rows, each PartitionField's value as text.
};

struct PartitionField {
  cel::Field column;
  // Maps a value's text, or its bytes, to its partition's text. It is null for an identity that names a folder.
  std::function<std::string(const std::string&)> transform;
  std::vector<std::size_t> members;  // The way down from the column, if the source is a member of a struct.
};

// A column that new rows lack, and that their files must store all the same.
struct DefaultColumn {
  cel::Field column;
  std::optional<std::string> value;  // As text, or as bytes.
};

// `files` replace the files at `old_paths`, at the position of the first of them.
struct FileReplacement {
  std::vector<std::string> old_paths;
  std::vector<NewFile> files;
};

// How a commit differs from its parent.
struct SnapshotUpdate {
  bool replaces_all = false;
  std::vector<FileReplacement> replacements;
  std::vector<NewFile> added;
  std::optional<std::int64_t> written_at;     // Empty means the time of the commit.
  std::optional<std::int64_t> previous_rows;  // Set by a write. A change that keeps `written_at` keeps this too.
  bool is_compaction = false;
  // For a restore: the snapshot to bring back, and all the files that the table will have, those in `added` included.
  std::shared_ptr<const Snapshot> restore_target;
  std::vector<DataFile> restored_files;
  std::optional<ContractCommit> contract;  // `commit_after` fills in its number and id.

  [[nodiscard]] std::vector<NewFile> new_files() const;
  [[nodiscard]] Commit commit_after(const Commit& before, std::int64_t number, const std::string& id) const;
};

// Plans the update against its parent snapshot, and is called again after each conflict. It may throw to refuse that
// snapshot.
using UpdatePlanner = std::function<SnapshotUpdate(const Snapshot&)>;

struct CommitResult {
  std::shared_ptr<const Snapshot> parent;
  std::shared_ptr<const Snapshot> snapshot;
  std::string warning;  // Set if the commit stands, but a later sync or garbage collection failed.
};

// Where a new file's rows come from: the table's existing files, an append, or an overwrite.
enum class RowOrigin : std::uint8_t { Existing, Appended, Overwriting };

// One write's uncommitted files. Whatever has not been committed when this is destroyed, or when its process dies, is
// garbage.
class Staging {
 public:
  Staging() = default;
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  virtual ~Staging() = default;

  // The local folder in which to write the files.
  [[nodiscard]] virtual const base::Path& folder() const = 0;
  // The staging id, which is also the id of its commit.
  [[nodiscard]] virtual const std::string& id() const = 0;
  virtual std::vector<DefaultColumn> default_columns(const cel::Schema& /*columns*/) { return {}; }
  // Returns the field ids that a file must give these columns, or none if the table matches columns by name. It throws
  // for a column that the table cannot hold.
  virtual std::vector<base::FieldId> field_ids(const cel::Schema& /*columns*/, RowOrigin /*origin*/) { return {}; }
  // Returns what new rows are partitioned by: `requested`, unless the table has a partition spec of its own.
  // `field_ids` must be called first.
  virtual std::vector<PartitionField> partition_fields(const cel::Schema& columns, const cel::Schema& requested,
                                                       RowOrigin origin);

  virtual CommitResult commit(const UpdatePlanner& plan) = 0;
  // Commits what another tool has added to the folder or removed from it. `commit` does this first.
  virtual void record_external_changes(const Snapshot& /*snapshot*/) {}
  // Returns false if it is known, without asking the store, that no commit was made.
  [[nodiscard]] virtual bool may_have_committed() const { return true; }
};

// Sleeps for a short random time after a commit conflict. Throws Conflict once there have been too many.
void back_off_after_conflict(int conflicts, const std::string& table);

}  // namespace stipule::storage
