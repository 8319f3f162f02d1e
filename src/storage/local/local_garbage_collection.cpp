// A folder's garbage collection: replaced files go into the history, and what has left the history is removed.
#include <span>

#include "base/strings.hpp"
#include "storage/local/local_table.hpp"

namespace stipule::storage {

using base::File;
using base::Lock;
using base::Path;

// It runs under the exclusive lock on the state folder.
class Folder::Collection {
 public:
  // The leftovers are found before the commits are read: a writer that is gone by now can make no more of them.
  explicit Collection(const Folder& folder)
      : folder_(folder), leftovers_(find_leftovers(folder)), log_(folder.commit_log()) {}

  Sweep run(bool ends_history) {
    if (!log_.commits.empty()) {
      find_readers();
      if (ends_history) log_.retention.vacuumed_before = log_.newest();
      archive();
      expire();
    }
    remove_leftovers();
    if (ends_history && swept_.old_commits > 0) folder_.end_history_before(log_.newest());
    swept_.writers = std::ssize(base::list_names(folder_.staging_folder()));

    // A first write that came to nothing leaves nothing.
    base::remove_folder_if_empty(folder_.staging_folder());
    if (base::list_names(folder_.state_folder()) == std::vector{std::string(base::kMarkerName)}) {
      base::remove_file(folder_.state_folder() / base::kMarkerName);
      base::remove_folder_if_empty(folder_.state_folder());
    }
    return swept_;
  }

 private:
  // Trying the lock is enough: a reader that takes hold from now on finds a newer commit, and moves to that.
  void find_readers() {
    const auto is_held = [](const Path& path) { return !File::open(path).try_lock(Lock::Exclusive); };
    for (const auto& [number, at] : log_.commits) {
      if (number == log_.newest()) break;
      if (is_held(folder_.commit_path(number)) || (number == 0 && is_held(folder_.location()))) held_.push_back(number);
    }
    for (const std::int64_t number : held_) {
      const auto commit = folder_.read_commit(number);
      for (const DataFile& file : commit->files) needed_.insert(file.path);
    }
  }

  // A reader of a folder that another tool fills may have listed files that only a later commit has.
  [[nodiscard]] bool is_needed(const DataFile& file, std::int64_t number) const {
    if (needed_.contains(file.path)) return true;
    return !held_.empty() && held_[0] <= number && file.is_external();
  }

  void archive() {
    for (const std::int64_t number : log_.unarchived()) {
      bool is_done = true;
      for (const DataFile& file : folder_.replaced_files(number)) {
        const Path path = folder_.path_of(file.path);
        if (base::is_folder(path) || (!base::exists(path) && !base::is_link(path))) continue;
        if (!file.has_version(version_of_file(path))) continue;
        if (is_needed(file, number)) {
          is_done = false;
          in_place_.insert(file.path);
        } else {
          move(number, file);
        }
      }
      // Once the marker is there, a file that a power cut brought back would be taken for another tool's.
      finish_moves();
      if (!is_done) continue;
      log_.archived.insert(number);
      if (is_spent(number)) continue;
      base::make_folders(folder_.history_folder());
      std::ignore = File::open_for_append(folder_.history_folder() / archive_marker(number));
    }
  }

  // Such a commit is about to be removed, so nothing is made for it, and a vacuum needs no free space.
  [[nodiscard]] bool is_spent(std::int64_t number) const {
    return number < log_.first_in_history() && (held_.empty() || number < held_[0]);
  }

  void move(std::int64_t number, const DataFile& file) {
    sync_commits();
    touched_.insert(folder_.path_of(file.path).parent_path());
    if (is_spent(number)) {
      swept_.remove(folder_.path_of(file.path));
      return;
    }
    const Path target = folder_.history_folder() / archived_path(number, file);
    base::make_folders(target.parent_path());
    const Path source = folder_.path_of(file.path);
    if (base::is_link(source)) {
      // A relative link would lead nowhere from its new place.
      base::remove_file(target);
      base::make_link(base::resolved(source), target);
      base::remove_file(source);
    } else {
      base::rename_file(source, target);
    }
    touched_.insert(target.parent_path());
  }

