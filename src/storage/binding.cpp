#include "storage/binding.hpp"

#include "base/strings.hpp"
#include "storage/staging.hpp"

namespace stipule::storage {

void Sweep::remove(const base::Path& path) {
  if (base::is_folder(path) && !base::is_link(path)) {
    for (const std::string& name : base::list_names(path)) remove(path / name);
    base::remove_folder_if_empty(path);
    return;
  }
  const auto stamp = base::stamp(path);
  base::remove_file(path);
  files_removed += stamp ? 1 : 0;
  bytes_removed += stamp ? stamp->bytes : 0;
}

std::int64_t last_write_time(const Snapshot& snapshot) {
  if (const auto& commit = snapshot.commit(); commit && commit->written_at) return *commit->written_at;
  std::int64_t newest = 0;
  for (const DataFile& file : snapshot.files()) {
    const auto stamp = snapshot.stamp(file.path);
    newest = std::max({newest, snapshot.place(file.path).modified, stamp ? stamp->modified_ns / 1000 : 0});
  }
  return newest;
}

std::vector<TableSnapshot> Binding::history() const {
  const auto present = snapshot();
  if (!present->has_data()) return {};
  return {{.committed_at = Time(std::chrono::microseconds(last_write_time(*present))),
           .operation = std::string(kExternal),
           .files = std::ssize(present->files()),
           .is_current = true}};
}

void Binding::keep_history(std::chrono::seconds /*period*/) const {
  fail_invalid("`{}` keeps its snapshots until a vacuum, or another tool, expires them; there is no period to set",
               base::printable(location().string()));
}

Edit Binding::restoring(const Snapshot& /*current*/, const std::shared_ptr<const Snapshot>& /*earlier*/,
                        const std::string& /*id*/) const {
  fail_invalid("`{}` keeps no earlier state", base::printable(location().string()));
}

}  // namespace stipule::storage
