#include "storage/native_table.hpp"

#include <charconv>
#include <span>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "storage/staging.hpp"

namespace stipule::storage {
namespace {

constexpr std::int64_t kMaxSnapshots = 10;
constexpr std::string_view kArchiveMarkerSuffix = ".done";
constexpr std::size_t kVersionDigits = 8;

std::string retention_file(const TableLocation& location) {
  return (location.uri / base::kStateFolder / "history.json").text();
}

bool same_files(const Commit& first, const Commit& second) {
  return first.files.size() == second.files.size() && file_difference(first.files, second.files).empty();
}

// Returns the files that another tool has added since the first commit. A restore must not undo that tool's changes, so
// this throws if they cannot be kept.
std::vector<DataFile> added_externally(std::span<const Commit> commits, const std::string& table) {
  std::vector<DataFile> added;
  bool can_keep = true;
  for (std::size_t i = 1; i < commits.size(); ++i) {
    if (commits[i].operation != kExternalOperation) continue;
    can_keep = can_keep && file_difference(commits[i - 1].files, commits[i].files).empty();
    std::ranges::move(file_difference(commits[i].files, commits[i - 1].files), std::back_inserter(added));
  }
  if (can_keep && file_difference(added, commits.back().files).empty()) return added;
  fail(
      ErrorCode::Refused,
      "another tool has changed `{}` since state {}, in a way that a restore would undo; choose a later state, or read "
      "this one with `--as-of`",
      table, commits[0].number);
}

}  // namespace

std::int64_t CommitLog::first_within(std::chrono::seconds period) const {
  auto first = commits.begin();
  while (std::next(first) != commits.end() &&
         (period.count() == 0 || std::chrono::microseconds(now - std::next(first)->second) >= period))
    ++first;
  return first->first;
}

std::int64_t CommitLog::first_in_history() const {
  return std::min(newest(),
                  std::max({first_within(retention.period), newest() - kMaxSnapshots + 1, retention.vacuumed_before}));
}

std::vector<std::int64_t> CommitLog::unarchived() const {
  std::vector<std::int64_t> numbers;
  for (const auto& [number, committed_at] : commits) {
    if (number != newest() && !archived.contains(number)) numbers.push_back(number);
  }
  return numbers;
}

std::string archive_marker(std::int64_t number) { return fmt::format("{}{}", number, kArchiveMarkerSuffix); }

bool is_archive_marker(std::string_view path) { return path.ends_with(kArchiveMarkerSuffix); }

std::string archived_path(std::int64_t number, const DataFile& file) {
  return fmt::format("{}/{}-{}", number, base::sha256_hex(file.path).substr(0, 32),
                     base::sha256_hex(file.version).substr(0, kVersionDigits));
}

std::int64_t archived_commit_number(std::string_view path) {
  std::int64_t number = -1;
  std::from_chars(path.data(), path.data() + path.size(), number);
  return number;
}

std::string find_archived(const std::set<std::string>& paths, std::int64_t number, const DataFile& file) {
  std::set<std::int64_t> later;
  // Each step skips to the next commit's folder.
  for (auto entry = paths.begin(); entry != paths.end();
       entry = paths.upper_bound(entry->substr(0, entry->find('/')) + "/~")) {
    if (archived_commit_number(*entry) >= number) later.insert(archived_commit_number(*entry));
  }
  for (const std::int64_t each : later) {
    std::string expected = archived_path(each, file);
    if (file.version.empty()) expected.resize(expected.size() - kVersionDigits);
    if (const auto found = paths.lower_bound(expected); found != paths.end() && found->starts_with(expected))
      return *found;
  }
  return {};
}

bool has_files_staged_by(const std::vector<DataFile>& files, const std::string& id) {
  const std::string part = fmt::format("part-{}-", id);
  return std::ranges::any_of(files, [&](const DataFile& file) { return file.path.find(part) != std::string::npos; });
}

std::string NativeTable::read_only_reason() const {
  if (is_single_file()) return "a single file, which can only be read; a write needs a folder";
  return as_of_ ? "one state of its table, which can only be read" : "";
}

// The whole log is searched, since other workspaces may have committed since.
bool NativeTable::confirm_commit(const std::string& id) const {
  while (true) {
    const CommitLog log = commit_log();
    if (log.commits.empty()) return false;
    for (const auto& [number, committed_at] : log.commits | std::views::reverse) {
      const auto commit = read_commit(number);
      if (commit && (commit->id == id || base::find_by(commit->contracts, &ContractCommit::id, id) != nullptr ||
                     has_files_staged_by(commit->files, id)))
        return true;
    }
    // The search is repeated if a newer commit and a vacuum came during it.
    if (commit_log().commits.contains(log.newest())) return false;
  }
}

HistoryRetention NativeTable::read_retention() const {
  const auto stored = objects_->read(retention_file(location()));
  if (!stored) return {};
  return stored->decode([](const base::Path&, const base::Json& json) {
    return HistoryRetention{std::chrono::seconds(json.at("seconds").get<std::int64_t>()), json.at("vacuumed_before")};
  });
}

void NativeTable::write_retention(const HistoryRetention& retention) const {
  base::Json json = base::new_state_json();
  json.update({{"seconds", retention.period.count()}, {"vacuumed_before", retention.vacuumed_before}});
  objects_->write(retention_file(location()), base::with_checksum(json));
}

void NativeTable::keep_history(std::chrono::seconds period) const {
  const CommitLog log = commit_log();
  HistoryRetention retention = read_retention();
  retention.period = period;
  // A longer period must not bring back a snapshot whose files may already have been removed.
  if (!log.commits.empty()) retention.vacuumed_before = log.first_in_history();
  write_retention(retention);
}

void NativeTable::end_history_before(std::int64_t number) const {
  HistoryRetention retention = read_retention();
  if (std::exchange(retention.vacuumed_before, number) < number) write_retention(retention);
}

std::vector<DataFile> NativeTable::replaced_files(std::int64_t number) const {
  const auto before = read_commit(number);
  const auto after = read_commit(number + 1);
  if (!before || !after) return {};
  std::vector<DataFile> removed = file_difference(before->files, after->files);
  if (after->operation == kExternalOperation) std::erase_if(removed, std::mem_fn(&DataFile::is_external));
  return removed;
}

std::vector<DataFile> NativeTable::unarchived_files(const CommitLog& log) const {
  std::vector<DataFile> files;
  for (const std::int64_t number : log.unarchived())
    std::ranges::move(replaced_files(number), std::back_inserter(files));
  return files;
}

std::vector<std::string> NativeTable::filter_strays(std::vector<std::string> paths) const {
  const auto newest = open_snapshot();
  std::set<std::string> table_paths;
  for (const DataFile& file : newest->files()) table_paths.insert(file.path);
  for (const DataFile& file : unarchived_files(commit_log())) table_paths.insert(file.path);
  std::erase_if(paths, [&](const std::string& path) { return table_paths.contains(path); });
  return paths;
}

void NativeTable::require_in_history(const CommitLog& log, std::int64_t number) const {
  if (log.commits.contains(number) && number >= log.first_in_history()) return;
  fail_request("the history of `{}` has no state {}; `stipule history` lists those that it has", display_name(),
               number);
}

std::vector<Commit> NativeTable::history_commits(const Snapshot& current) const {
  std::vector<Commit> all;
  const auto add = [&](Commit snapshot_commit) {
    // A fencing commit, which only takes up a number, keeps the id of the commit before it.
    if (!all.empty() && all.back().id == snapshot_commit.id && snapshot_commit.is_recorded) all.pop_back();
    if (snapshot_commit.written_at || !snapshot_commit.files.empty()) all.push_back(std::move(snapshot_commit));
  };
  const CommitLog log = commit_log();
  if (!current.commit() || log.commits.empty()) return all;
  for (std::int64_t number = log.first_in_history(); number <= current.commit()->number; ++number) {
    const auto commit = log.commits.contains(number) ? read_commit(number) : nullptr;
    if (!commit) continue;
    Commit snapshot_commit = *commit;
    snapshot_commit.committed_at = snapshot_commit.committed_at.value_or(log.commits.at(number));
    add(std::move(snapshot_commit));
  }
  if (current.commit()->is_recorded) return all;
  Commit unrecorded = *current.commit();
  unrecorded.number = current.snapshot_id();
  unrecorded.committed_at = std::max(last_write_time(current), all.empty() ? 0 : *all.back().committed_at);
  add(std::move(unrecorded));
  return all;
}

std::vector<TableSnapshot> NativeTable::history() const {
  const auto current = open_snapshot();
  if (!current->commit()) return TableFormat::history();
  std::vector<TableSnapshot> all;
  for (const Commit& snapshot_commit : history_commits(*current)) {
    const bool is_external = snapshot_commit.number == 0 || snapshot_commit.operation == kExternalOperation;
    all.push_back({.snapshot_id = snapshot_commit.number,
                   .parent_id = all.empty() ? std::nullopt : std::optional(all.back().snapshot_id),
                   .committed_at = Time(std::chrono::microseconds(*snapshot_commit.committed_at)),
                   .operation = is_external                         ? std::string(kExternalOperation)
                                : snapshot_commit.operation.empty() ? "write"
                                                                    : snapshot_commit.operation,
                   .rows = total_rows(snapshot_commit.files),
                   .files = std::ssize(snapshot_commit.files),
                   .is_current = snapshot_commit.number == current->snapshot_id(),
                   .by_stipule = !is_external});
  }
  return all;
}

std::optional<std::int64_t> NativeTable::previous_snapshot_id() const {
  const std::vector<Commit> all = history_commits(*open_snapshot());
  for (std::size_t i = all.size(); i-- > 1;) {
    if (all[i].operation != kExternalOperation && !same_files(all[i - 1], all[i])) return all[i - 1].number;
  }
  return {};
}

// Files are restored under new names, so that a replaced name never returns, and its removal cannot race with a
// restore.
SnapshotUpdate NativeTable::plan_restore(const Snapshot& current, const std::shared_ptr<const Snapshot>& target,
                                         const std::string& id) const {
  const std::vector<Commit> all = history_commits(current);
  const auto first = std::ranges::find(all, target->snapshot_id(), &Commit::number);
  if (first == all.end()) require_in_history({}, target->snapshot_id());
  const std::vector<DataFile> added = added_externally({first, all.end()}, display_name());
  std::set<std::string> added_paths;
  for (const DataFile& file : added) added_paths.insert(file.path);
  std::set<std::string> removed;
  for (const DataFile& file : file_difference(target->files(), current.files())) removed.insert(file.path);

  SnapshotUpdate update{.written_at = added.empty() ? last_write_time(*target) : last_write_time(current),
                        .restore_target = target};
  for (DataFile file : target->files()) {
    if (removed.contains(file.path)) {
      if (!target->file_version(file.path))
        fail_state("`{}` of state {} is missing", base::printable(file.path), target->snapshot_id());
      const base::FileLocation archived = target->locate(file.path);
      if (file.is_external()) file.sources = {file.path};
      if (std::ranges::any_of(file.sources, [&](const std::string& path) { return added_paths.contains(path); })) {
        fail(ErrorCode::Refused, "another tool has written `{}` again since state {}; choose a later state",
             base::printable(file.path), target->snapshot_id());
      }
      file.path = fmt::format("{}part-{}-{:04}.parquet", file.path.substr(0, file.path.rfind('/') + 1), id,
                              update.added.size());
      file.version.clear();
      update.added.push_back({.file = file, .copy_of = archived});
    }
    update.restored_files.push_back(std::move(file));
  }
  update.restored_files.insert(update.restored_files.end(), added.begin(), added.end());
  return update;
}

}  // namespace stipule::storage
