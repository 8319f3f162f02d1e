// Garbage collection in an S3 table. Several writers may run it at once, so every step is idempotent.
#include "base/strings.hpp"
#include "storage/intent_log.hpp"
#include "storage/s3/s3_table.hpp"

namespace stipule::storage {

// S3 cannot move an object, so it is copied and then removed.
void S3Table::archive(const io::ObjectListing& listing, std::int64_t number, bool stays_in_history,
                      GcResult& gc) const {
  io::ObjectInfoCache info_cache(objects());
  info_cache.insert(uri().text(), listing);
  for (const DataFile& file : replaced_files(number)) {
    const std::string url = url_of(file.path);
    const base::FileLocation source = info_cache.locate(url);
    if (source.etag.empty() || !file.matches_version(source.etag)) continue;
    if (!stays_in_history) {
      gc.remove(*objects(), url);
    } else if (objects()->copy(source, history_url(archived_path(number, file)))) {
      objects()->remove(url);
    }
  }
  if (stays_in_history) objects()->write(history_url(archive_marker(number)), "");
}

// The files that a dead writer uploaded are garbage unless it committed them.
void S3Table::remove_abandoned_uploads(const io::ObjectListing& listing, GcResult& gc) const {
  const IntentScan intents = scan_intents(*objects(), url_of("_peql/staging"), listing.under("_peql/staging/"));
  gc.active_writers = std::ssize(intents.alive);
  if (intents.records.empty()) return;
  std::set<std::string> garbage(intents.files.begin(), intents.files.end());
  for (const std::int64_t number : list_commits()) {
    const auto commit = read_commit(number);
    if (!commit) return;  // Another collection is running.
    for (const DataFile& file : commit->files) garbage.erase(url_of(file.path));
  }
  for (const std::string& url : garbage) {
    if (url.starts_with(url_of(""))) gc.remove(*objects(), url);
  }
  for (const std::string& url : intents.records) gc.remove(*objects(), url);
}

GcResult S3Table::run_collection(const io::ObjectListing& listing, const CommitLog& log,
                                 std::chrono::seconds grace) const {
  GcResult gc;
  if (!log.commits.empty()) {
    const std::int64_t oldest = std::min(log.first_in_history(), log.first_within(grace));
    for (const std::int64_t number : log.unarchived()) archive(listing, number, number >= oldest, gc);
    for (const auto& [number, committed_at] : log.commits) {
      if (number < oldest) gc.remove(*objects(), commit_url(number));
    }
    const io::ObjectListing history = listing.under(kHistoryPrefix);
    for (const auto& [path, object] : history.objects) {
      if (archived_commit_number(path) >= oldest) continue;
      if (is_archive_marker(path)) {
        objects()->remove(history_url(path));
      } else {
        gc.remove(*objects(), history_url(path));
      }
    }
    gc.retained_commits = log.newest() - oldest;
  }
  remove_abandoned_uploads(listing, gc);
  return gc;
}

void S3Table::collect_garbage(const io::ObjectListing& listing) const {
  std::ignore = run_collection(listing, commit_log(listing.under("_peql/")), kGracePeriod);
}

// The statistics in an earlier commit's manifest may expose a deleted row, whichever contract it belongs to.
void S3Table::remove_old_manifests(const io::ObjectListing& listing, GcResult& gc) const {
  // Another writer may have committed, and saved its manifest, since the listing.
  const std::vector<std::int64_t> commits = list_commits();
  const auto newest = commits.empty() ? nullptr : read_commit(commits.back());
  const io::ObjectListing manifests = newest ? listing.under(kManifestsPrefix) : io::ObjectListing();
  for (const auto& [name, object] : manifests.objects) {
    const std::string url = url_of(std::string(kManifestsPrefix) + name);
    const auto stored = objects()->read(url);
    if (stored && !manifest_matches_commit(*stored, newest->id)) gc.remove(*objects(), url);
  }
}

GcResult S3Table::vacuum(const VacuumOptions& options) const {
  if (is_single_file()) return {};
  CommitLog log = commit_log();
  // The history ends before the listing is taken, so a restore in another workspace either sees that, or is seen as a
  // writer.
  if (log.commits.size() > 1) end_history_before(log.newest());
  const io::ObjectListing listing = list();
  log = commit_log(listing.under("_peql/"));
  GcResult gc = run_collection(listing, log, options.older_than.value_or(kGracePeriod));
  remove_old_manifests(listing, gc);
  if (gc.retained_commits == 0) return gc;
  const io::ObjectListing history = objects()->list(url_of("_peql/history"));
  gc.files_in_use =
      std::ranges::count_if(history.objects, [](const auto& each) { return !is_archive_marker(each.first); });
  gc.notes.push_back(fmt::format(
      "kept for readers that may still need them: {}, and {} with any deleted rows; vacuum again later, or "
      "with `--older-than 0`",
      base::pluralize(gc.retained_commits, "earlier commit"), base::pluralize(gc.files_in_use, "replaced file")));
  return gc;
}

}  // namespace stipule::storage
