#include "storage/s3/s3_table.hpp"

#include <charconv>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "io/table_folders.hpp"

namespace stipule::storage {
namespace {

// When each was made, by number.
std::map<std::int64_t, std::int64_t> commits_in(const Listing& folder) {
  std::map<std::int64_t, std::int64_t> commits;
  for (const auto& [name, object] : folder.objects) {
    std::int64_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (commit_name(number) == name) commits[number] = object.modified;
  }
  return commits;
}

bool is_state(const std::string& path) { return base::contains(base::split(path, '/'), base::kStateFolder); }

// Hive, Trino and Athena number their files, and give them no ending. Looking into each would cost a request.
bool is_named_as_data(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  const bool is_numbered = !std::ranges::search_n(name, 5, true, {}, base::is_digit).empty();
  return name.ends_with(".parquet") || (is_numbered && name.find('.') == std::string::npos);
}

std::set<std::string> archived_in(const Listing& history) {
  std::set<std::string> paths;
  for (const auto& [path, object] : history.objects) {
    if (!is_archive_marker(path)) paths.insert(path);
  }
  return paths;
}

}  // namespace

std::optional<base::Path> s3_location(const std::string& address) {
  std::string url = address.ends_with('/') ? address.substr(0, address.size() - 1) : address;
  for (const std::string& part : base::split(url.substr(std::string_view("s3://").size()), '/')) {
    if (base::is_any_of(part, "", ".", "..")) return std::nullopt;
  }
  return url;
}

std::string S3Prefix::url_of(std::string_view relative) const {
  return is_single_file() ? location().string() : fmt::format("{}/{}", location().string(), relative);
}

std::string S3Prefix::history_url(std::string_view relative) const {
  return url_of(fmt::format("{}{}", kHistory, relative));
}

std::string S3Prefix::commit_url(std::int64_t number) const {
  return url_of(std::string(kCommits) + commit_name(number));
}

std::shared_ptr<const Commit> S3Prefix::read_commit(std::int64_t number) const {
  const auto stored = objects()->read(commit_url(number));
  if (!stored) return nullptr;
  auto commit = std::make_shared<const Commit>(stored->decode(decode_commit));
  if (commit->number != number) base::fail_damaged(stored->path, "it holds another commit");
  return commit;
}

std::vector<std::int64_t> S3Prefix::list_commits() const {
  std::vector<std::int64_t> numbers;
  for (const auto& [number, at] : commits_in(objects()->list(url_of("_peql/commits")))) numbers.push_back(number);
  return numbers;
}

Listing S3Prefix::list() const {
  if (is_single_file()) {
    Listing listing;
    if (const auto object = objects()->head(location())) listing.objects[location().filename()] = *object;
    return listing;
  }
  Listing listing = objects()->list(location());
  const Listing state = listing.beneath("_peql/");
  const bool has_files = std::ranges::any_of(state.objects, [](const auto& each) { return each.second.bytes > 0; });
  if (has_files && !state.objects.contains(std::string(base::kMarkerName))) {
    fail_invalid(
        "`{}` was written by peQL, and stipule leaves it untouched. To move over, move those objects out of the way; "
        "the Parquet files are read where they are",
        base::printable(url_of("_peql/")));
  }
  return listing;
}

CommitLog S3Prefix::commit_log() const {
  return is_single_file() ? CommitLog() : commit_log(objects()->list(url_of(base::kStateFolder)));
}

CommitLog S3Prefix::commit_log(const Listing& state) const {
  CommitLog log{.commits = commits_in(state.beneath("commits/")), .now = state.now};
  if (state.objects.contains("history.json")) log.retention = read_retention();
  const Listing history = state.beneath("history/");
  for (const auto& [path, object] : history.objects) {
    if (is_archive_marker(path)) log.archived.insert(number_of_archived(path));
  }
  return log;
}

// Each look is a request, so it goes up only through what a table format may put between its root and a file.
void S3Prefix::refuse_table_format_above() const {
  const auto is_inner = [](const base::Path& place) {
    const std::string name = place.filename().string();
    return name == "data" || name.find('=') != std::string::npos || name.ends_with(".parquet");
  };
  for (base::Path place = location(); is_inner(place) && place.parent_path().has_parent_path();) {
    const bool is_data = place.filename() == "data";
    place = place.parent_path();
    for (const std::string& marker : is_data ? std::vector<std::string>{"metadata"} : io::table_format_folders()) {
      Listing found;
      try {
        found = objects()->list(place / marker);
      } catch (const Error&) {
        return;  // A reader's rights may end at its own prefix.
      }
      for (const auto& [path, object] : found.objects)
        io::refuse_table_format_file(place, fmt::format("{}/{}", marker, path));
    }
  }
}

std::vector<ListedFile> S3Prefix::data_files(const Listing& listing, const Commit* known) const {
  refuse_table_format_above();
  std::set<std::string_view> recorded;
  if (known != nullptr) {
    for (const DataFile& file : known->files) recorded.insert(file.path);
  }
  std::vector<ListedFile> files;
  const auto magic = std::ssize(io::kParquetMagic);
  for (const auto& [path, object] : listing.objects) {
    if (is_state(path) || (object.bytes < magic && !path.ends_with(".parquet"))) continue;
    if (recorded.contains(path) || is_named_as_data(path) ||
        (!io::is_hidden_path(path) && objects()->first_bytes(url_of(path), magic) == io::kParquetMagic))
      files.push_back({path, object.etag, object.modified});
  }
  return files;
}

std::shared_ptr<const Commit> S3Prefix::as_listed(const Commit& commit, const Listing& listing) const {
  CommitLog log = commit_log(listing.beneath("_peql/"));
  // The pages of a long listing are not of one moment, so it may show both a file and the marker of its move.
  std::erase_if(log.archived, [&](std::int64_t number) {
    const std::int64_t moved_at = listing.objects.at(std::string(kHistory) + archive_marker(number)).modified;
    return !listing.is_of_one_moment && moved_at >= listing.now - (2 * base::kMicrosPerSecond);
  });
  FilesInTransit in_transit{.replaced = unarchived_files(log)};
  // A writer names its files before it uploads them, and forgets them after its commit. A long listing may show
  // such a file and neither of those.
  const Listing writers =
      listing.is_of_one_moment ? listing.beneath("_peql/staging/") : objects()->list(url_of("_peql/staging"));
  if (!listing.is_of_one_moment && base::contains(list_commits(), commit.number + 1)) return nullptr;
  for (const auto& [name, object] : writers.objects) in_transit.writers.insert(name.substr(0, name.rfind('-')));
  return std::make_shared<const Commit>(
      with_external_changes(commit, data_files(listing, &commit), in_transit, location()));
}

std::shared_ptr<const Snapshot> S3Prefix::newest_snapshot() const {
  for (int attempt = 0; attempt < 10; ++attempt) {
    Listing listing = list();
    for (const auto& [path, object] : listing.objects) io::refuse_table_format_file(location(), path);
    const auto commits = commits_in(listing.beneath(kCommits));
    if (!commits.empty()) {
      auto commit = read_commit(commits.rbegin()->first);
      if (commit && commit->is_shared) commit = as_listed(*commit, listing);
      if (commit) return std::make_shared<S3Snapshot>(*this, commit, std::vector<DataFile>(), std::move(listing));
    } else if (listing.is_of_one_moment || list_commits().empty()) {
      // A first write commits before it adds a file, so with no commit yet the listing has none of its files.
      std::vector<DataFile> listed = external_files(data_files(listing, nullptr));
      if (is_single_file() && !listing.objects.empty()) listed = {{.path = location().filename().string()}};
      return std::make_shared<S3Snapshot>(*this, nullptr, std::move(listed), std::move(listing));
    }
  }
  fail(ErrorKind::Io, "the newest commit that `{}` lists cannot be fetched", base::printable(location().string()));
}

std::shared_ptr<const Snapshot> S3Prefix::snapshot() const {
  auto newest = std::static_pointer_cast<const S3Snapshot>(newest_snapshot());
  if (!as_of_ || *as_of_ == newest->state_id()) return newest;
  require_kept(commit_log(newest->listing().beneath("_peql/")), *as_of_);
  const auto commit = read_commit(*as_of_);
  if (!commit) require_kept({}, *as_of_);
  return std::make_shared<S3Snapshot>(*this, commit, std::vector<DataFile>(), newest->listing());
}

bool S3Prefix::is_newest(const Snapshot& snapshot) const {
  if (as_of_ || !snapshot.commit()) return !as_of_;
  const std::vector<std::int64_t> numbers = list_commits();
  return !numbers.empty() && numbers.back() == snapshot.commit()->number;
}

// A put that got no answer may land at any later time, unless its number has been taken. The commit that takes it
// changes nothing, and keeps the id of the one before, whose manifests then still hold.
void S3Prefix::fence(const std::string& id) const {
  const auto newest = std::static_pointer_cast<const S3Snapshot>(snapshot());
  if (!newest->commit() || newest->commit()->id == id) return;
  if (newest->listing().beneath("_peql/staging/" + id).objects.empty()) return;
  const auto recorded = read_commit(newest->commit()->number);
  if (!recorded) return;
  Commit same = *recorded;
  ++same.number;
  std::ignore = objects()->create_if_absent(commit_url(same.number), encode(same));
}

bool S3Prefix::has_commit(const std::string& id) const {
  fence(id);
  return NativeTable::has_commit(id);
}

std::vector<std::string> S3Prefix::stray_files(Strays kind) const {
  const Listing listing = list();
  std::vector<std::string> paths;
  for (const auto& [path, object] : listing.objects) {
    if (!is_state(path) && (path.ends_with(".parquet") || (kind == Strays::AnyKind && object.bytes > 0)))
      paths.push_back(path);
  }
  return strays_among(std::move(paths));
}

S3Snapshot::S3Snapshot(S3Prefix binding, std::shared_ptr<const Commit> commit, std::vector<DataFile> listed,
                       Listing listing)
    : Snapshot(std::move(commit), std::move(listed)),
      binding_(std::move(binding)),
      listing_(std::move(listing)),
      archived_(archived_in(listing_.beneath(kHistory))),
      index_(binding_.objects()) {
  for (const auto& [path, object] : listing_.objects) index_.learn(binding_.url_of(path), object);
  for (const DataFile& file : files()) by_path_[file.path] = &file;
}

std::string S3Snapshot::url_of(const std::string& path) const {
  const DataFile& file = *by_path_.at(path);
  const std::string archived = find_archived(archived_, commit() ? commit()->number : 0, file);
  if (!archived.empty()) return binding_.history_url(archived);
  const auto listed = listing_.objects.find(path);
  return listed == listing_.objects.end() || file.has_version(listed->second.etag) ? binding_.url_of(path) : "";
}

base::Place S3Snapshot::place(const std::string& path) const {
  const std::string url = url_of(path);
  base::Place place = index_.place(url.empty() ? binding_.url_of(path) : url);
  if (binding_.is_single_file() || url != binding_.url_of(path)) return place;
  const DataFile file{.path = path, .version = by_path_.at(path)->version};
  place.relocate = std::make_shared<const std::function<bool(base::Place&)>>(
      [objects = binding_.objects(), history = binding_.url_of("_peql/history"), file,
       number = commit() ? commit()->number : 0](base::Place& moved) {
        const Listing now = objects->list(history);
        const std::string archived = find_archived(archived_in(now), number, file);
        if (archived.empty()) return false;
        FileIndex index(objects);
        index.learn(history, now);
        moved = index.place(fmt::format("{}/{}", history, archived));
        return true;
      });
  return place;
}

std::optional<base::Stamp> S3Snapshot::stamp(const std::string& path) const {
  const std::string url = url_of(path);
  return url.empty() ? std::nullopt : index_.stamp(url);
}

std::optional<StoredText> S3Snapshot::read_manifest(const std::string& name) const {
  return commit() ? binding_.objects()->read(binding_.url_of(std::string(kManifests) + name)) : std::nullopt;
}

// A reader puts nothing among Parquet that was written elsewhere.
bool S3Snapshot::save_manifest(const std::string& name, const std::string& text) const {
  if (commit()) binding_.objects()->write(binding_.url_of(std::string(kManifests) + name), text);
  return commit() != nullptr;
}

}  // namespace stipule::storage
