// Vacuuming an Iceberg table: old snapshots expire, and the files that only they reached are removed.
#include <ranges>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/scratch_folder.hpp"
#include "storage/iceberg/manifest_file.hpp"
#include "storage/iceberg/retention.hpp"
#include "storage/iceberg/iceberg_snapshot.hpp"
#include "storage/intent_log.hpp"
#include "storage/s3/s3_table.hpp"

namespace stipule::iceberg {
namespace {

using Urls = std::set<std::string>;

// Each takes an open file.
constexpr std::size_t kMostLocks = 500;

// Writers spell the URL of one file in several ways.
std::string plain(const std::string& url) {
  const auto path = storage::local_path(url);
  return path ? path->lexically_normal().string() : "s3" + url.substr(url.find("://"));
}

bool allows_removal(const Metadata& metadata) { return base::lower(metadata.property("gc.enabled")) != "false"; }

struct Reach {
  Urls metadata;
  Urls data;

  void add(const storage::Objects& objects, const Json& snapshot) {
    metadata.insert(plain(snapshot.at("manifest-list")));
    for (const Json& listed : read_manifest_list(objects, snapshot)) {
      if (!metadata.insert(plain(listed.at("manifest_path"))).second) continue;
      const ManifestFile manifest = ManifestFile::read(objects, listed);
      for (const Json& entry : manifest.entries()) data.insert(plain(entry.at("data_file").at("file_path")));
    }
  }

  [[nodiscard]] bool has(const std::string& url) const { return metadata.contains(url) || data.contains(url); }
};

class Expiry {
 public:
  Expiry(const Table& table, const VacuumOptions& options)
      : table_(table), objects_(*table.objects()), own_folder_(table.load()->own_folder()) {
    // In this order: a writer that is gone by the time that the metadata is read can add nothing to it.
    own_files_ = objects_.list(own_folder_);
    intents_ = storage::find_intents(objects_, own_folder_ + "/staging", objects_.list(own_folder_ + "/staging"));
    before_ = table.load();
    const bool sees_readers = storage::local_path(own_folder_).has_value();
    retained_ = retained_snapshots(*before_, options.force);
    const auto grace = options.older_than.value_or(sees_readers ? std::chrono::seconds(0) : storage::kGracePeriod);
    if (grace.count() > 0) cutoff_ms_ = (base::now() / 1000) - (grace.count() * 1000);
  }

  // Empty after a lost race.
  std::optional<storage::Sweep> run() {
    if (!allows_removal(*before_))
      fail_invalid("the Iceberg table `{}` says `gc.enabled=false`, so none of its files may be removed",
                   table_.entry().identifier());
    Metadata after = before_->successor();
    record_clustering(after, table_.version()->files());
    choose(after);
    const bool changes = end_history(after) || !expired_.empty();
    const Urls unwanted = unwanted_files(after);
    storage::Intent intent(table_.objects(), own_folder_ + "/staging", base::hex(base::random_bytes(12)));
    if (changes) {
      std::vector<std::string> touched(unwanted.begin(), unwanted.end());
      touched.push_back(after.url);
      intent.add(touched);
      objects_.write(after.url, base::compact(after.json));
      if (!table_.entry().swap(before_->url, after.url)) {
        objects_.remove(after.url);
        intent.forget();
        return std::nullopt;
      }
    }
    remove_abandoned_drafts();
    remove(unwanted);
    for (const std::string& url : intents_.records) objects_.remove(url, swept_);
    intent.forget();
    swept_.writers = std::ssize(intents_.alive);
    return swept_;
  }

 private:
  // Why it must stay; empty if it need not.
  [[nodiscard]] std::string reason_to_keep(const Json& snapshot) {
    if (const auto found = retained_.find(snapshot.at("snapshot-id")); found != retained_.end()) return found->second;
    const auto is_recent = [&](const Json& each) {
      const bool follows = &each == &snapshot || predecessor_of(each) == snapshot.at("snapshot-id");
      return follows && each.at("timestamp-ms") > *cutoff_ms_;
    };
    if (cutoff_ms_ && std::ranges::any_of(before_->json.at("snapshots"), is_recent))
      return "replaced too recently for `--older-than`";
    auto list = open_list(snapshot);
    if (list && !list->try_lock(base::Lock::Exclusive)) return "held by a reader";
    if (list && locks_.size() < kMostLocks) locks_.push_back(std::move(*list));
    return {};
  }

