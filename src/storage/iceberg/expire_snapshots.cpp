// Vacuum for an Iceberg table: it expires old snapshots, and removes the files that only they referred to.
#include <ranges>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/scratch_folder.hpp"
#include "io/table_folders.hpp"
#include "storage/iceberg/iceberg_snapshot.hpp"
#include "storage/iceberg/manifest_file.hpp"
#include "storage/iceberg/retention.hpp"
#include "storage/intent_log.hpp"
#include "storage/s3/s3_table.hpp"

namespace stipule::iceberg {
namespace {

using UrlSet = std::set<std::string>;

// Each lock takes a file descriptor.
constexpr std::size_t kMaxSnapshotLocks = 500;

// Writers spell the URL of one file in several ways.
std::string normalize_url(const std::string& url) {
  const io::Uri uri = io::Uri::of_object(url);
  return uri.is_local() ? base::Path(uri.path).lexically_normal().string() : uri.text();
}

bool is_gc_enabled(const TableMetadata& metadata) { return base::lower(metadata.property("gc.enabled")) != "false"; }

struct ReachableFiles {
  UrlSet metadata;
  UrlSet data;

  void add(const io::ObjectStore& objects, const TableMetadata& table, const Json& snapshot) {
    if (snapshot.contains("manifest-list")) metadata.insert(normalize_url(snapshot.at("manifest-list")));
    for (const Json& list_entry : read_manifest_list(objects, table, snapshot)) {
      if (!metadata.insert(normalize_url(list_entry.at("manifest_path"))).second) continue;
      ManifestReader(objects, table, list_entry).for_each_entry([&](const Json& entry) {
        if (entry.at("status") != kDeleted) data.insert(normalize_url(entry.at("data_file").at("file_path")));
      });
    }
  }

  [[nodiscard]] bool contains(const std::string& url) const { return metadata.contains(url) || data.contains(url); }
};

class ExpireSnapshots {
 public:
  ExpireSnapshots(const IcebergTable& table, const VacuumOptions& options)
      : table_(table), objects_(*table.objects()), sidecar_folder_(table.load()->sidecar_folder()) {
    // The intents are read before the metadata, so that a writer that they show as dead can commit nothing unseen.
    sidecar_files_ = objects_.list(sidecar_folder_);
    intents_ = storage::scan_intents(objects_, sidecar_folder_ + "/staging",
                                     objects_.list(sidecar_folder_ + "/staging"), table.entry().is_remote());
    before_ = table.load();
    const bool can_see_readers = io::local_path(sidecar_folder_).has_value();
    retained_ = retained_snapshots(*before_, options.force);
    const auto grace = options.older_than.value_or(can_see_readers ? std::chrono::seconds(0) : storage::kGracePeriod);
    if (grace.count() > 0) cutoff_ms_ = (base::now() / 1000) - (grace.count() * 1000);
  }

  // Returns nothing if another writer committed first.
  std::optional<storage::GcResult> run() {
    if (!is_gc_enabled(*before_))
      fail_state("the Iceberg table `{}` says `gc.enabled=false`, so none of its files may be removed",
                 table_.identifier());
    TableMetadata after = before_->successor();
    note_deleted_rows(after);
    select_expired(after);
    const bool needs_commit = end_history(after) || !expired_.empty();
    UrlSet garbage = collect_garbage_urls(after);
    storage::IntentLog intent(table_.objects(), sidecar_folder_ + "/staging", base::hex(base::random_bytes(12)));
    if (needs_commit) {
      intent.add({garbage.begin(), garbage.end()});
      CommitRequest request{*before_, std::move(after), intent};
      const auto committed = table_.entry().commit(request);
      // Some catalogs keep a snapshot that has gained a tag since it was read.
      if (!committed ||
          std::ranges::any_of(expired_, [&](std::int64_t id) { return committed->snapshot(id) != nullptr; })) {
        if (!committed && !table_.entry().is_remote()) objects_.remove(request.after.url);
        intent.remove_records();
        return std::nullopt;
      }
      // No requirement can stop a new branch from taking up an expired snapshot's files meanwhile.
      for (const Json& snapshot : committed->json.at("snapshots")) {
        if (before_->snapshot(snapshot.at("snapshot-id")) == nullptr) live_files_.add(objects_, *committed, snapshot);
      }
      std::erase_if(garbage, [&](const std::string& url) { return live_files_.contains(url); });
      // A remote catalog keeps its own log of metadata files.
      for (const Json& each : committed->json.at("metadata-log"))
        garbage.erase(normalize_url(each.at("metadata-file")));
      garbage.erase(normalize_url(committed->url));
    }
    remove_abandoned_temporary_files();
    remove(garbage);
    for (const std::string& url : intents_.records) result_.remove(objects_, url);
    intent.remove_records();
    result_.active_writers = std::ssize(intents_.alive);
    return result_;
  }

