#include "storage/local/local_table.hpp"

#include <charconv>

#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/strings.hpp"
#include "io/table_folders.hpp"

namespace stipule::storage {
namespace {

using base::File;
using base::Lock;
using base::Path;

// A move keeps both of these, as it does not keep the change time.
std::string version_of(const base::Stamp& stamp) { return fmt::format("{}:{}", stamp.bytes, stamp.modified_ns); }

// `visit` gets each file and folder, by its path beneath the first, and says whether to look into a folder.
void walk(const Path& folder, const std::string& prefix, const std::function<bool(const std::string&)>& visit) {
  for (const std::string& name : base::list_names(folder)) {
    const Path path = folder / name;
    if (name == base::kStateFolder || !visit(prefix + name) || !base::is_folder(path)) continue;
    // Passing over it would lose rows, and following it could lead anywhere.
    if (base::is_link(path)) fail_invalid("`{}` is a link to a folder, which a binding cannot hold", path.string());
    walk(path, prefix + name + "/", visit);
  }
}

class FolderSnapshot final : public Snapshot {
 public:
  // The files of an earlier state that are no longer in their place. An empty path is for one that is nowhere.
  using Moved = std::map<std::string, Path>;

  FolderSnapshot(Folder binding, std::shared_ptr<const Commit> commit, std::vector<DataFile> listed,
                 std::optional<File> hold, Moved moved = {})
      : Snapshot(std::move(commit), std::move(listed)),
        binding_(std::move(binding)),
        hold_(std::move(hold)),
        moved_(std::move(moved)) {}

  ~FolderSnapshot() override {
    std::error_code ignored;
    const Path next = binding_.commit_path(commit() ? commit()->number + 1 : 0);
    hold_.reset();
    if (std::filesystem::exists(next, ignored)) binding_.collect_garbage();
  }

  [[nodiscard]] base::Place place(const std::string& path) const override {
    const auto moved = moved_.find(path);
    return moved == moved_.end() || moved->second.empty() ? binding_.path_of(path) : moved->second;
  }
  [[nodiscard]] std::optional<base::Stamp> stamp(const std::string& path) const override {
    const auto moved = moved_.find(path);
    return base::stamp(moved == moved_.end() ? binding_.path_of(path) : moved->second);
  }

