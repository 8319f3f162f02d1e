// Garbage collection on S3. Several writers may be at it at once, so each step can be done twice.
#include "base/strings.hpp"
#include "storage/intent_log.hpp"
#include "storage/s3/s3_table.hpp"

namespace stipule::storage {

// S3 cannot move an object, so it is copied and then removed.
void S3Prefix::archive(const Listing& listing, std::int64_t number, bool is_kept, Sweep& swept) const {
  FileIndex index(objects());
  index.learn(location(), listing);
  for (const DataFile& file : replaced_files(number)) {
    const std::string url = url_of(file.path);
    const base::Place place = index.place(url);
    if (place.etag.empty() || !file.has_version(place.etag)) continue;
    if (!is_kept) {
      objects()->remove(url, swept);
    } else if (objects()->copy(place, history_url(archived_path(number, file)))) {
      objects()->remove(url);
    }
  }
  if (is_kept) objects()->write(history_url(archive_marker(number)), "");
}

// What a crashed writer uploaded is garbage unless it was committed.
void S3Prefix::remove_leftovers(const Listing& listing, Sweep& swept) const {
  const Intents intents = find_intents(*objects(), url_of("_peql/staging"), listing.beneath("_peql/staging/"));
  swept.writers = std::ssize(intents.alive);
  if (intents.records.empty()) return;
  std::set<std::string> unwanted(intents.files.begin(), intents.files.end());
  for (const std::int64_t number : list_commits()) {
    const auto commit = read_commit(number);
    if (!commit) return;  // Another is at this work.
    for (const DataFile& file : commit->files) unwanted.erase(url_of(file.path));
  }
  for (const std::string& url : unwanted) {
    if (url.starts_with(url_of(""))) objects()->remove(url, swept);
  }
  for (const std::string& url : intents.records) objects()->remove(url, swept);
}

Sweep S3Prefix::collect(const Listing& listing, const CommitLog& log, std::chrono::seconds grace) const {
  Sweep swept;
  if (!log.commits.empty()) {
    const std::int64_t oldest = std::min(log.first_in_history(), log.first_within(grace));
    for (const std::int64_t number : log.unarchived()) archive(listing, number, number >= oldest, swept);
    for (const auto& [number, at] : log.commits) {
      if (number < oldest) objects()->remove(commit_url(number), swept);
    }
    const Listing history = listing.beneath(kHistory);
    for (const auto& [path, object] : history.objects) {
      if (number_of_archived(path) >= oldest) continue;
      if (is_archive_marker(path)) {
        objects()->remove(history_url(path));
      } else {
        objects()->remove(history_url(path), swept);
      }
    }
    swept.old_commits = log.newest() - oldest;
  }
  remove_leftovers(listing, swept);
  return swept;
}

void S3Prefix::collect_garbage(const Listing& listing) const {
  std::ignore = collect(listing, commit_log(listing.beneath("_peql/")), kGracePeriod);
}

// A manifest of an earlier commit may quote a deleted row in its statistics, whichever contract it belongs to.
void S3Prefix::remove_old_manifests(const Listing& listing, Sweep& swept) const {
  const auto newest = snapshot()->commit();
  const Listing manifests = newest ? listing.beneath(kManifests) : Listing();
  for (const auto& [name, object] : manifests.objects) {
    const std::string url = url_of(std::string(kManifests) + name);
    const auto stored = objects()->read(url);
    if (stored && !is_of_commit(*stored, newest->id)) objects()->remove(url, swept);
  }
}

Sweep S3Prefix::sweep(const VacuumOptions& options) const {
  if (is_single_file()) return {};
  CommitLog log = commit_log();
  // Before the listing: a restore from another workspace then either sees this, or is seen as a writer.
  if (log.commits.size() > 1) end_history_before(log.newest());
  const Listing listing = list();
  log = commit_log(listing.beneath("_peql/"));
  Sweep swept = collect(listing, log, options.older_than.value_or(kGracePeriod));
  remove_old_manifests(listing, swept);
  if (swept.old_commits == 0) return swept;
  const Listing history = objects()->list(url_of("_peql/history"));
  swept.files_in_use =
      std::ranges::count_if(history.objects, [](const auto& each) { return !is_archive_marker(each.first); });
  swept.notes.push_back(fmt::format(
      "kept for readers that may still need them: {}, and {} with any deleted rows; vacuum again later, or "
      "with `--older-than 0`",
      base::counted(swept.old_commits, "earlier commit"), base::counted(swept.files_in_use, "replaced file")));
  return swept;
}

}  // namespace stipule::storage
