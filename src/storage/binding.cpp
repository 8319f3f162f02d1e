#include "storage/binding.hpp"

#include "base/strings.hpp"
#include "storage/staging.hpp"

namespace stipule::storage {

void GcResult::remove(const base::Path& path) {
  if (base::is_folder(path) && !base::is_link(path)) {
    for (const std::string& name : base::list_names(path)) remove(path / name);
    base::remove_folder_if_empty(path);
    return;
  }
  const auto version = base::file_version(path);
  base::remove_file(path);
  files_removed += version ? 1 : 0;
  bytes_removed += version ? version->bytes : 0;
}

void GcResult::remove_if_abandoned(const base::Path& path) {
  if (!base::NameLock::is_locked(path)) remove(path);
}

std::int64_t last_write_time(const Snapshot& snapshot) {
  if (const auto& commit = snapshot.commit(); commit && commit->written_at) return *commit->written_at;
  std::int64_t newest = 0;
  for (const DataFile& file : snapshot.files()) {
    const auto version = snapshot.file_version(file.path);
    newest = std::max({newest, snapshot.locate(file.path).modified, version ? version->modified_ns / 1000 : 0});
  }
  return newest;
}

std::vector<TableSnapshot> TableBinding::history() const {
  const auto current = open_snapshot();
  if (!current->has_data()) return {};
  return {{.committed_at = Time(std::chrono::microseconds(last_write_time(*current))),
           .operation = std::string(kExternalOperation),
           .files = std::ssize(current->files()),
           .is_current = true}};
}

void TableBinding::keep_history(std::chrono::seconds /*period*/) const {
  fail_request("`{}` keeps its snapshots until a vacuum, or another tool, expires them; there is no period to set",
               base::printable(location().string()));
}

SnapshotUpdate TableBinding::plan_restore(const Snapshot& /*current*/,
                                          const std::shared_ptr<const Snapshot>& /*target*/,
                                          const std::string& /*id*/) const {
  fail_request("`{}` keeps no earlier state", base::printable(location().string()));
}

}  // namespace stipule::storage
