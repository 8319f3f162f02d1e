// Garbage collection in a local table: it archives replaced files, and removes what has left the history.
#include <span>

#include "base/strings.hpp"
#include "storage/local/local_table.hpp"

namespace stipule::storage {

using base::File;
using base::LockMode;
using base::Path;

// One collection. The caller must hold the exclusive lock on the state folder.
class LocalTable::GarbageCollector {
 public:
  // Dead writers are found before the commits are read, so that none of them can commit unseen.
  explicit GarbageCollector(const LocalTable& table)
      : table_(table), abandoned_(find_abandoned_staging(table)), log_(table.commit_log()) {}

  GcResult run(bool ends_history) {
    if (!log_.commits.empty()) {
      find_readers();
      if (ends_history) log_.retention.vacuumed_before = log_.newest();
      archive();
      expire();
    }
    remove_abandoned_staging();
    if (ends_history && result_.retained_commits > 0) table_.end_history_before(log_.newest());
    result_.active_writers = std::ssize(base::list_names(table_.staging_folder()));

    // A first write that failed leaves no state folder behind.
    base::remove_folder_if_empty(table_.staging_folder());
    if (base::list_names(table_.state_folder()) == std::vector{std::string(base::kFormatFileName)}) {
      base::remove_file(table_.state_folder() / base::kFormatFileName);
      base::remove_folder_if_empty(table_.state_folder());
    }
    return result_;
  }

 private:
  // Trying each lock is enough: a reader that locks an old commit after this finds a newer one, and moves to that.
  void find_readers() {
    const auto is_pinned = [](const Path& path) { return !File::open(path).try_lock(LockMode::Exclusive); };
    for (const auto& [number, committed_at] : log_.commits) {
      if (number == log_.newest()) break;
      if (is_pinned(table_.commit_path(number)) || (number == 0 && is_pinned(table_.path())))
        pinned_commits_.push_back(number);
    }
    for (const std::int64_t number : pinned_commits_) {
      const auto commit = table_.read_commit(number);
      for (const DataFile& file : commit->files) pinned_files_.insert(file.path);
    }
  }

  // A reader of a shared folder may have listed external files that only a later commit records.
  [[nodiscard]] bool may_be_read(const DataFile& file, std::int64_t number) const {
    if (pinned_files_.contains(file.path)) return true;
    return !pinned_commits_.empty() && pinned_commits_[0] <= number && file.is_external();
  }

  void archive() {
    for (const std::int64_t number : log_.unarchived()) {
      bool is_done = true;
      for (const DataFile& file : table_.replaced_files(number)) {
        const Path path = table_.path_of(file.path);
        if (base::is_folder(path) || (!base::exists(path) && !base::is_link(path))) continue;
        if (!file.matches_version(version_token_of(path))) continue;
        if (may_be_read(file, number)) {
          is_done = false;
          unmoved_files_.insert(file.path);
        } else {
          archive_file(number, file);
        }
      }
      // The moves are synced before the marker exists, or a file that a power cut brought back would be taken for
      // another tool's.
      sync_dirty_folders();
      if (!is_done) continue;
      log_.archived.insert(number);
      if (is_expiring(number)) continue;
      base::make_folders(table_.history_folder());
      std::ignore = File::open_for_append(table_.history_folder() / archive_marker(number));
    }
  }

  // Whether this collection will remove the commit. Nothing is archived for such a commit, so a vacuum needs no free
  // space.
  [[nodiscard]] bool is_expiring(std::int64_t number) const {
    return number < log_.first_in_history() && (pinned_commits_.empty() || number < pinned_commits_[0]);
  }

  void archive_file(std::int64_t number, const DataFile& file) {
    sync_commits();
    dirty_folders_.insert(table_.path_of(file.path).parent_path());
    if (is_expiring(number)) {
      result_.remove(table_.path_of(file.path));
      return;
    }
    const Path target = table_.history_folder() / archived_path(number, file);
    base::make_folders(target.parent_path());
    const Path source = table_.path_of(file.path);
    if (base::is_link(source)) {
      // A relative link would dangle in the history folder.
      base::remove_file(target);
      base::make_link(base::canonical_path(source), target);
      base::remove_file(source);
    } else {
      base::rename_file(source, target);
    }
    dirty_folders_.insert(target.parent_path());
  }

  // The newest commit must be durable before the files of the one before it are moved or removed.
  void sync_commits() {
    if (!std::exchange(has_synced_commits_, true)) base::sync_folder(table_.commit_path(0).parent_path());
  }

