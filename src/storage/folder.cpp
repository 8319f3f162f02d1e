#include "storage/folder.hpp"

#include <charconv>
#include <ranges>

#include "base/json.hpp"
#include "base/strings.hpp"

namespace stipule::storage {
namespace {

using base::File;
using base::Lock;
using base::Path;

bool is_held(const Path& path) { return !File::open(path).try_lock(Lock::Exclusive); }

void list_into(const Path& folder, const std::string& prefix, Strays kind, std::vector<std::string>& found) {
  for (const std::string& name : base::list_names(folder)) {
    const Path path = folder / name;
    if (name == base::kStateFolder) continue;
    if (base::is_folder(path)) {
      // Passing over it would lose rows, and following it could lead anywhere.
      if (base::is_link(path)) fail_invalid("`{}` is a link to a folder, which a binding cannot hold", path.string());
      list_into(path, prefix + name + "/", kind, found);
    } else if (name.ends_with(".parquet")) {
      if (!base::is_utf8(prefix + name)) fail_invalid("the name of `{}` is not UTF-8", base::printable(path.string()));
      found.push_back(prefix + name);
    } else if (kind == Strays::AnyKind && base::stamp(path).value_or(base::Stamp()).bytes > 0) {
      found.push_back(prefix + name);
    }
  }
}

class FolderSnapshot final : public Snapshot {
 public:
  FolderSnapshot(Folder binding, std::shared_ptr<const Commit> commit, std::vector<DataFile> listed,
                 std::optional<File> hold)
      : Snapshot(std::move(commit), std::move(listed)), binding_(std::move(binding)), hold_(std::move(hold)) {}

  ~FolderSnapshot() override {
    std::error_code ignored;
    const Path next = binding_.commit_path(commit() ? commit()->number + 1 : 0);
    hold_.reset();
    if (std::filesystem::exists(next, ignored)) binding_.collect_garbage();
  }

  [[nodiscard]] base::Place place(const std::string& path) const override { return binding_.path_of(path); }
  [[nodiscard]] std::optional<base::Stamp> stamp(const std::string& path) const override {
    return base::stamp(binding_.path_of(path));
  }

 private:
  Folder binding_;
  std::optional<File> hold_;
};

}  // namespace

Folder::Folder(Path place)
    : Binding(std::move(place)),
      single_file_(!base::is_folder(location()) && (base::exists(location()) || location().extension() == ".parquet")) {
}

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
  if (!commit || commit->number != number) base::fail_damaged(commit_path(number), "it holds another commit");
  return commit;
}

std::string Folder::prepare_commit(const Commit& commit) const {
  std::string text = encode(commit);
  commits_.remember(text, std::make_shared<const Commit>(commit));
  return text;
}

std::vector<std::string> Folder::list_files(Strays kind) const {
  std::vector<std::string> found;
  if (!single_file_) list_into(location(), "", kind, found);
  if (single_file_ && base::exists(location())) found.push_back(location().filename().string());
  std::ranges::sort(found);
  return found;
}

std::vector<std::string> Folder::stray_files(Strays kind) const {
  const File state = lock_state();
  std::set<std::string> listed;
  for (const std::int64_t number : commit_numbers()) {
    const auto commit = read_commit(number);
    for (const DataFile& file : commit->files) listed.insert(file.path);
  }
  std::vector<std::string> strays = list_files(kind);
  std::erase_if(strays, [&](const std::string& path) { return listed.contains(path); });
  return strays;
}

std::shared_ptr<const Snapshot> Folder::snapshot() const {
  if (!single_file_) base::check_state_folder(state_folder());
  if (commit_numbers().size() > 1 || !base::list_names(staging_folder()).empty()) collect_garbage();
  while (true) {
    const std::vector<std::int64_t> numbers = commit_numbers();
    // The folder itself stands for commit 0 until there is one.
    std::optional<File> hold = File::open_if_present(numbers.empty() ? location() : commit_path(numbers.back()));
    if (hold) hold->lock(Lock::Shared);
    if (numbers.empty()) {
      std::vector<DataFile> listed;
      for (const std::string& path : list_files()) listed.push_back({.path = path});
      // A first write commits before it adds a file, so with no commit yet the listing has none of its files.
      if (!commit_numbers().empty() || (!hold && base::exists(location()))) continue;
      return std::make_shared<FolderSnapshot>(*this, nullptr, std::move(listed), std::move(hold));
    }
    // In this order: if the next commit has come and gone, this one went before it.
    if (!hold || base::exists(commit_path(numbers.back() + 1)) || !base::exists(commit_path(numbers.back()))) continue;
    return std::make_shared<FolderSnapshot>(*this, read_commit(numbers.back()), std::vector<DataFile>(),
                                            std::move(hold));
  }
}

