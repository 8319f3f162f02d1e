#include "storage/native_table.hpp"

#include <charconv>
#include <span>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "storage/staging.hpp"

namespace stipule::storage {
namespace {

constexpr std::int64_t kMostStates = 10;
constexpr std::string_view kMarkerEnding = ".done";
constexpr std::size_t kVersionDigits = 8;

base::Path retention_file(const base::Path& location) { return location / base::kStateFolder / "history.json"; }

bool same_files(const Commit& first, const Commit& second) {
  return first.files.size() == second.files.size() && files_gone(first.files, second.files).empty();
}

// Undoing the engine's changes must not undo the other tool's. Gives the files that it has added since the first state.
std::vector<DataFile> added_externally(std::span<const Commit> states, const base::Path& location) {
  std::vector<DataFile> added;
  bool can_keep = true;
  for (std::size_t i = 1; i < states.size(); ++i) {
    if (states[i].operation != kExternal) continue;
    can_keep = can_keep && files_gone(states[i - 1].files, states[i].files).empty();
    std::ranges::move(files_gone(states[i].files, states[i - 1].files), std::back_inserter(added));
  }
  if (can_keep && files_gone(added, states.back().files).empty()) return added;
  fail(
      ErrorKind::Refused,
      "another tool has changed `{}` since state {}, in a way that a restore would undo; choose a later state, or read "
      "this one with `--as-of`",
      base::printable(location.string()), states[0].number);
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
                  std::max({first_within(retention.period), newest() - kMostStates + 1, retention.vacuumed_before}));
}

std::vector<std::int64_t> CommitLog::unarchived() const {
  std::vector<std::int64_t> numbers;
  for (const auto& [number, at] : commits) {
    if (number != newest() && !archived.contains(number)) numbers.push_back(number);
  }
  return numbers;
}

std::string archive_marker(std::int64_t number) { return fmt::format("{}{}", number, kMarkerEnding); }

bool is_archive_marker(std::string_view path) { return path.ends_with(kMarkerEnding); }

std::string archived_path(std::int64_t number, const DataFile& file) {
  return fmt::format("{}/{}-{}", number, base::sha256_hex(file.path).substr(0, 32),
                     base::sha256_hex(file.version).substr(0, kVersionDigits));
}

std::int64_t number_of_archived(std::string_view path) {
  std::int64_t number = -1;
  std::from_chars(path.data(), path.data() + path.size(), number);
  return number;
}

std::string find_archived(const std::set<std::string>& paths, std::int64_t number, const DataFile& file) {
  std::set<std::int64_t> later;
  // Each step passes over one folder.
  for (auto at = paths.begin(); at != paths.end(); at = paths.upper_bound(at->substr(0, at->find('/')) + "/~")) {
    if (number_of_archived(*at) >= number) later.insert(number_of_archived(*at));
  }
  for (const std::int64_t each : later) {
    std::string wanted = archived_path(each, file);
    if (file.version.empty()) wanted.resize(wanted.size() - kVersionDigits);
    if (const auto found = paths.lower_bound(wanted); found != paths.end() && found->starts_with(wanted)) return *found;
  }
  return {};
}

bool has_files_of(const std::vector<DataFile>& files, const std::string& id) {
  const std::string part = fmt::format("part-{}-", id);
  return std::ranges::any_of(files, [&](const DataFile& file) { return file.path.find(part) != std::string::npos; });
}

std::string NativeTable::read_only_kind() const {
  if (is_single_file()) return "a single file";
  return as_of_ ? "one state of its table" : "";
}

// Other workspaces may have committed since, so it need not be the newest.
bool NativeTable::has_commit(const std::string& id) const {
  while (true) {
    const CommitLog log = commit_log();
    if (log.commits.empty()) return false;
    for (const auto& [number, at] : log.commits | std::views::reverse) {
      const auto commit = read_commit(number);
      if (commit && (commit->id == id || base::find_by(commit->contracts, &ContractCommit::id, id) != nullptr ||
                     has_files_of(commit->files, id)))
        return true;
    }
    // A newer commit, and a vacuum, may have come in between.
    if (commit_log().commits.contains(log.newest())) return false;
  }
}

Retention NativeTable::read_retention() const {
  const auto stored = objects_->read(retention_file(location()));
  if (!stored) return {};
  return stored->decode([](const base::Path&, const base::Json& json) {
    return Retention{std::chrono::seconds(json.at("seconds").get<std::int64_t>()), json.at("vacuumed_before")};
  });
}

void NativeTable::save(const Retention& retention) const {
  base::Json json = base::new_stored();
  json.update({{"seconds", retention.period.count()}, {"vacuumed_before", retention.vacuumed_before}});
  objects_->write(retention_file(location()), base::sealed(json));
}

void NativeTable::keep_history(std::chrono::seconds period) const {
  const CommitLog log = commit_log();
  Retention retention = read_retention();
  retention.period = period;
  // A longer period must not bring back a state whose files have begun to go.
  if (!log.commits.empty()) retention.vacuumed_before = log.first_in_history();
  save(retention);
}

void NativeTable::end_history_before(std::int64_t number) const {
  Retention retention = read_retention();
  if (std::exchange(retention.vacuumed_before, number) < number) save(retention);
}

std::vector<DataFile> NativeTable::replaced_files(std::int64_t number) const {
  const auto before = read_commit(number);
  const auto after = read_commit(number + 1);
  if (!before || !after) return {};
  std::vector<DataFile> gone = files_gone(before->files, after->files);
  if (after->operation == kExternal) std::erase_if(gone, std::mem_fn(&DataFile::is_external));
  return gone;
}

std::vector<DataFile> NativeTable::unarchived_files(const CommitLog& log) const {
  std::vector<DataFile> files;
  for (const std::int64_t number : log.unarchived())
    std::ranges::move(replaced_files(number), std::back_inserter(files));
  return files;
}

std::vector<std::string> NativeTable::strays_among(std::vector<std::string> paths) const {
  const auto newest = snapshot();
  std::set<std::string> known;
  for (const DataFile& file : newest->files()) known.insert(file.path);
  for (const DataFile& file : unarchived_files(commit_log())) known.insert(file.path);
  std::erase_if(paths, [&](const std::string& path) { return known.contains(path); });
  return paths;
}

void NativeTable::require_kept(const CommitLog& log, std::int64_t number) const {
  if (log.commits.contains(number) && number >= log.first_in_history()) return;
  fail_invalid("the history of `{}` has no state {}; `stipule history` lists those that it has",
               base::printable(location().string()), number);
}

std::vector<Commit> NativeTable::states(const Snapshot& current) const {
  std::vector<Commit> all;
  const auto add = [&](Commit state) {
    // A commit that only takes up a number keeps the id of the one before.
    if (!all.empty() && all.back().id == state.id && state.is_recorded) all.pop_back();
    if (state.written_at || !state.files.empty()) all.push_back(std::move(state));
  };
  const CommitLog log = commit_log();
  if (!current.commit() || log.commits.empty()) return all;
  for (std::int64_t number = log.first_in_history(); number <= current.commit()->number; ++number) {
    const auto commit = log.commits.contains(number) ? read_commit(number) : nullptr;
    if (!commit) continue;
    Commit state = *commit;
    state.committed_at = state.committed_at.value_or(log.commits.at(number));
    add(std::move(state));
  }
  if (current.commit()->is_recorded) return all;
  Commit present = *current.commit();
  present.number = current.state_id();
  present.committed_at = std::max(last_write_time(current), all.empty() ? 0 : *all.back().committed_at);
  add(std::move(present));
  return all;
}

std::vector<TableSnapshot> NativeTable::history() const {
  const auto current = snapshot();
  if (!current->commit()) return Binding::history();
  std::vector<TableSnapshot> all;
  for (const Commit& state : states(*current)) {
    const bool is_external = state.number == 0 || state.operation == kExternal;
    all.push_back({.snapshot_id = state.number,
                   .parent_id = all.empty() ? std::nullopt : std::optional(all.back().snapshot_id),
                   .committed_at = Time(std::chrono::microseconds(*state.committed_at)),
                   .operation = is_external               ? std::string(kExternal)
                                : state.operation.empty() ? "write"
                                                          : state.operation,
                   .rows = rows_in(state.files),
                   .files = std::ssize(state.files),
                   .is_current = state.number == current->state_id(),
                   .by_stipule = !is_external});
  }
  return all;
}

std::optional<std::int64_t> NativeTable::previous_state() const {
  const std::vector<Commit> all = states(*snapshot());
  for (std::size_t i = all.size(); i-- > 1;) {
    if (all[i].operation != kExternal && !same_files(all[i - 1], all[i])) return all[i - 1].number;
  }
  return {};
}

// Files come back under new names, so a name that has been replaced never needs to stay.
Edit NativeTable::restoring(const Snapshot& current, const std::shared_ptr<const Snapshot>& earlier,
                            const std::string& id) const {
  const std::vector<Commit> all = states(current);
  const auto first = std::ranges::find(all, earlier->state_id(), &Commit::number);
  if (first == all.end()) require_kept({}, earlier->state_id());
  const std::vector<DataFile> added = added_externally({first, all.end()}, location());
  std::set<std::string> arrived;
  for (const DataFile& file : added) arrived.insert(file.path);
  std::set<std::string> gone;
  for (const DataFile& file : files_gone(earlier->files(), current.files())) gone.insert(file.path);

  Edit edit{.written_at = added.empty() ? last_write_time(*earlier) : last_write_time(current), .restores = earlier};
  for (DataFile file : earlier->files()) {
    if (gone.contains(file.path)) {
      if (!earlier->stamp(file.path))
        fail_invalid("`{}` of state {} is missing", base::printable(file.path), earlier->state_id());
      const base::Place kept = earlier->place(file.path);
      if (file.is_external()) file.sources = {file.path};
      if (std::ranges::any_of(file.sources, [&](const std::string& path) { return arrived.contains(path); })) {
        fail(ErrorKind::Refused, "another tool has written `{}` again since state {}; choose a later state",
             base::printable(file.path), earlier->state_id());
      }
      file.path =
          fmt::format("{}part-{}-{:04}.parquet", file.path.substr(0, file.path.rfind('/') + 1), id, edit.added.size());
      file.version.clear();
      edit.added.push_back({.file = file, .copy_of = kept});
    }
    edit.restored_files.push_back(std::move(file));
  }
  edit.restored_files.insert(edit.restored_files.end(), added.begin(), added.end());
  return edit;
}

}  // namespace stipule::storage
