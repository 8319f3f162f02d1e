// A write's files before its commit, and the commit itself.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cel/types.hpp"
#include "storage/binding.hpp"

namespace stipule::storage {

struct NewFile {
  base::Path staged;  // Synced.
  DataFile file;
  std::int64_t rows = 0;
  base::Metrics metrics;                              // If its columns have ids.
  std::optional<base::Place> copy_of;                 // In place of `staged`: a file of an earlier state.
  std::vector<std::optional<std::string>> partition;  // Of new rows: a value for each PartitionField, as text.
};

struct PartitionField {
  cel::Field column;
  // From the text of a value to that of its partition. Empty where the value itself names a folder.
  std::function<std::string(const std::string&)> transform;
};

// These files take the place of those, at the position of the first.
struct Replacement {
  std::vector<std::string> old_paths;
  std::vector<NewFile> files;
};

// How a commit differs from the one that it follows.
struct Edit {
  bool replaces_all = false;
  std::vector<Replacement> replacements;
  std::vector<NewFile> added;
  std::optional<std::int64_t> written_at;  // Empty for the present.
  bool only_rearranges = false;
  // Of a restore: the earlier state, and all the files that the table will have. Those in `added` are among them.
  std::shared_ptr<const Snapshot> restores;
  std::vector<DataFile> restored_files;
  std::optional<ContractCommit> contract;  // Its number and id are filled in.

  [[nodiscard]] std::vector<NewFile> new_files() const;
  [[nodiscard]] Commit commit_after(const Commit& before, std::int64_t number, const std::string& id) const;
};

// Makes the edit for the data that it will follow, again after each lost race. It may throw to refuse that data.
using Planner = std::function<Edit(const Snapshot&)>;

struct Committed {
  std::shared_ptr<const Snapshot> base;  // What the commit followed.
  std::shared_ptr<const Snapshot> made;
  std::string trouble;  // Set if the commit is in place but could not be synced.
};

// What rows a file is made of.
enum class Origin : std::uint8_t { Stored, Added, Replacing };

// Whatever has not been committed when this goes, or when its process dies, is garbage.
class Staging {
 public:
  Staging() = default;
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  virtual ~Staging() = default;

  // On this machine.
  [[nodiscard]] virtual const base::Path& folder() const = 0;
  // Also the id of its commit.
  [[nodiscard]] virtual const std::string& id() const = 0;
  // The ids that a file must give these columns; none if the table goes by names. Refuses what it cannot hold.
  virtual std::vector<base::FieldId> field_ids(const cel::Schema& /*columns*/, Origin /*origin*/) { return {}; }
  // What new rows are partitioned by: `wanted`, unless the table has partitions of its own. It follows `field_ids`.
  virtual std::vector<PartitionField> partition_fields(const cel::Schema& columns, const cel::Schema& wanted,
                                                       Origin origin);

  virtual Committed commit(const Planner& plan) = 0;
  // Commits what another tool has added to the folder or removed from it. `commit` begins with this.
  virtual void record_external_changes(const Snapshot& /*found*/) {}
  // False if it is known, without asking the store, that no commit was made.
  [[nodiscard]] virtual bool may_have_committed() const { return true; }
};

// Waits a little, at random, after a lost race. Throws Conflict once too many have been lost.
void back_off(int races_lost, const base::Path& location);

}  // namespace stipule::storage
