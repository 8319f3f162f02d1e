#include "storage/table_format.hpp"

#include "base/hash.hpp"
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

void GcResult::remove(const io::ObjectStore& objects, const std::string& url) {
  const auto object = objects.head(url);
  if (!object) return;
  if (objects.remove(url)) bucket_keeps_versions = true;
  ++files_removed;
  bytes_removed += object->bytes;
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

base::File lock_folder_in(const base::Path& state_folder, const base::Path& name) {
  base::make_state_folder(state_folder);
  base::make_folders(state_folder / name);
  return base::File::open_locked(state_folder / name);
}

std::string TableFormat::display_name() const { return base::printable(location_.uri.text()); }

// A prefix on S3 is read whole, with all that lies under it.
bool TableFormat::may_hold(const io::Uri& uri) const {
  return uri.is_within(location_.uri) || (uri.is_on_s3() && location_.uri.is_within(uri));
}

base::File TableFormat::lock_manifests(const base::Path& workspace_state) const {
  return lock_folder_in(workspace_state, base::Path("locks") / base::sha256_hex(location_.uri.text()));
}

std::unique_ptr<Staging> TableFormat::stage(const base::Path& /*scratch*/) const {
  fail_request("`{}` is {}", display_name(), read_only_reason());
}

std::vector<TableSnapshot> TableFormat::history() const {
  const auto current = open_snapshot();
  if (!current->has_data()) return {};
  return {{.committed_at = Time(std::chrono::microseconds(last_write_time(*current))),
           .operation = std::string(kExternalOperation),
           .files = std::ssize(current->files()),
           .is_current = true}};
}

void TableFormat::keep_history(std::chrono::seconds /*period*/) const {
  fail_request("`{}` keeps its snapshots until a vacuum, or another tool, expires them; there is no period to set",
               display_name());
}

SnapshotUpdate TableFormat::plan_restore(const Snapshot& /*current*/, const std::shared_ptr<const Snapshot>& /*target*/,
                                         const std::string& /*id*/) const {
  fail_request("`{}` keeps no earlier state", display_name());
}

}  // namespace stipule::storage
