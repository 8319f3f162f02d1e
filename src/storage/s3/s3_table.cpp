#include "storage/s3/s3_table.hpp"

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "io/table_folders.hpp"

namespace stipule::storage {
namespace {

// Returns the time of each commit, by number.
std::map<std::int64_t, std::int64_t> commits_in(const io::ObjectListing& folder) {
  std::map<std::int64_t, std::int64_t> commits;
  for (const auto& [name, object] : folder.objects) {
    if (const auto number = commit_number_of(name)) commits[*number] = object.modified;
  }
  return commits;
}

bool is_state_path(const std::string& path) { return base::contains(base::split(path, '/'), base::kStateFolder); }

// Hive, Trino and Athena number their files, and give them no extension. Reading each one's magic bytes would cost a
// request.
bool is_named_as_data(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  const bool is_numbered = !std::ranges::search_n(name, 5, true, {}, base::is_digit).empty();
  return name.ends_with(".parquet") || (is_numbered && name.find('.') == std::string::npos);
}

std::set<std::string> archived_in(const io::ObjectListing& history) {
  std::set<std::string> paths;
  for (const auto& [path, object] : history.objects) {
    if (!is_archive_marker(path)) paths.insert(path);
  }
  return paths;
}

}  // namespace

std::string S3Table::url_of(std::string_view relative) const {
  return (is_single_file() ? uri() : uri() / relative).text();
}

std::string S3Table::history_url(std::string_view relative) const {
  return url_of(fmt::format("{}{}", kHistoryPrefix, relative));
}

std::string S3Table::commit_url(std::int64_t number) const {
  return url_of(std::string(kCommitsPrefix) + commit_name(number));
}

std::shared_ptr<const Commit> S3Table::read_commit(std::int64_t number) const {
  const auto stored = objects()->read(commit_url(number));
  if (!stored) return nullptr;
  auto commit = std::make_shared<const Commit>(decode_commit(stored->path, stored->text));
  if (commit->number != number) base::fail_damaged(stored->path, "it holds another commit");
  return commit;
}

std::vector<std::int64_t> S3Table::list_commits() const {
  std::vector<std::int64_t> numbers;
  for (const auto& [number, committed_at] : commits_in(objects()->list(url_of("_peql/commits"))))
    numbers.push_back(number);
  return numbers;
}

io::ObjectListing S3Table::list() const {
  if (is_single_file()) {
    io::ObjectListing listing;
    if (const auto object = objects()->head(uri().text())) listing.objects[uri().name()] = *object;
    return listing;
  }
  io::ObjectListing listing = objects()->list(uri().text());
  const io::ObjectListing state = listing.under("_peql/");
  const bool has_files = std::ranges::any_of(state.objects, [](const auto& each) { return each.second.bytes > 0; });
  if (has_files && !state.objects.contains(std::string(base::kFormatFileName))) {
    fail_state(
        "`{}` was written by peQL, and stipule leaves it untouched. To move over, move those objects out of the way; "
        "the Parquet files are read where they are",
        base::printable(url_of("_peql/")));
  }
  return listing;
}

CommitLog S3Table::commit_log() const {
  return is_single_file() ? CommitLog() : commit_log(objects()->list(url_of(base::kStateFolder)));
}

CommitLog S3Table::commit_log(const io::ObjectListing& state) const {
  CommitLog log{.commits = commits_in(state.under("commits/")), .now = state.now};
  if (state.objects.contains("history.json")) log.retention = read_retention();
  const io::ObjectListing history = state.under("history/");
  for (const auto& [path, object] : history.objects) {
    if (is_archive_marker(path)) log.archived.insert(archived_commit_number(path));
  }
  return log;
}

// Each check is a request, so this climbs only through the folders that a table format may put between its root and a
// file.
void S3Table::refuse_table_format_above() const {
  const auto is_inside_table_layout = [](const io::Uri& prefix) {
    const std::string name = prefix.name();
    return name == "data" || name.find('=') != std::string::npos || name.ends_with(".parquet");
  };
  for (io::Uri prefix = uri(); is_inside_table_layout(prefix);) {
    const bool is_data = prefix.name() == "data";
    prefix = prefix.parent();
    for (const std::string& marker : is_data ? std::vector<std::string>{"metadata"} : io::table_format_folders()) {
      io::ObjectListing found;
      try {
        found = objects()->list((prefix / marker).text());
      } catch (const Error&) {
        return;  // A reader's permissions may end at its own prefix.
      }
      for (const auto& [path, object] : found.objects)
        io::refuse_table_format_file(prefix.text(), fmt::format("{}/{}", marker, path));
    }
  }
}

std::vector<ListedFile> S3Table::data_files(const io::ObjectListing& listing, const Commit* commit) const {
  refuse_table_format_above();
  std::set<std::string_view> recorded;
  if (commit != nullptr) {
    for (const DataFile& file : commit->files) recorded.insert(file.path);
  }
  std::vector<ListedFile> files;
  const auto magic = std::ssize(io::kParquetMagic);
  for (const auto& [path, object] : listing.objects) {
    if (is_state_path(path) || (object.bytes < magic && !path.ends_with(".parquet"))) continue;
    if (recorded.contains(path) || is_named_as_data(path) ||
        (!io::is_hidden_path(path) && objects()->read_range(url_of(path), 0, magic) == io::kParquetMagic))
      files.push_back({path, object.etag, object.modified});
  }
  return files;
}

std::shared_ptr<const Commit> S3Table::with_listed_changes(const Commit& commit,
                                                           const io::ObjectListing& listing) const {
  CommitLog log = commit_log(listing.under("_peql/"));
  // A listing of several pages is not atomic, so it may show both a file and the marker that says it was archived.
  std::erase_if(log.archived, [&](std::int64_t number) {
    const std::int64_t moved_at = listing.objects.at(std::string(kHistoryPrefix) + archive_marker(number)).modified;
    return !listing.is_atomic && moved_at >= listing.now - (2 * base::kMicrosPerSecond);
  });
  InFlightFiles in_flight{.replaced = unarchived_files(log)};
  // A writer records its intent before it uploads, and removes it after its commit. A listing of several pages may show
  // such a file with neither the intent nor the commit.
  const io::ObjectListing writers =
      listing.is_atomic ? listing.under("_peql/staging/") : objects()->list(url_of("_peql/staging"));
  if (!listing.is_atomic && base::contains(list_commits(), commit.number + 1)) return nullptr;
  for (const auto& [name, object] : writers.objects) in_flight.writers.insert(name.substr(0, name.rfind('-')));
  return std::make_shared<const Commit>(
      with_external_changes(commit, data_files(listing, &commit), in_flight, uri().text()));
}

std::shared_ptr<const Snapshot> S3Table::newest_snapshot() const {
  for (int attempt = 0; attempt < 10; ++attempt) {
    io::ObjectListing listing = list();
    for (const auto& [path, object] : listing.objects) io::refuse_table_format_file(uri().text(), path);
    const auto commits = commits_in(listing.under(kCommitsPrefix));
    if (!commits.empty()) {
      auto commit = read_commit(commits.rbegin()->first);
      if (commit && commit->is_shared) commit = with_listed_changes(*commit, listing);
      if (commit) return std::make_shared<S3Snapshot>(*this, commit, std::vector<DataFile>(), std::move(listing));
    } else if (listing.is_atomic || list_commits().empty()) {
      // A first write commits before it uploads a file, so while there is no commit the listing has none of its files.
      std::vector<DataFile> listed = external_files(data_files(listing, nullptr));
      if (is_single_file() && !listing.objects.empty()) listed = {{.path = uri().name()}};
      return std::make_shared<S3Snapshot>(*this, nullptr, std::move(listed), std::move(listing));
    }
  }
  fail(ErrorCode::Io, "the newest commit that `{}` lists cannot be fetched", display_name());
}

std::shared_ptr<const Snapshot> S3Table::open_snapshot() const {
  auto newest = std::static_pointer_cast<const S3Snapshot>(newest_snapshot());
  if (!as_of_ || *as_of_ == newest->snapshot_id()) return newest;
  require_in_history(commit_log(newest->listing().under("_peql/")), *as_of_);
  const auto commit = read_commit(*as_of_);
  if (!commit) require_in_history({}, *as_of_);
  return std::make_shared<S3Snapshot>(*this, commit, std::vector<DataFile>(), newest->listing());
}

bool S3Table::is_newest(const Snapshot& snapshot) const {
  if (as_of_ || !snapshot.commit()) return !as_of_;
  const std::vector<std::int64_t> numbers = list_commits();
  return !numbers.empty() && numbers.back() == snapshot.commit()->number;
}

// A put that got no response may land at any later time, unless its number is taken. The fencing commit that takes the
// number changes nothing, and keeps the previous commit's id so that the manifests stay valid.
void S3Table::fence(const std::string& id) const {
  const auto newest = std::static_pointer_cast<const S3Snapshot>(open_snapshot());
  if (!newest->commit() || newest->commit()->id == id) return;
  if (newest->listing().under("_peql/staging/" + id).objects.empty()) return;
  const auto recorded = read_commit(newest->commit()->number);
  if (!recorded) return;
  Commit same = *recorded;
  ++same.number;
  std::ignore = objects()->create_if_absent(commit_url(same.number), encode(same));
}

bool S3Table::confirm_commit(const std::string& id) const {
  fence(id);
  return NativeTable::confirm_commit(id);
}

std::vector<std::string> S3Table::stray_files(StrayFileKind kind) const {
  const io::ObjectListing listing = list();
  std::vector<std::string> paths;
  for (const auto& [path, object] : listing.objects) {
    if (!is_state_path(path) && (path.ends_with(".parquet") || (kind == StrayFileKind::AnyKind && object.bytes > 0)))
      paths.push_back(path);
  }
  return filter_strays(std::move(paths));
}

S3Snapshot::S3Snapshot(S3Table table, std::shared_ptr<const Commit> commit, std::vector<DataFile> listed,
                       io::ObjectListing listing)
    : Snapshot(std::move(commit), std::move(listed)),
      table_(std::move(table)),
      listing_(std::move(listing)),
      archived_(archived_in(listing_.under(kHistoryPrefix))),
      info_cache_(table_.objects()) {
  for (const auto& [path, object] : listing_.objects) info_cache_.insert(table_.url_of(path), object);
  for (const DataFile& file : files()) by_path_[file.path] = &file;
}

std::string S3Snapshot::url_of(const std::string& path) const {
  const DataFile& file = *by_path_.at(path);
  const std::string archived = find_archived(archived_, commit() ? commit()->number : 0, file);
  if (!archived.empty()) return table_.history_url(archived);
  const auto listed = listing_.objects.find(path);
  return listed == listing_.objects.end() || file.matches_version(listed->second.etag) ? table_.url_of(path) : "";
}

base::FileLocation S3Snapshot::locate(const std::string& path) const {
  const std::string url = url_of(path);
  base::FileLocation location = info_cache_.locate(url.empty() ? table_.url_of(path) : url);
  if (table_.is_single_file() || url != table_.url_of(path)) return location;
  const DataFile file{.path = path, .version = by_path_.at(path)->version};
  location.relocate = std::make_shared<const std::function<bool(base::FileLocation&)>>(
      [objects = table_.objects(), history = table_.url_of("_peql/history"), file,
       number = commit() ? commit()->number : 0](base::FileLocation& moved) {
        const io::ObjectListing now = objects->list(history);
        const std::string archived = find_archived(archived_in(now), number, file);
        if (archived.empty()) return false;
        io::ObjectInfoCache info_cache(objects);
        info_cache.insert(history, now);
        moved = info_cache.locate(fmt::format("{}/{}", history, archived));
        return true;
      });
  return location;
}

std::optional<base::FileVersion> S3Snapshot::file_version(const std::string& path) const {
  const std::string url = url_of(path);
  return url.empty() ? std::nullopt : info_cache_.file_version(url);
}

std::optional<FileContents> S3Snapshot::read_manifest(const std::string& name) const {
  return commit() ? table_.objects()->read(table_.url_of(std::string(kManifestsPrefix) + name)) : std::nullopt;
}

// Nothing is saved for a table with no commit, so that a reader never writes among another tool's files.
bool S3Snapshot::save_manifest(const std::string& name, const std::string& text) const {
  if (commit()) table_.objects()->write(table_.url_of(std::string(kManifestsPrefix) + name), text);
  return commit() != nullptr;
}

}  // namespace stipule::storage