  void choose(Metadata& after) {
    const Json* current = before_->current();
    if (current != nullptr) kept_.add(objects_, *current);
    const auto current_files = std::ssize(kept_.data);
    std::map<std::string, std::int64_t> reasons;
    after.json["snapshots"].clear();
    for (const Json& snapshot : before_->json.at("snapshots")) {
      const std::string reason = &snapshot == current ? "" : reason_to_keep(snapshot);
      if (&snapshot != current && reason.empty()) {
        expired_.insert(snapshot.at("snapshot-id").get<std::int64_t>());
        released_.add(objects_, snapshot);
        continue;
      }
      after.json["snapshots"].push_back(snapshot);
      kept_.add(objects_, snapshot);
      if (&snapshot != current) ++reasons[reason];
    }
    swept_.files_in_use = std::ssize(kept_.data) - current_files;
    for (const auto& [reason, count] : reasons) {
      swept_.old_commits += count;
      swept_.notes.push_back(
          fmt::format("kept, with any deleted rows: {} {}", base::counted(count, "snapshot"), reason));
    }
    if (current != nullptr && quotes_removed_rows(objects_, *current)) {
      swept_.notes.emplace_back(
          "kept, with any deleted values: the bounds and partitions of removed files, in the current snapshot's "
          "manifests; `--force` rewrites them");
    }
  }

  // False if there is nothing new to record.
  static bool end_history(Metadata& after) {
    const Json& log = after.json.at("snapshot-log");
    if (after.json.at("snapshots").size() < 2) return false;
    const std::string start = (log.empty() ? after.json.at("last-updated-ms") : log.back().at("timestamp-ms")).dump();
    return std::exchange(after.json["properties"][kHistoryStartKey], start) != start;
  }

