#include "storage/staging.hpp"

#include <map>
#include <thread>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"

namespace stipule::storage {
namespace {

std::string operation_of(const Edit& edit) {
  if (edit.restores) return "restore";
  if (edit.replaces_all) return "overwrite";
  if (edit.only_rearranges) return "compact";
  if (edit.replacements.empty()) return "append";
  return edit.added.empty() ? "delete" : "merge";
}

DataFile listed(const NewFile& made, const std::set<std::string>& sources = {}) {
  DataFile file = made.file;
  file.rows = made.rows;
  if (sources != std::set<std::string>{""}) file.sources = sources;
  return file;
}

std::vector<DataFile> files_after(const Edit& edit, const std::vector<DataFile>& before, bool is_shared) {
  std::map<std::string, const Replacement*> replaced;
  for (const Replacement& replacement : edit.replacements) {
    for (const std::string& path : replacement.old_paths) replaced[path] = &replacement;
  }
  std::map<const Replacement*, std::set<std::string>> sources;
  for (const DataFile& file : before) {
    if (!is_shared || !replaced.contains(file.path)) continue;
    std::set<std::string>& all = sources[replaced.at(file.path)];
    if (file.sources.empty()) all.insert(file.is_external() ? file.path : "");
    all.insert(file.sources.begin(), file.sources.end());
  }
  std::vector<DataFile> after;
  for (const DataFile& file : before) {
    const auto found = replaced.extract(file.path);
    if (!found && !edit.replaces_all) after.push_back(file);
    if (!found || found.mapped()->old_paths[0] != file.path) continue;
    for (const NewFile& each : found.mapped()->files) after.push_back(listed(each, sources[found.mapped()]));
  }
  // Its rows would come back, or be there twice.
  if (!replaced.empty()) fail(ErrorKind::Execution, "a change would replace a file that the table no longer holds");
  for (const NewFile& each : edit.added) after.push_back(listed(each));
  return after;
}

}  // namespace

std::vector<NewFile> Edit::new_files() const {
  std::vector<NewFile> files = added;
  for (const Replacement& each : replacements) files.insert(files.end(), each.files.begin(), each.files.end());
  return files;
}

Commit Edit::commit_after(const Commit& before, std::int64_t number, const std::string& id) const {
  const std::int64_t now = base::now();
  Commit after{.number = number,
               .id = id,
               .written_at = written_at.value_or(now),
               .files = restores ? restored_files : files_after(*this, before.files, before.is_shared),
               .operation = operation_of(*this),
               .committed_at = now,
               .is_shared = before.is_shared,
               .has_external_rows = holds_external_rows(before) && !replaces_all,
               .contracts = before.contracts};
  if (restores) after.has_external_rows = restores->has_external_rows();
  if (contract) after.contracts.push_back({number, id, contract->stricter_hash});
  return after;
}

std::vector<PartitionField> Staging::partition_fields(const cel::Schema& /*columns*/, const cel::Schema& wanted,
                                                      Origin /*origin*/) {
  std::vector<PartitionField> fields;
  fields.reserve(wanted.size());
  for (const cel::Field& column : wanted) fields.push_back({column, {}});
  return fields;
}

void back_off(int races_lost, const base::Path& location) {
  constexpr int kMostRaces = 50;
  if (races_lost >= kMostRaces) {
    fail(ErrorKind::Conflict, "write conflict: other changes to `{}` got in first {} times; nothing was changed",
         base::printable(location.string()), races_lost);
  }
  const int share = static_cast<unsigned char>(base::random_bytes(1)[0]);
  std::this_thread::sleep_for(std::chrono::microseconds(share * 100 * (races_lost - 1)));
}

}  // namespace stipule::storage