 private:
  Folder binding_;
  std::optional<File> hold_;
  Moved moved_;
};

}  // namespace

std::string version_of_file(const Path& path) {
  const auto stamp = base::stamp(path);
  return stamp ? version_of(*stamp) : "";
}

Folder::Folder(Path place, std::optional<std::int64_t> as_of)
    : NativeTable(std::move(place), as_of),
      // In this order, since a first write may make the folder in between.
      single_file_(base::exists(location()) ? !base::is_folder(location()) : location().extension() == ".parquet") {}

Path Folder::path_of(const std::string& relative) const { return single_file_ ? location() : location() / relative; }

Path Folder::state_folder() const { return location() / base::kStateFolder; }

Path Folder::commit_path(std::int64_t number) const { return state_folder() / "commits" / commit_name(number); }

std::vector<std::int64_t> Folder::commit_numbers() const {
  std::vector<std::int64_t> numbers;
  for (const std::string& name : base::list_names(state_folder() / "commits")) {
    std::int64_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (commit_path(number).filename() == name) numbers.push_back(number);
  }
  return numbers;
}

std::shared_ptr<const Commit> Folder::read_commit(std::int64_t number) const {
  auto commit = commits_.read(commit_path(number), decode_commit);
  if (commit && commit->number != number) base::fail_damaged(commit_path(number), "it holds another commit");
  return commit;
}

CommitLog Folder::commit_log() const {
  CommitLog log{.now = base::now()};
  for (const std::int64_t number : commit_numbers()) {
    if (const auto stamp = base::stamp(commit_path(number))) log.commits[number] = stamp->modified_ns / 1000;
  }
  if (log.commits.size() < 2) return log;
  log.retention = read_retention();
  for (const std::string& name : base::list_names(history_folder())) {
    if (is_archive_marker(name)) log.archived.insert(number_of_archived(name));
  }
  return log;
}

std::set<std::string> Folder::archived_files() const {
  std::set<std::string> paths;
  for (const std::string& folder : base::list_names(history_folder())) {
    for (const std::string& name : base::list_names(history_folder() / folder))
      paths.insert(fmt::format("{}/{}", folder, name));
  }
  return paths;
}

std::string Folder::prepare_commit(const Commit& commit) const {
  std::string text = encode(commit);
  commits_.remember(text, std::make_shared<const Commit>(commit));
  return text;
}

std::vector<ListedFile> Folder::list_files() const {
  std::vector<ListedFile> found;
  const auto add = [&](const std::string& relative) {
    if (!base::is_utf8(relative))
      fail_invalid("the name of `{}` is not UTF-8", base::printable(path_of(relative).string()));
    const base::Stamp stamp = base::stamp(path_of(relative)).value_or(base::Stamp());
    found.push_back({relative, version_of(stamp), stamp.modified_ns / 1000});
  };
  io::refuse_table_format_above(location());
  if (single_file_ && base::exists(location())) add(location().filename().string());
  walk(location(), "", [&](const std::string& relative) {
    io::refuse_table_format_file(location(), relative);
    const Path path = location() / relative;
    // The engine's own partitions may have any name.
    const std::string name = path.filename().string();
    if (io::is_hidden_path(name) && name.find('=') == std::string::npos) return false;
    if (base::is_folder(path)) return true;
    if (relative.ends_with(".parquet") || io::starts_as_parquet(path)) add(relative);
    return false;
  });
  std::ranges::sort(found, {}, &ListedFile::path);
  return found;
}

std::vector<std::string> Folder::stray_files(Strays kind) const {
  std::vector<std::string> paths;
  walk(location(), "", [&](const std::string& relative) {
    const Path path = location() / relative;
    if (base::is_folder(path)) return !io::is_hidden_path(relative) || !base::is_link(path);
    if (relative.ends_with(".parquet") ||
        (kind == Strays::AnyKind && base::stamp(path).value_or(base::Stamp()).bytes > 0))
      paths.push_back(relative);
    return false;
  });
  paths = strays_among(std::move(paths));
  // It may have been archived meanwhile.
  std::erase_if(paths, [&](const std::string& path) { return !base::exists(path_of(path)); });
  std::ranges::sort(paths);
  return paths;
}

File Folder::share_state() const {
  File state = File::open(state_folder());
  state.lock(Lock::Shared);
  return state;
}

std::shared_ptr<const Commit> Folder::as_listed(const Commit& commit) const {
  const File state = share_state();
  // In this order: a commit that comes later is by one of these writers.
  const std::vector<std::string> writers = base::list_names(staging_folder());
  const CommitLog log = commit_log();
  if (log.commits.empty() || log.newest() != commit.number) return nullptr;
  return std::make_shared<const Commit>(with_external_changes(
      commit, list_files(), {unarchived_files(log), {writers.begin(), writers.end()}}, location()));
}

std::shared_ptr<const Snapshot> Folder::newest_snapshot() const {
  while (true) {
    const std::vector<std::int64_t> numbers = commit_numbers();
    // The folder itself stands for commit 0 until there is one.
    std::optional<File> hold = File::open_if_present(numbers.empty() ? location() : commit_path(numbers.back()));
    if (hold) hold->lock(Lock::Shared);
    if (numbers.empty()) {
      std::vector<DataFile> listed = external_files(list_files());
      if (single_file_ && hold) listed = {{.path = location().filename().string()}};
      // A first write commits before it adds a file, so with no commit yet the listing has none of its files.
      if (!commit_numbers().empty() || (!hold && base::exists(location()))) continue;
      return std::make_shared<FolderSnapshot>(*this, nullptr, std::move(listed), std::move(hold));
    }
    // In this order: if the next commit has come and gone, this one went before it.
    if (!hold || base::exists(commit_path(numbers.back() + 1)) || !base::exists(commit_path(numbers.back()))) continue;
    auto commit = read_commit(numbers.back());
    // It may have been converted in place.
    io::refuse_table_format_at(location());
    if (commit && commit->is_shared) commit = as_listed(*commit);
    if (commit) return std::make_shared<FolderSnapshot>(*this, commit, std::vector<DataFile>(), std::move(hold));
  }
}

std::shared_ptr<const Snapshot> Folder::earlier_snapshot(std::int64_t number) const {
  if (commit_numbers().empty()) require_kept({}, number);
  const File state = share_state();
  require_kept(commit_log(), number);
  File hold = File::open(commit_path(number));
  hold.lock(Lock::Shared);
  const auto commit = read_commit(number);
  const std::set<std::string> archived = archived_files();
  FolderSnapshot::Moved moved;
  for (const DataFile& file : commit->files) {
    if (const std::string path = find_archived(archived, number, file); !path.empty()) {
      moved[file.path] = history_folder() / path;
    } else if (!file.has_version(version_of_file(path_of(file.path)))) {
      moved[file.path] = Path();
    }
  }
  return std::make_shared<FolderSnapshot>(*this, commit, std::vector<DataFile>(), std::move(hold), std::move(moved));
}

std::shared_ptr<const Snapshot> Folder::snapshot() const {
  if (!single_file_) base::check_state_folder(state_folder());
  if (has_garbage()) collect_garbage();
  auto newest = newest_snapshot();
  return !as_of_ || *as_of_ == newest->state_id() ? newest : earlier_snapshot(*as_of_);
}

std::shared_ptr<const Snapshot> Folder::snapshot_of(Commit commit) const {
  return std::make_shared<FolderSnapshot>(*this, std::make_shared<const Commit>(std::move(commit)),
                                          std::vector<DataFile>(), std::nullopt);
}

bool Folder::is_newest(const Snapshot& snapshot) const {
  const auto& commit = snapshot.commit();
  return !as_of_ && !base::exists(commit_path(commit ? commit->number + 1 : 0));
}

File Folder::lock_state() const {
  base::check_state_folder(state_folder());
  while (true) {
    base::make_folders(state_folder());
    std::optional<File> folder = File::open_if_present(state_folder());
    if (folder) folder->lock(Lock::Exclusive);
    if (!folder || !folder->is_linked()) continue;
    base::make_state_folder(state_folder());
    return std::move(*folder);
  }
}

}  // namespace stipule::storage