std::shared_ptr<const Snapshot> Folder::snapshot_of(Commit commit) const {
  return std::make_shared<FolderSnapshot>(*this, std::make_shared<const Commit>(std::move(commit)),
                                          std::vector<DataFile>(), std::nullopt);
}

// The workspace lets no other commit follow before it has asked.
bool Folder::has_commit(const std::string& id) const {
  const auto newest = snapshot();
  return newest->commit() && newest->commit()->id == id;
}

bool Folder::is_newest(const Snapshot& snapshot) const {
  const auto& commit = snapshot.commit();
  return !base::exists(commit_path(commit ? commit->number + 1 : 0));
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

void Folder::collect_garbage() const noexcept {
  try {
    std::ignore = collect();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a reader may have no right to write here.
  }
}

Sweep Folder::sweep(const VacuumOptions& /*options*/) const {
  base::check_state_folder(state_folder());
  return collect();
}

Sweep Folder::collect() const {
  std::optional<File> state = File::open_if_present(state_folder());
  if (state) state->lock(Lock::Exclusive);
  Sweep swept;
  if (!state || !state->is_linked()) return swept;
  // Before the commits are read: a writer that is gone by now can make no more of them.
  const std::vector<Leftover> leftovers = find_leftovers(*this);
  const std::vector<std::int64_t> numbers = commit_numbers();
  // A commit that has yet to reach the disk must not cost the one before it its files.
  if (numbers.size() > 1) base::sync_folder(commit_path(0).parent_path());
  std::set<std::string> needed;
  std::set<std::string> unwanted;
  std::vector<std::int64_t> spent;
  bool past_a_held_one = false;
  for (const std::int64_t number : numbers) {
    // Trying the lock is enough: a reader that takes hold from now on finds a newer commit, and moves to that.
    const bool held = number == numbers.back() || is_held(commit_path(number)) || (number == 0 && is_held(location()));
    const auto commit = read_commit(number);
    for (const DataFile& file : commit->files) (held ? needed : unwanted).insert(file.path);
    if (number == numbers.back()) swept.files_in_use = std::ssize(needed) - std::ssize(commit->files);
    past_a_held_one = past_a_held_one || held;
    if (!past_a_held_one) spent.push_back(number);
  }
  for (const Leftover& leftover : leftovers) unwanted.insert(leftover.placed.begin(), leftover.placed.end());

  std::set<Path> touched;
  for (const std::string& path : unwanted) {
    if (needed.contains(path)) continue;
    if (!base::is_folder(location() / path)) swept.remove(location() / path);
    for (Path folder = Path(path).parent_path(); !folder.empty(); folder = folder.parent_path()) touched.insert(folder);
  }
  for (const Path& folder : touched | std::views::reverse) base::remove_folder_if_empty(location() / folder);
  for (const std::int64_t number : spent) swept.remove(commit_path(number));
  for (const Leftover& leftover : leftovers) swept.remove(leftover.folder);
  swept.old_commits = std::max<std::int64_t>(std::ssize(numbers) - std::ssize(spent) - 1, 0);
  swept.writers = std::ssize(base::list_names(staging_folder()));

  // A first write that came to nothing leaves nothing.
  base::remove_folder_if_empty(staging_folder());
  if (base::list_names(state_folder()) == std::vector{std::string(base::kMarkerName)}) {
    base::remove_file(state_folder() / base::kMarkerName);
    base::remove_folder_if_empty(state_folder());
  }
  return swept;
}

}  // namespace stipule::storage