 private:
  void note_deleted_rows(TableMetadata& after) {
    const auto current = table_.load_snapshot();
    record_clustering(after, current->files());
    const auto files = std::ranges::count_if(current->files(), [](const auto& file) { return !file.deletes.empty(); });
    if (files == 0) return;
    result_.notes.push_back(fmt::format(
        "kept: the rows that another tool marked as deleted in {}; `compact`, and then `vacuum`, erases them",
        base::pluralize(files, "file")));
  }

  // Returns why the snapshot must stay, or an empty string if it can expire. In that case it locks out new readers.
  [[nodiscard]] std::string reason_to_keep(const Json& snapshot) {
    if (const auto found = retained_.find(snapshot.at("snapshot-id")); found != retained_.end()) return found->second;
    const auto is_recent = [&](const Json& each) {
      const bool is_self_or_successor = &each == &snapshot || predecessor_of(each) == snapshot.at("snapshot-id");
      return is_self_or_successor && each.at("timestamp-ms") > *cutoff_ms_;
    };
    if (cutoff_ms_ && std::ranges::any_of(before_->json.at("snapshots"), is_recent))
      return "replaced too recently for `--older-than`";
    auto list = open_manifest_list(snapshot);
    if (list && !list->try_lock(base::LockMode::Exclusive)) return "held by a reader";
    if (list && locks_.size() < kMaxSnapshotLocks) locks_.push_back(std::move(*list));
    return {};
  }

  void select_expired(TableMetadata& after) {
    const Json* current = before_->current();
    if (current != nullptr) live_files_.add(objects_, *before_, *current);
    const auto current_files = std::ssize(live_files_.data);
    std::map<std::string, std::int64_t> reasons;
    after.json["snapshots"].clear();
    for (const Json& snapshot : before_->json.at("snapshots")) {
      const std::string reason = &snapshot == current ? "" : reason_to_keep(snapshot);
      if (&snapshot != current && reason.empty()) {
        expired_.insert(snapshot.at("snapshot-id").get<std::int64_t>());
        expired_files_.add(objects_, *before_, snapshot);
        continue;
      }
      after.json["snapshots"].push_back(snapshot);
      live_files_.add(objects_, *before_, snapshot);
      if (&snapshot != current) ++reasons[reason];
    }
    result_.files_in_use = std::ssize(live_files_.data) - current_files;
    for (const auto& [reason, count] : reasons) {
      result_.retained_commits += count;
      result_.notes.push_back(
          fmt::format("kept, with any deleted rows: {} {}", base::pluralize(count, "snapshot"), reason));
    }
    if (current != nullptr && exposes_removed_values(objects_, *before_, *current)) {
      result_.notes.emplace_back(
          "kept, with any deleted values: the bounds and partitions of removed files, in the current snapshot's "
          "manifests; `--force` rewrites them");
    }
  }

  // Moves the start of the restorable history to the current snapshot. It returns false if that changes nothing.
  static bool end_history(TableMetadata& after) {
    const Json& log = after.json.at("snapshot-log");
    if (after.json.at("snapshots").size() < 2) return false;
    const std::string start = (log.empty() ? after.json.at("last-updated-ms") : log.back().at("timestamp-ms")).dump();
    return std::exchange(after.json["properties"][kHistoryStartKey], start) != start;
  }