  // Also takes what concerns the expired snapshots out of the metadata.
  Urls unwanted_files(Metadata& after) {
    Urls unwanted = released_.metadata;
    unwanted.insert(released_.data.begin(), released_.data.end());
    for (const std::string& url : intents_.files) unwanted.insert(plain(url));
    const auto is_expired = [&](const Json& each) {
      return expired_.contains(each.at("snapshot-id").get<std::int64_t>());
    };
    // The log may have no gaps.
    auto& log = after.json["snapshot-log"].get_ref<Json::array_t&>();
    log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), is_expired).base());
    for (const char* kind : {"statistics", "partition-statistics"}) {
      if (!after.json.value(kind, Json()).is_array()) continue;
      for (const Json& each : after.json.at(kind))
        (is_expired(each) ? unwanted : kept_.metadata).insert(plain(each.at("statistics-path")));
      std::erase_if(after.json[kind].get_ref<Json::array_t&>(), is_expired);
    }
    // This log ends with the current metadata, which the intent of a vacuum that crashed may name.
    for (const Json& each : after.json.at("metadata-log"))
      (expired_.empty() ? kept_.metadata : unwanted).insert(plain(each.at("metadata-file")));
    if (!expired_.empty()) after.json["metadata-log"].clear();
    for (const auto& [path, object] : own_files_.objects) {
      const std::string id = path.substr(0, path.find('/'));
      const auto is_its = [&](const Json& snapshot) { return snapshot.at("snapshot-id").dump() == id; };
      const bool is_needed =
          id == "staging" || intents_.alive.contains(id) || std::ranges::any_of(after.json.at("snapshots"), is_its);
      (is_needed ? kept_.metadata : unwanted).insert(plain(fmt::format("{}/{}", own_folder_, path)));
    }
    std::erase_if(unwanted, [&](const std::string& url) { return kept_.has(url); });
    return unwanted;
  }

  // A manifest's draft holds the bounds of rows that may since have been deleted. S3 has no drafts.
  // Their folders stay, since writers hold their claims on the one for staging.
  void remove_abandoned_drafts() {
    const auto home = storage::local_path(before_->location());
    if (!home) return;
    for (const char* folder : {"metadata", "data"}) {
      for (const std::string& name : io::files_beneath(*home / folder)) {
        const base::Path path = *home / folder / name;
        if (base::is_temporary_name(path.filename().string()) && !base::Claim::exists_on(path)) swept_.remove(path);
      }
    }
  }

  // Files elsewhere were added to the table as they were, and may be part of something else.
  void remove(const Urls& unwanted) {
    const std::string home = plain(before_->location());
    std::set<base::Path> folders;
    std::int64_t elsewhere = 0;
    for (const std::string& url : unwanted) {
      if (!url.starts_with(home + "/")) {
        ++elsewhere;
        continue;
      }
      objects_.remove(url, swept_);
      for (base::Path folder = storage::local_path(url).value_or("").parent_path();
           folder.native().size() > home.size(); folder = folder.parent_path())
        folders.insert(folder);
    }
    for (const base::Path& folder : folders | std::views::reverse) base::remove_folder_if_empty(folder);
    if (elsewhere == 0) return;
    swept_.notes.push_back(fmt::format("left alone, with any deleted rows: {} outside the table's own folder",
                                       base::counted(elsewhere, "replaced file")));
  }

  const Table& table_;
  const storage::Objects& objects_;
  std::string own_folder_;
  storage::Listing own_files_;
  storage::Intents intents_;
  std::shared_ptr<const Metadata> before_;
  std::map<std::int64_t, std::string> retained_;
  std::optional<std::int64_t> cutoff_ms_;
  std::set<std::int64_t> expired_;
  std::vector<base::File> locks_;  // A reader that comes now waits, and then finds its snapshot gone.
  Reach kept_;
  Reach released_;
  storage::Sweep swept_;
};

}  // namespace

storage::Sweep Table::sweep(const VacuumOptions& options) const {
  // With no table in the catalog, its folder may be that of another. One that cannot be read is refused here.
  if (version()->metadata().url.empty()) return {};
  for (int races_lost = 0;; storage::back_off(++races_lost, location())) {
    const auto swept = base::decoding(first_loaded()->url, [&] { return Expiry(*this, options).run(); });
    if (swept) return *swept;
  }
}

bool Table::needs_empty_commit(const VacuumOptions& options) const {
  const auto metadata = load();
  return base::decoding(metadata->url, [&] {
    const Json* current = metadata->current();
    if (current == nullptr || !allows_removal(*metadata)) return false;
    // It would not help if the current snapshot had to stay, and a staged child of that could no longer be published
    // by a fast-forward.
    for (const auto& [id, reason] : retained_snapshots(*metadata, options.force)) {
      const Json* kept = metadata->snapshot(id);
      const bool is_child = kept != nullptr && kept->value("parent-snapshot-id", Json()) == current->at("snapshot-id");
      if (!options.force && (kept == current || is_child)) return false;
    }
    return quotes_removed_rows(*objects_, *current);
  });
}

std::vector<std::string> Table::stray_files(storage::Strays kind) const {
  return base::decoding(first_loaded()->url, [&] {
    const std::string folder = first_loaded()->location() + "/data";
    const storage::Listing listing = objects_->list(folder);
    const auto metadata = load();
    Reach reach;
    for (const Json& snapshot : metadata->json.at("snapshots")) reach.add(*objects_, snapshot);
    std::vector<std::string> strays;
    for (const auto& [path, object] : listing.objects) {
      const bool counts = path.ends_with(".parquet") || (kind == storage::Strays::AnyKind && object.bytes > 0);
      if (counts && !reach.has(plain(fmt::format("{}/{}", folder, path)))) strays.push_back(path);
    }
    return strays;
  });
}

}  // namespace stipule::iceberg
