// A commit in a folder: the files are moved into place, and then their list is linked under the next number.
#include "storage/staging.hpp"

#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/strings.hpp"
#include "storage/local/local_table.hpp"

namespace stipule::storage {
namespace {

using base::Path;

// Written before any file enters the binding, so that a crash's leftovers can be told from other people's files.
constexpr std::string_view kIntent = "placing";

class FolderStaging final : public Staging {
 public:
  explicit FolderStaging(Folder binding);
  ~FolderStaging() override;

  [[nodiscard]] const Path& folder() const override { return folder_; }
  [[nodiscard]] const std::string& id() const override { return id_; }
  Committed commit(const Planner& plan) override;
  void record_external_changes(const Snapshot& found) override;

 private:
  // Moves into the binding those of the edit's files that are not there yet.
  void place(const Edit& edit);
  [[nodiscard]] bool try_commit(const Commit& commit) const;

  Folder binding_;
  std::string id_;
  Path folder_;
  std::optional<base::File> hold_;
  std::set<std::string> placed_;
};

FolderStaging::FolderStaging(Folder binding)
    : binding_(std::move(binding)), id_(base::hex(base::random_bytes(12))), folder_(binding_.staging_folder() / id_) {
  for (Path above = binding_.location(); above.has_relative_path();) {
    above = above.parent_path();
    if (holds_table(above)) {
      fail_invalid("`{}` lies inside the table in `{}`; give each table a folder of its own",
                   binding_.location().string(), above.string());
    }
  }
  const base::File state = binding_.lock_state();
  base::make_folders(folder_);
  hold_ = base::File::open(folder_);
  hold_->lock(base::Lock::Exclusive);
}

FolderStaging::~FolderStaging() {
  hold_.reset();
  binding_.collect_garbage();
}

// The file is made in the staging folder, so that a crash leaves nothing among the commits.
bool FolderStaging::try_commit(const Commit& commit) const {
  const Path draft = folder_ / fmt::format("commit-{}", commit.number);
  base::create_if_absent(draft, binding_.prepare_commit(commit));
  const Path target = binding_.commit_path(commit.number);
  base::make_folders(target.parent_path());
  return base::link_if_absent(draft, target);
}

void FolderStaging::record_external_changes(const Snapshot& found) {
  for (const DataFile& file : found.files()) {
    for (Path folder = Path(file.path).parent_path(); !folder.empty(); folder = folder.parent_path()) {
      if (!holds_table(binding_.location() / folder)) continue;
      fail_invalid("`{}` holds another table in `{}`; give each table a folder of its own",
                   binding_.location().string(), folder.string());
    }
  }
  if (try_commit(recording(found.commit().get(), found.files()))) {
    base::sync_folder(binding_.commit_path(0).parent_path());
  }
}

void FolderStaging::place(const Edit& edit) {
  std::vector<NewFile> added = edit.new_files();
  std::erase_if(added, [&](const NewFile& each) { return !placed_.insert(each.file.path).second; });
  if (added.empty()) return;
  base::Json intent = base::new_stored();
  intent["files"] = base::Json::array();
  for (const NewFile& each : added) intent["files"].push_back(each.file.path);
  base::create_if_absent(folder_ / fmt::format("{}-{}.json", kIntent, placed_.size()), base::sealed(intent));

  // Tidying removes empty partition folders, and must not take one between its making and its filling.
  const base::File state = binding_.lock_state();
  std::set<Path> folders;
  for (const NewFile& each : added) {
    const Path target = binding_.path_of(each.file.path);
    if (folders.insert(target.parent_path()).second) base::make_folders(target.parent_path());
    if (base::resolved(target) != target) fail_invalid("`{}` leads through a link", base::printable(target.string()));
    if (each.copy_of) {
      base::link_if_absent(each.copy_of->path, target);
    } else {
      base::rename_file(each.staged, target);
    }
  }
  for (const Path& folder : folders) base::sync_folder(folder);
}

Committed FolderStaging::commit(const Planner& plan) {
  while (true) {
    Committed result{.base = binding_.snapshot()};
    const Edit edit = plan(*result.base);
    const auto& last = result.base->commit();
    if (!last || !last->is_recorded) {
      record_external_changes(*result.base);
      continue;
    }
    place(edit);
    Commit made = edit.commit_after(*last, last->number + 1, id_);
    if (!try_commit(made)) continue;
    result.made = binding_.snapshot_of(std::move(made));
    try {
      base::sync_folder(binding_.commit_path(0).parent_path());
    } catch (const Error& error) {
      // Readers already see it, so calling it a failure would invite the same rows again.
      result.trouble = fmt::format("the change is in place, but may not outlast a power cut: {}", error.what());
    }
    return result;
  }
}

}  // namespace

bool holds_table(const Path& folder) {
  const Folder binding(folder);
  return base::exists(binding.commit_path(0).parent_path()) || base::exists(binding.staging_folder());
}

std::vector<Leftover> find_leftovers(const Folder& binding) {
  std::vector<Leftover> leftovers;
  for (const std::string& name : base::list_names(binding.staging_folder())) {
    const Path folder = binding.staging_folder() / name;
    if (!base::File::open(folder).try_lock(base::Lock::Exclusive)) continue;
    Leftover& leftover = leftovers.emplace_back(folder);
    for (const std::string& file : base::list_names(folder)) {
      if (!file.starts_with(kIntent)) continue;
      base::read_stored(folder / file, [&](const base::Json& intent) {
        for (const base::Json& path : intent.at("files"))
          leftover.placed.push_back(contained_path(path, folder / file));
      });
    }
  }
  return leftovers;
}

std::unique_ptr<Staging> Folder::stage(const Path& /*scratch*/) const { return std::make_unique<FolderStaging>(*this); }

}  // namespace stipule::storage
