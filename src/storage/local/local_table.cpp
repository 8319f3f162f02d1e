#include "storage/local/local_table.hpp"

#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/open_folder.hpp"
#include "base/strings.hpp"
#include "io/table_folders.hpp"

namespace stipule::storage {
namespace {

using base::File;
using base::LockMode;
using base::Path;

// The token leaves out the change time, since archiving a file changes that and keeps the size and modification time.
std::string version_token(const base::FileVersion& version) {
  return fmt::format("{}:{}", version.bytes, version.modified_ns);
}

// `visit` gets the relative path of each file and folder, and returns whether to descend into a folder.
void walk_data_folder(const Path& folder, const std::string& prefix,
                      const std::function<bool(const std::string&)>& visit) {
  for (const std::string& name : base::list_names(folder)) {
    const Path path = folder / name;
    if (name == base::kStateFolder || !visit(prefix + name) || !base::is_folder(path)) continue;
    // Skipping a linked folder would lose rows, and following it could lead anywhere.
    if (base::is_link(path)) fail_state("`{}` is a link to a folder, which a binding cannot hold", path.string());
    walk_data_folder(path, prefix + name + "/", visit);
  }
}

class LocalSnapshot final : public Snapshot {
 public:
  // Where an earlier snapshot's replaced files are, by their original paths. An empty value means that the file is
  // lost.
  using ArchivedPaths = std::map<std::string, Path>;

  LocalSnapshot(LocalTable table, std::shared_ptr<const Commit> commit, std::vector<DataFile> listed,
                std::optional<File> reader_lock, ArchivedPaths archived_paths = {})
      : Snapshot(std::move(commit), std::move(listed)),
        table_(std::move(table)),
        reader_lock_(std::move(reader_lock)),
        archived_paths_(std::move(archived_paths)) {
    constexpr std::size_t kManyFiles = 16;
    if (files().size() > kManyFiles) folder_.emplace(table_.path());
  }

  ~LocalSnapshot() override {
    std::error_code ignored;
    const Path next = table_.commit_path(commit() ? commit()->number + 1 : 0);
    reader_lock_.reset();
    if (std::filesystem::exists(next, ignored)) table_.collect_garbage();
  }

  [[nodiscard]] base::FileLocation locate(const std::string& path) const override {
    const auto archived = archived_paths_.find(path);
    if (archived != archived_paths_.end() && !archived->second.empty()) return archived->second;
    // A scan locates every file, and making a Path is slow.
    base::FileLocation location;
    location.path.reserve(table_.path().native().size() + path.size() + 1);
    location.path = table_.path().native();
    if (!table_.is_single_file()) location.path.append(location.path.ends_with('/') ? "" : "/").append(path);
    return location;
  }
  [[nodiscard]] std::optional<base::FileVersion> file_version(const std::string& path) const override {
    const auto archived = archived_paths_.find(path);
    if (archived != archived_paths_.end()) return base::file_version(archived->second);
    if (folder_) return folder_->version_of(path);
    return table_.is_single_file() ? base::file_version(table_.path()) : base::file_version_in(table_.path(), path);
  }