  // A commit that has yet to reach the disk must not cost the one before it its files.
  void sync_commits() {
    if (!std::exchange(has_synced_, true)) base::sync_folder(folder_.commit_path(0).parent_path());
  }

  void finish_moves() {
    for (const Path& each : touched_) base::sync_folder(each);
    for (const Path& each : std::exchange(touched_, {}) | std::views::reverse) {
      for (Path above = each; above.native().size() > folder_.location().native().size(); above = above.parent_path())
        base::remove_folder_if_empty(above);
    }
  }

  void expire() {
    const std::int64_t first = log_.first_in_history();
    std::int64_t oldest = log_.commits.begin()->first;
    for (; oldest < first && log_.archived.contains(oldest) && !base::contains(held_, oldest); ++oldest) {
      sync_commits();
      swept_.remove(folder_.commit_path(oldest));
    }
    for (const std::string& name : base::list_names(folder_.history_folder())) {
      if (number_of_archived(name) >= oldest) continue;
      const Path path = folder_.history_folder() / name;
      is_archive_marker(name) ? base::remove_file(path) : swept_.remove(path);
    }
    swept_.old_commits = first - oldest;
    swept_.files_in_use = std::ssize(in_place_);
    if (oldest < first) expire_past_readers(first);
    if (oldest == log_.newest()) base::remove_folder_if_empty(folder_.history_folder());
  }

  // The commits must stay, but not those of their files that no reader has.
  void expire_past_readers(std::int64_t first) {
    const std::set<std::string> archived = folder_.archived_files();
    std::set<std::string> read;
    for (const std::int64_t number : held_) {
      const auto commit = folder_.read_commit(number);
      for (const DataFile& file : commit->files) read.insert(find_archived(archived, number, file));
    }
    for (const std::string& path : archived) {
      if (read.contains(path)) ++swept_.files_in_use;
      if (!read.contains(path) && number_of_archived(path) < first) swept_.remove(folder_.history_folder() / path);
    }
  }

  // The files that a writer placed are garbage unless it committed them.
  void remove_leftovers() {
    for (const Leftover& leftover : leftovers_) {
      std::set<std::string> unwanted(leftover.placed.begin(), leftover.placed.end());
      const auto newest = unwanted.empty() || log_.commits.empty() ? nullptr : folder_.read_commit(log_.newest());
      for (const DataFile& file : newest ? std::span(newest->files) : std::span<const DataFile>())
        unwanted.erase(file.path);
      for (const std::string& path : unwanted) {
        if (in_place_.contains(path) || base::is_folder(folder_.path_of(path))) continue;
        swept_.remove(folder_.path_of(path));
        if (const Path above = folder_.path_of(path).parent_path(); base::is_folder(above)) touched_.insert(above);
      }
      finish_moves();
      swept_.remove(leftover.folder);
    }
  }

  const Folder& folder_;
  std::vector<Leftover> leftovers_;
  CommitLog log_;
  std::vector<std::int64_t> held_;  // The replaced commits that a reader holds, ascending.
  std::set<std::string> needed_;    // Their files.
  std::set<std::string> in_place_;  // The replaced files that could not be moved.
  std::set<Path> touched_;
  bool has_synced_ = false;
  Sweep swept_;
};

namespace {

std::optional<File> lock_if_present(const Path& folder) {
  std::optional<File> state = File::open_if_present(folder);
  if (state) state->lock(Lock::Exclusive);
  return state && state->is_linked() ? std::move(state) : std::nullopt;
}

}  // namespace

bool Folder::has_garbage() const {
  if (!base::list_names(staging_folder()).empty()) return true;
  const CommitLog log = commit_log();
  return log.commits.size() > 1 && (log.commits.begin()->first < log.first_in_history() || !log.unarchived().empty());
}

void Folder::collect_garbage() const noexcept {
  try {
    if (const auto state = lock_if_present(state_folder())) std::ignore = Collection(*this).run(false);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a reader may have no right to write here.
  }
}

Sweep Folder::sweep(const VacuumOptions& /*options*/) const {
  base::check_state_folder(state_folder());
  const auto state = lock_if_present(state_folder());
  return state ? Collection(*this).run(true) : Sweep();
}

}  // namespace stipule::storage