  void sync_dirty_folders() {
    for (const Path& each : dirty_folders_) base::sync_folder(each);
    for (const Path& each : std::exchange(dirty_folders_, {}) | std::views::reverse) {
      for (Path parent = each; parent.native().size() > table_.path().native().size(); parent = parent.parent_path())
        base::remove_folder_if_empty(parent);
    }
  }

  void expire() {
    const std::int64_t first = log_.first_in_history();
    std::int64_t oldest = log_.commits.begin()->first;
    for (; oldest < first && log_.archived.contains(oldest) && !base::contains(pinned_commits_, oldest); ++oldest) {
      sync_commits();
      result_.remove(table_.commit_path(oldest));
    }
    for (const std::string& name : base::list_names(table_.history_folder())) {
      if (archived_commit_number(name) >= oldest) continue;
      const Path path = table_.history_folder() / name;
      is_archive_marker(name) ? base::remove_file(path) : result_.remove(path);
    }
    result_.retained_commits = first - oldest;
    result_.files_in_use = std::ssize(unmoved_files_);
    if (oldest < first) expire_past_readers(first);
    if (oldest == log_.newest()) base::remove_folder_if_empty(table_.history_folder());
  }

  // A reader keeps these expired commits from being removed, but their archived files that no reader pins can go.
  void expire_past_readers(std::int64_t first) {
    const std::set<std::string> archived = table_.archived_files();
    std::set<std::string> in_use;
    for (const std::int64_t number : pinned_commits_) {
      const auto commit = table_.read_commit(number);
      for (const DataFile& file : commit->files) in_use.insert(find_archived(archived, number, file));
    }
    for (const std::string& path : archived) {
      if (in_use.contains(path)) ++result_.files_in_use;
      if (!in_use.contains(path) && archived_commit_number(path) < first)
        result_.remove(table_.history_folder() / path);
    }
  }

  // The files that a dead writer installed are garbage unless it committed them.
  void remove_abandoned_staging() {
    for (const AbandonedStaging& staging : abandoned_) {
      std::set<std::string> garbage(staging.installed_files.begin(), staging.installed_files.end());
      const auto newest = garbage.empty() || log_.commits.empty() ? nullptr : table_.read_commit(log_.newest());
      for (const DataFile& file : newest ? std::span(newest->files) : std::span<const DataFile>())
        garbage.erase(file.path);
      for (const std::string& path : garbage) {
        if (unmoved_files_.contains(path) || base::is_folder(table_.path_of(path))) continue;
        result_.remove(table_.path_of(path));
        if (const Path parent = table_.path_of(path).parent_path(); base::is_folder(parent))
          dirty_folders_.insert(parent);
      }
      sync_dirty_folders();
      result_.remove(staging.folder);
    }
  }

  const LocalTable& table_;
  std::vector<AbandonedStaging> abandoned_;
  CommitLog log_;
  std::vector<std::int64_t> pinned_commits_;  // Replaced commits that a reader pins, ascending.
  std::set<std::string> pinned_files_;        // The files of those commits.
  std::set<std::string> unmoved_files_;       // Replaced files that could not be archived.
  std::set<Path> dirty_folders_;
  bool has_synced_commits_ = false;
  GcResult result_;
};

namespace {

std::optional<File> lock_if_present(const Path& folder) {
  std::optional<File> state_lock = File::open_if_present(folder);
  if (state_lock) state_lock->lock(LockMode::Exclusive);
  return state_lock && state_lock->is_linked() ? std::move(state_lock) : std::nullopt;
}

}  // namespace

bool LocalTable::has_garbage() const {
  if (!base::cached_listing(staging_folder())->names.empty()) return true;
  const CommitLog log = commit_log();
  return log.commits.size() > 1 && (log.commits.begin()->first < log.first_in_history() || !log.unarchived().empty());
}

void LocalTable::collect_garbage() const noexcept {
  try {
    if (const auto state_lock = lock_if_present(state_folder())) std::ignore = GarbageCollector(*this).run(false);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a reader may have no right to write here.
  }
}

GcResult LocalTable::vacuum(const VacuumOptions& /*options*/) const {
  base::check_state_folder(state_folder());
  const auto state_lock = lock_if_present(state_folder());
  GcResult result = state_lock ? GarbageCollector(*this).run(true) : GcResult();
  if (result.files_in_use > 0) {
    result.notes.push_back(
        fmt::format("a reader still holds {}, with any deleted rows; vacuum again when it has finished",
                    base::pluralize(result.files_in_use, "replaced file")));
  } else if (result.retained_commits > 0) {
    result.notes.emplace_back(
        "a reader still holds earlier commits, which name partitions; vacuum again when it has finished");
  }
  return result;
}

}  // namespace stipule::storage
