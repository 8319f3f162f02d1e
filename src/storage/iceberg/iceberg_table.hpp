// An Iceberg table as a binding.
//
// A file goes by the path that it would have in a folder: its identity partitions, then its name. Each snapshot of
// stipule's has its commit, with the files' hashes and stored calculations, under `metadata/peql/<snapshot id>/`. The
// calculations are in the data files but not in the table's schema, so other readers never see them.
#pragma once

#include "storage/iceberg/sql_catalog.hpp"
#include "storage/iceberg/schema_update.hpp"
#include "storage/object_store.hpp"

namespace stipule::iceberg {

class Version;

class Table final : public storage::Binding {
 public:
  // With `as_of`, it stays at that snapshot.
  Table(base::Path location, CatalogEntry entry, std::optional<std::int64_t> as_of);

  [[nodiscard]] std::string read_only_kind() const override { return as_of_ ? "one snapshot of its table" : ""; }
  [[nodiscard]] bool repeats_partitions() const override { return true; }
  [[nodiscard]] bool may_lack(const std::string& column) const override;
  [[nodiscard]] std::optional<base::Path> local_folder() const override;
  [[nodiscard]] std::shared_ptr<const storage::Snapshot> snapshot() const override;
  [[nodiscard]] bool is_newest(const storage::Snapshot& /*snapshot*/) const override { return true; }
  [[nodiscard]] bool has_commit(const std::string& id) const override;
  [[nodiscard]] std::unique_ptr<storage::Staging> stage(const base::Path& scratch) const override;
  [[nodiscard]] bool needs_empty_commit(const VacuumOptions& options) const override;
  [[nodiscard]] std::vector<std::string> stray_files(storage::Strays kind) const override;
  [[nodiscard]] storage::Sweep sweep(const VacuumOptions& options) const override;

  [[nodiscard]] std::vector<TableSnapshot> history() const override;
  [[nodiscard]] std::optional<std::int64_t> previous_state() const override;
  [[nodiscard]] storage::Edit restoring(const storage::Snapshot& current,
                                        const std::shared_ptr<const storage::Snapshot>& earlier,
                                        const std::string& id) const override;

  [[nodiscard]] const CatalogEntry& entry() const { return entry_; }
  [[nodiscard]] const std::shared_ptr<const storage::Objects>& objects() const { return objects_; }
  // Of an empty table, if there is none yet.
  [[nodiscard]] std::shared_ptr<const Metadata> load() const;
  // What the first load gave, to this or to a copy. All that its user has read since went by those columns.
  [[nodiscard]] std::shared_ptr<const Metadata> first_loaded() const;
  [[nodiscard]] std::shared_ptr<const Version> version() const;

 private:
  struct First {
    std::mutex mutex;
    std::shared_ptr<const Metadata> metadata;
  };

  CatalogEntry entry_;
  std::optional<std::int64_t> as_of_;
  std::shared_ptr<const storage::Objects> objects_ = std::make_shared<storage::Objects>();
  std::shared_ptr<First> first_ = std::make_shared<First>();
};

}  // namespace stipule::iceberg