  // Returns the files to remove, and drops the expired snapshots' log entries and statistics from `after`.
  UrlSet collect_garbage_urls(TableMetadata& after) {
    UrlSet garbage = expired_files_.metadata;
    garbage.insert(expired_files_.data.begin(), expired_files_.data.end());
    for (const std::string& url : intents_.files) garbage.insert(normalize_url(url));
    const auto is_expired = [&](const Json& each) {
      return expired_.contains(each.at("snapshot-id").get<std::int64_t>());
    };
    // Iceberg allows no gaps in the snapshot log.
    auto& log = after.json["snapshot-log"].get_ref<Json::array_t&>();
    log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), is_expired).base());
    for (const char* kind : {"statistics", "partition-statistics"}) {
      if (!after.json.value(kind, Json()).is_array()) continue;
      for (const Json& each : after.json.at(kind))
        (is_expired(each) ? garbage : live_files_.metadata).insert(normalize_url(each.at("statistics-path")));
      std::erase_if(after.json[kind].get_ref<Json::array_t&>(), is_expired);
    }
    // A crashed vacuum's intent may name the current metadata file.
    UrlSet& metadata_files = expired_.empty() ? live_files_.metadata : garbage;
    metadata_files.insert(normalize_url(before_->url));
    for (const Json& each : after.json.at("metadata-log"))
      metadata_files.insert(normalize_url(each.at("metadata-file")));
    if (!expired_.empty()) after.json["metadata-log"] = nullptr;
    for (const auto& [path, object] : sidecar_files_.objects) {
      const std::string id = path.substr(0, path.find('/'));
      const auto has_id = [&](const Json& snapshot) { return snapshot.at("snapshot-id").dump() == id; };
      const bool is_needed =
          id == "staging" || intents_.alive.contains(id) || std::ranges::any_of(after.json.at("snapshots"), has_id);
      (is_needed ? live_files_.metadata : garbage).insert(normalize_url(fmt::format("{}/{}", sidecar_folder_, path)));
    }
    std::erase_if(garbage, [&](const std::string& url) { return live_files_.contains(url); });
    return garbage;
  }

  // A manifest's temporary file holds the bounds of rows that may since have been deleted. S3 has no temporary files.
  // The folders stay, since writers hold their name locks on the staging folder.
  void remove_abandoned_temporary_files() {
    const auto table_location = io::local_path(before_->location());
    if (!table_location) return;
    for (const char* folder : {"metadata", "data"}) {
      for (const std::string& name : io::list_files_recursively(*table_location / folder)) {
        const base::Path path = *table_location / folder / name;
        if (base::is_temporary_name(path.filename().string())) result_.remove_if_abandoned(path);
      }
    }
  }

  // Files outside the table's folders are kept: they were added in place, and may belong to something else.
  void remove(const UrlSet& garbage) {
    const std::array roots = {normalize_url(before_->location()), normalize_url(before_->data_folder()),
                              normalize_url(before_->metadata_folder())};
    std::set<base::Path> folders;
    std::int64_t outside_count = 0;
    for (const std::string& url : garbage) {
      const auto* const root =
          std::ranges::find_if(roots, [&](const std::string& each) { return url.starts_with(each + "/"); });
      if (root == roots.end()) {
        ++outside_count;
        continue;
      }
      result_.remove(objects_, url);
      // Hadoop keeps a checksum beside each local file.
      if (const auto path = io::local_path(url))
        result_.remove(path->parent_path() / fmt::format(".{}.crc", path->filename().string()));
      for (base::Path folder = io::local_path(url).value_or("").parent_path(); folder.native().size() > root->size();
           folder = folder.parent_path())
        folders.insert(folder);
    }
    for (const base::Path& folder : folders | std::views::reverse) base::remove_folder_if_empty(folder);
    if (outside_count == 0) return;
    result_.notes.push_back(fmt::format("left alone, with any deleted rows: {} outside the table's own folder",
                                        base::pluralize(outside_count, "replaced file")));
  }

  const IcebergTable& table_;
  const io::ObjectStore& objects_;
  std::string sidecar_folder_;
  io::ObjectListing sidecar_files_;
  storage::IntentScan intents_;
  std::shared_ptr<const TableMetadata> before_;
  std::map<std::int64_t, std::string> retained_;
  std::optional<std::int64_t> cutoff_ms_;
  std::set<std::int64_t> expired_;
  std::vector<base::File> locks_;  // A new reader waits on these, and then finds its snapshot gone.
  ReachableFiles live_files_;
  ReachableFiles expired_files_;
  storage::GcResult result_;
};

}  // namespace

storage::GcResult IcebergTable::vacuum(const VacuumOptions& options) const {
  // If the catalog has no such table, the default location may be another table's. Loading the snapshot also refuses a
  // table that cannot be read.
  const TableMetadata current = load_snapshot()->metadata();
  if (current.url.empty()) return {};
  require_changeable(current);
  for (int conflicts = 0;; storage::back_off_after_conflict(++conflicts, display_name())) {
    const auto gc = base::decode_checked(base_metadata()->url, [&] { return ExpireSnapshots(*this, options).run(); });
    if (gc) return *gc;
  }
}

bool IcebergTable::needs_empty_commit(const VacuumOptions& options) const {
  const auto metadata = load();
  return base::decode_checked(metadata->url, [&] {
    const Json* current = metadata->current();
    if (current == nullptr || !is_gc_enabled(*metadata) || metadata->format_version() == 1) return false;
    // An empty commit is useless if the current snapshot must stay. It would also stop a staged child of that snapshot
    // from being published by a fast-forward.
    for (const auto& [id, reason] : retained_snapshots(*metadata, options.force)) {
      const Json* kept = metadata->snapshot(id);
      const bool is_child = kept != nullptr && kept->value("parent-snapshot-id", Json()) == current->at("snapshot-id");
      if (!options.force && (kept == current || is_child)) return false;
    }
    // An equality delete holds the key of the row that it deleted.
    return exposes_removed_values(*objects(), *metadata, *current) ||
           (has_delete_files(*current) && ScanPlan(*objects(), *metadata, *current).has_dangling_deletes());
  });
}

std::vector<std::string> IcebergTable::stray_files(storage::StrayFileKind kind) const {
  return base::decode_checked(base_metadata()->url, [&] {
    const std::string folder = base_metadata()->data_folder();
    const io::ObjectListing listing = objects()->list(folder);
    const auto metadata = load();
    ReachableFiles reachable;
    for (const Json& snapshot : metadata->json.at("snapshots")) reachable.add(*objects(), *metadata, snapshot);
    std::vector<std::string> strays;
    for (const auto& [path, object] : listing.objects) {
      if (path.ends_with(".crc") && io::is_hidden_path(path)) continue;
      const bool is_candidate =
          path.ends_with(".parquet") || (kind == storage::StrayFileKind::AnyKind && object.bytes > 0);
      if (is_candidate && !reachable.contains(normalize_url(fmt::format("{}/{}", folder, path))))
        strays.push_back(path);
    }
    return strays;
  });
}

}  // namespace stipule::iceberg