 private:
  LocalTable table_;
  std::optional<File> reader_lock_;
  ArchivedPaths archived_paths_;
  std::optional<base::OpenFolder> folder_;
};

}  // namespace

std::string version_token_of(const Path& path) {
  const auto version = base::file_version(path);
  return version ? version_token(*version) : "";
}

LocalTable::LocalTable(Path location, std::optional<std::int64_t> as_of)
    : NativeTable(io::Uri::of(location), as_of),
      path_(std::move(location)),
      state_folder_(path_ / base::kStateFolder),
      commits_folder_(state_folder_ / "commits"),
      // Existence is tested first, since a first write may create the folder between the two tests.
      single_file_(!base::is_folder(path()) &&
                   (base::exists(path()) ? !base::is_folder(path()) : path().extension() == ".parquet")) {}

Path LocalTable::path_of(const std::string& relative) const { return single_file_ ? path() : path() / relative; }

std::optional<Path> LocalTable::manifest_home() const {
  const bool is_usable = !single_file_ && (base::exists(state_folder()) || base::is_writable(path()));
  return is_usable ? std::optional(state_folder()) : std::nullopt;
}

File LocalTable::lock_manifests(const Path& workspace_state) const {
  if (!manifest_home()) return TableFormat::lock_manifests(workspace_state);
  if (!base::is_folder(state_folder() / "manifests")) {
    const File state_lock = lock_state();
    base::make_folders(state_folder() / "manifests");
  }
  return File::open_locked(state_folder() / "manifests");
}

Path LocalTable::commit_path(std::int64_t number) const { return commits_folder_ / commit_name(number); }

std::vector<std::int64_t> LocalTable::commit_numbers() const {
  std::vector<std::int64_t> numbers;
  const auto listing = base::cached_listing(commits_folder_);
  for (const std::string& name : listing->names) {
    if (const auto number = commit_number_of(name)) numbers.push_back(*number);
  }
  return numbers;
}

std::shared_ptr<const Commit> LocalTable::read_commit(std::int64_t number) const {
  auto commit = base::DecodedFiles<Commit>::read(commit_path(number), decode_commit);
  if (commit && commit->number != number) base::fail_damaged(commit_path(number), "it holds another commit");
  return commit;
}

CommitLog LocalTable::commit_log() const {
  CommitLog log{.now = base::now()};
  for (const std::int64_t number : commit_numbers()) {
    if (const auto version = base::file_version_in(commits_folder_, commit_name(number)))
      log.commits[number] = version->modified_ns / 1000;
  }
  if (log.commits.size() < 2) return log;
  log.retention = read_retention();
  const auto history = base::cached_listing(history_folder());
  for (const std::string& name : history->names) {
    if (is_archive_marker(name)) log.archived.insert(archived_commit_number(name));
  }
  return log;
}

std::set<std::string> LocalTable::archived_files() const {
  std::set<std::string> paths;
  for (const std::string& folder : base::list_names(history_folder())) {
    for (const std::string& name : base::list_names(history_folder() / folder))
      paths.insert(fmt::format("{}/{}", folder, name));
  }
  return paths;
}

std::shared_ptr<const std::string> LocalTable::encode_and_cache(const std::shared_ptr<const Commit>& commit) const {
  auto text = std::make_shared<const std::string>(encode(*commit));
  base::DecodedFiles<Commit>::insert(commit_path(commit->number), text, commit);
  return text;
}

std::vector<ListedFile> LocalTable::list_files() const {
  std::vector<ListedFile> found;
  const auto add = [&](const std::string& relative) {
    if (!base::is_utf8(relative))
      fail_state("the name of `{}` is not UTF-8", base::printable(path_of(relative).string()));
    const base::FileVersion version = base::file_version(path_of(relative)).value_or(base::FileVersion());
    found.push_back({relative, version_token(version), version.modified_ns / 1000});
  };
  io::refuse_table_format_above(path());
  if (single_file_ && base::exists(path())) add(path().filename().string());
  walk_data_folder(path(), "", [&](const std::string& relative) {
    io::refuse_table_format_file(path(), relative);
    const Path path = path_ / relative;
    // A partition folder is never skipped, since the engine's own may have any name.
    const std::string name = path.filename().string();
    if (io::is_hidden_path(name) && name.find('=') == std::string::npos) return false;
    if (base::is_folder(path)) return true;
    if (relative.ends_with(".parquet") || io::starts_as_parquet(path)) add(relative);
    return false;
  });
  std::ranges::sort(found, {}, &ListedFile::path);
  return found;
}

std::vector<std::string> LocalTable::stray_files(StrayFileKind kind) const {
  std::vector<std::string> paths;
  walk_data_folder(path(), "", [&](const std::string& relative) {
    const Path path = path_ / relative;
    if (base::is_folder(path)) return !io::is_hidden_path(relative) || !base::is_link(path);
    if (relative.ends_with(".parquet") ||
        (kind == StrayFileKind::AnyKind && base::file_version(path).value_or(base::FileVersion()).bytes > 0))
      paths.push_back(relative);
    return false;
  });
  paths = filter_strays(std::move(paths));
  // A file may have been archived since the walk.
  std::erase_if(paths, [&](const std::string& path) { return !base::exists(path_of(path)); });
  std::ranges::sort(paths);
  return paths;
}

File LocalTable::lock_state_shared() const {
  File state_lock = File::open(state_folder());
  state_lock.lock(LockMode::Shared);
  return state_lock;
}

std::shared_ptr<const Commit> LocalTable::with_listed_changes(const Commit& commit) const {
  const File state_lock = lock_state_shared();
  // The writers are listed before the commits, so that any later commit is by one of these writers.
  const std::vector<std::string> writers = base::list_names(staging_folder());
  const CommitLog log = commit_log();
  if (log.commits.empty() || log.newest() != commit.number) return nullptr;
  return std::make_shared<const Commit>(
      with_external_changes(commit, list_files(), {unarchived_files(log), {writers.begin(), writers.end()}}, path()));
}

std::shared_ptr<const Snapshot> LocalTable::newest_snapshot() const {
  while (true) {
    const std::vector<std::int64_t> numbers = commit_numbers();
    // Until there is a commit, readers lock the folder itself in place of commit 0.
    std::optional<File> reader_lock = File::open_if_present(numbers.empty() ? path() : commit_path(numbers.back()));
    if (reader_lock) reader_lock->lock(LockMode::Shared);
    if (numbers.empty()) {
      std::vector<DataFile> listed = external_files(list_files());
      if (single_file_ && reader_lock) listed = {{.path = path().filename().string()}};
      // A first write commits before it installs a file, so while there is no commit the listing has none of its files.
      if (!commit_numbers().empty() || (!reader_lock && base::exists(path()))) continue;
      return std::make_shared<LocalSnapshot>(*this, nullptr, std::move(listed), std::move(reader_lock));
    }
    // The next commit is tested first: if it has been created and removed again, this one was removed before it.
    if (!reader_lock || base::exists(commit_path(numbers.back() + 1)) || !base::exists(commit_path(numbers.back())))
      continue;
    auto commit = read_commit(numbers.back());
    // Another tool may have converted the folder to a table format in place.
    io::refuse_table_format_at(path());
    if (commit && commit->is_shared) commit = with_listed_changes(*commit);
    if (commit) return std::make_shared<LocalSnapshot>(*this, commit, std::vector<DataFile>(), std::move(reader_lock));
  }
}

std::shared_ptr<const Snapshot> LocalTable::earlier_snapshot(std::int64_t number) const {
  if (commit_numbers().empty()) require_in_history({}, number);
  const File state_lock = lock_state_shared();
  require_in_history(commit_log(), number);
  File reader_lock = File::open(commit_path(number));
  reader_lock.lock(LockMode::Shared);
  const auto commit = read_commit(number);
  const std::set<std::string> archived = archived_files();
  LocalSnapshot::ArchivedPaths archived_paths;
  for (const DataFile& file : commit->files) {
    if (const std::string path = find_archived(archived, number, file); !path.empty()) {
      archived_paths[file.path] = history_folder() / path;
    } else if (!file.matches_version(version_token_of(path_of(file.path)))) {
      archived_paths[file.path] = Path();
    }
  }
  return std::make_shared<LocalSnapshot>(*this, commit, std::vector<DataFile>(), std::move(reader_lock),
                                         std::move(archived_paths));
}

std::shared_ptr<const Snapshot> LocalTable::open_snapshot() const {
  if (!single_file_) base::check_state_folder(state_folder());
  if (has_garbage()) collect_garbage();
  auto newest = newest_snapshot();
  return !as_of_ || *as_of_ == newest->snapshot_id() ? newest : earlier_snapshot(*as_of_);
}

std::shared_ptr<const Snapshot> LocalTable::snapshot_of(std::shared_ptr<const Commit> commit) const {
  return std::make_shared<LocalSnapshot>(*this, std::move(commit), std::vector<DataFile>(), std::nullopt);
}

bool LocalTable::is_newest(const Snapshot& snapshot) const {
  const auto& commit = snapshot.commit();
  return !as_of_ && !base::exists(commit_path(commit ? commit->number + 1 : 0));
}

File LocalTable::lock_state() const {
  base::check_state_folder(state_folder());
  while (true) {
    base::make_folders(state_folder());
    std::optional<File> folder = File::open_if_present(state_folder());
    if (folder) folder->lock(LockMode::Exclusive);
    if (!folder || !folder->is_linked()) continue;
    base::make_state_folder(state_folder());
    return std::move(*folder);
  }
}

}  // namespace stipule::storage
