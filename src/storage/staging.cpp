#include "storage/staging.hpp"

#include <map>
#include <thread>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"

namespace stipule::storage {
namespace {

std::string operation_of(const SnapshotUpdate& update) {
  if (update.restore_target) return "restore";
  if (update.replaces_all) return "overwrite";
  if (update.is_compaction) return "compact";
  if (update.replacements.empty()) return "append";
  return update.added.empty() ? "delete" : "merge";
}

DataFile to_data_file(const NewFile& new_file, const std::set<std::string>& sources = {}) {
  DataFile file = new_file.file;
  file.rows = new_file.rows;
  if (sources != std::set<std::string>{""}) file.sources = sources;
  return file;
}

std::vector<DataFile> files_after(const SnapshotUpdate& update, const std::vector<DataFile>& before, bool is_shared) {
  std::map<std::string, const FileReplacement*> replaced;
  for (const FileReplacement& replacement : update.replacements) {
    for (const std::string& path : replacement.old_paths) replaced[path] = &replacement;
  }
  std::map<const FileReplacement*, std::set<std::string>> sources;
  for (const DataFile& file : before) {
    if (!is_shared || !replaced.contains(file.path)) continue;
    std::set<std::string>& all = sources[replaced.at(file.path)];
    if (file.sources.empty()) all.insert(file.is_external() ? file.path : "");
    all.insert(file.sources.begin(), file.sources.end());
  }
  std::vector<DataFile> after;
  after.reserve(before.size() + update.added.size());
  for (const DataFile& file : before) {
    const auto found = replaced.extract(file.path);
    if (!found && !update.replaces_all) after.push_back(file);
    if (!found || found.mapped()->old_paths[0] != file.path) continue;
    for (const NewFile& each : found.mapped()->files) after.push_back(to_data_file(each, sources[found.mapped()]));
  }
  // Committing would bring back that file's deleted rows, or hold its rows twice.
  if (!replaced.empty()) fail(ErrorCode::Execution, "a change would replace a file that the table no longer holds");
  for (const NewFile& each : update.added) after.push_back(to_data_file(each));
  return after;
}

}  // namespace

std::vector<NewFile> SnapshotUpdate::new_files() const {
  std::vector<NewFile> files = added;
  for (const FileReplacement& each : replacements) files.insert(files.end(), each.files.begin(), each.files.end());
  return files;
}

Commit SnapshotUpdate::commit_after(const Commit& before, std::int64_t number, const std::string& id) const {
  const std::int64_t now = base::now();
  Commit after{.number = number,
               .id = id,
               .written_at = written_at.value_or(now),
               .files = restore_target ? restored_files : files_after(*this, before.files, before.is_shared),
               .operation = operation_of(*this),
               .committed_at = now,
               .is_shared = before.is_shared,
               .has_external_rows = holds_external_rows(before) && !replaces_all,
               .contracts = before.contracts,
               .previous_rows = previous_rows || !written_at ? previous_rows : before.previous_rows};
  if (restore_target) {
    after.has_external_rows = restore_target->has_external_rows();
    after.previous_rows = restore_target->commit() ? restore_target->commit()->previous_rows : std::nullopt;
  }
  if (contract) after.contracts.push_back({number, id, contract->stricter_hash});
  return after;
}

std::vector<PartitionField> Staging::partition_fields(const cel::Schema& /*columns*/, const cel::Schema& requested,
                                                      RowOrigin /*origin*/) {
  std::vector<PartitionField> fields;
  fields.reserve(requested.size());
  for (const cel::Field& column : requested) fields.push_back({column, {}});
  return fields;
}

void back_off_after_conflict(int conflicts, const std::string& table) {
  constexpr int kMaxConflicts = 50;
  if (conflicts >= kMaxConflicts) {
    fail(ErrorCode::Conflict, "write conflict: other changes to `{}` got in first {} times; nothing was changed", table,
         conflicts);
  }
  const int jitter = static_cast<unsigned char>(base::random_bytes(1)[0]);
  std::this_thread::sleep_for(std::chrono::microseconds(jitter * 100 * (conflicts - 1)));
}

}  // namespace stipule::storage
