// The commit protocol of a local table: move the files into place, and then link the commit under the next number. If
// that number is taken, plan again and retry.
#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/strings.hpp"
#include "storage/local/local_table.hpp"
#include "storage/staging.hpp"

namespace stipule::storage {
namespace {

using base::Path;

// An intent is written before any file is installed, so that garbage collection can tell a crash's files from other
// tools'.
constexpr std::string_view kIntentPrefix = "placing";

class LocalStaging final : public Staging {
 public:
  explicit LocalStaging(LocalTable table);
  ~LocalStaging() override;

  [[nodiscard]] const Path& folder() const override { return folder_; }
  [[nodiscard]] const std::string& id() const override { return id_; }
  CommitResult commit(const UpdatePlanner& plan) override;
  void record_external_changes(const Snapshot& snapshot) override;

 private:
  // Moves into the table's folder those of the update's files that are not there yet.
  void install_files(const SnapshotUpdate& update);
  [[nodiscard]] bool try_commit(const std::shared_ptr<const Commit>& commit) const;

  LocalTable table_;
  std::string id_;
  Path folder_;
  std::optional<base::File> writer_lock_;
  std::set<std::string> installed_;
};

LocalStaging::LocalStaging(LocalTable table)
    : table_(std::move(table)), id_(base::hex(base::random_bytes(12))), folder_(table_.staging_folder() / id_) {
  for (Path ancestor = table_.path(); ancestor.has_relative_path();) {
    ancestor = ancestor.parent_path();
    if (holds_table(ancestor)) {
      fail_state("`{}` lies inside the table in `{}`; give each table a folder of its own", table_.path().string(),
                 ancestor.string());
    }
  }
  const base::File state_lock = table_.lock_state();
  base::make_folders(folder_);
  writer_lock_ = base::File::open(folder_);
  writer_lock_->lock(base::LockMode::Exclusive);
}

LocalStaging::~LocalStaging() {
  writer_lock_.reset();
  table_.collect_garbage();
}

// The commit is written in the staging folder and then linked, so that a crash leaves no temporary file among the
// commits.
bool LocalStaging::try_commit(const std::shared_ptr<const Commit>& commit) const {
  const Path staged_commit = folder_ / fmt::format("commit-{}", commit->number);
  base::create_if_absent(staged_commit, *table_.encode_and_cache(commit));
  const Path target = table_.commit_path(commit->number);
  base::make_folders(target.parent_path());
  return base::link_if_absent(staged_commit, target);
}

void LocalStaging::record_external_changes(const Snapshot& snapshot) {
  for (const DataFile& file : snapshot.files()) {
    for (Path folder = Path(file.path).parent_path(); !folder.empty(); folder = folder.parent_path()) {
      if (!holds_table(table_.path() / folder)) continue;
      fail_state("`{}` holds another table in `{}`; give each table a folder of its own", table_.path().string(),
                 folder.string());
    }
  }
  if (try_commit(std::make_shared<const Commit>(external_commit(snapshot.commit().get(), snapshot.files())))) {
    base::sync_folder(table_.commit_path(0).parent_path());
  }
}

void LocalStaging::install_files(const SnapshotUpdate& update) {
  std::vector<NewFile> added = update.new_files();
  std::erase_if(added, [&](const NewFile& each) { return !installed_.insert(each.file.path).second; });
  if (added.empty()) return;
  base::Json intent = base::new_state_json();
  intent["files"] = base::Json::array();
  for (const NewFile& each : added) intent["files"].push_back(each.file.path);
  base::create_if_absent(folder_ / fmt::format("{}-{}.json", kIntentPrefix, installed_.size()),
                         base::with_checksum(intent));

  // Garbage collection removes empty partition folders, and must not remove one between its creation and its first
  // file.
  const base::File state_lock = table_.lock_state();
  std::set<Path> folders;
  for (const NewFile& each : added) {
    const Path target = table_.path_of(each.file.path);
    if (folders.insert(target.parent_path()).second) base::make_folders(target.parent_path());
    if (base::canonical_path(target) != target)
      fail_state("`{}` leads through a link", base::printable(target.string()));
    if (each.copy_of) {
      base::link_if_absent(each.copy_of->path, target);
    } else {
      base::rename_file(each.staged, target);
    }
  }
  for (const Path& folder : folders) base::sync_folder(folder);
}

CommitResult LocalStaging::commit(const UpdatePlanner& plan) {
  while (true) {
    CommitResult result{.parent = table_.open_snapshot()};
    const SnapshotUpdate update = plan(*result.parent);
    const auto& parent = result.parent->commit();
    if (!parent || !parent->is_recorded) {
      record_external_changes(*result.parent);
      continue;
    }
    install_files(update);
    auto next = std::make_shared<const Commit>(update.commit_after(*parent, parent->number + 1, id_));
    if (!try_commit(next)) continue;
    result.snapshot = table_.snapshot_of(std::move(next));
    try {
      base::sync_folder(table_.commit_path(0).parent_path());
    } catch (const Error& error) {
      // Readers already see the commit, so reporting a failure would invite the same rows again.
      result.warning = fmt::format("the change is in place, but may not outlast a power cut: {}", error.what());
    }
    return result;
  }
}

}  // namespace

bool holds_table(const Path& folder) {
  const LocalTable table(folder);
  return base::exists(table.commit_path(0).parent_path()) || base::exists(table.staging_folder());
}

std::vector<AbandonedStaging> find_abandoned_staging(const LocalTable& table) {
  std::vector<AbandonedStaging> abandoned;
  for (const std::string& name : base::list_names(table.staging_folder())) {
    const Path folder = table.staging_folder() / name;
    if (!base::File::open(folder).try_lock(base::LockMode::Exclusive)) continue;
    AbandonedStaging& staging = abandoned.emplace_back(folder);
    for (const std::string& file : base::list_names(folder)) {
      if (!file.starts_with(kIntentPrefix)) continue;
      base::read_state_file(folder / file, [&](const base::Json& intent) {
        for (const base::Json& path : intent.at("files"))
          staging.installed_files.push_back(checked_relative_path(path, folder / file));
      });
    }
  }
  return abandoned;
}

std::unique_ptr<Staging> LocalTable::stage(const Path& /*scratch*/) const {
  return std::make_unique<LocalStaging>(*this);
}

}  // namespace stipule::storage
