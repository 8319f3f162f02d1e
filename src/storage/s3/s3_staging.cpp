// The commit protocol of an S3 table: upload the files, and then put the commit under the next number if that is
// absent. If it is taken, plan again and retry.
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/scratch_folder.hpp"
#include "storage/intent_log.hpp"
#include "storage/s3/s3_table.hpp"
#include "storage/staging.hpp"

namespace stipule::storage {
namespace {

class S3Staging final : public Staging {
 public:
  S3Staging(S3Table table, const base::Path& scratch)
      : table_(std::move(table)), scratch_(scratch), intent_(table_.objects(), table_.url_of("_peql/staging"), id_) {}

  ~S3Staging() override {
    if (!is_commit_state_unknown_) intent_.remove_all_but(committed_);
  }

  [[nodiscard]] const base::Path& folder() const override { return scratch_.path(); }
  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] bool may_have_committed() const override { return is_commit_state_unknown_ || has_committed_; }

  CommitResult commit(const UpdatePlanner& plan) override {
    for (int conflicts = 0;; back_off_after_conflict(++conflicts, table_.display_name())) {
      const auto parent = std::static_pointer_cast<const S3Snapshot>(table_.open_snapshot());
      const SnapshotUpdate update = plan(*parent);
      if (!std::exchange(is_prepared_, true)) prepare_store(*parent);
      if (!parent->commit() || !parent->commit()->is_recorded) {
        record_external_changes(*parent);
        continue;
      }
      upload(update);
      // A restore is planned again, since a vacuum in another workspace may have ended the history before it could see
      // this change's intent.
      if (update.restore_target) plan(*parent);
      const auto next =
          std::make_shared<const Commit>(update.commit_after(*parent->commit(), parent->commit()->number + 1, id_));
      if (!try_commit(*next, *parent)) continue;
      has_committed_ = true;
      for (const DataFile& file : next->files) committed_.insert(table_.url_of(file.path));
      io::ObjectListing listing = parent->listing();
      listing.objects.merge(uploaded_);
      listing.objects[std::string(kCommitsPrefix) + commit_name(next->number)] = {.modified = listing.now};
      std::string warning = collect_garbage(listing);
      return {parent, std::make_shared<S3Snapshot>(table_, next, std::vector<DataFile>(), std::move(listing)),
              std::move(warning)};
    }
  }

  void record_external_changes(const Snapshot& snapshot) override {
    if (!std::exchange(is_prepared_, true)) prepare_store(static_cast<const S3Snapshot&>(snapshot));
    for (const DataFile& file : snapshot.files()) checked_relative_path(file.path, table_.uri().text());
    const Commit commit = external_commit(snapshot.commit().get(), snapshot.files());
    std::ignore = objects().create_if_absent(table_.commit_url(commit.number), encode(commit));
  }

 private:
  [[nodiscard]] const io::ObjectStore& objects() const { return *table_.objects(); }

  // Creates the format file, and tests conditional puts on it. Some stores ignore the condition, which would let two
  // writers lose each other's rows.
  void prepare_store(const S3Snapshot& snapshot) const {
    const std::string path = fmt::format("{}/{}", base::kStateFolder, base::kFormatFileName);
    const auto create = [&] { return objects().create_if_absent(table_.url_of(path), base::format_file_text()); };
    if (!snapshot.listing().objects.contains(path)) {
      refuse_nested(snapshot);
      std::ignore = create();
    }
    if (create()) {
      fail_state(
          "the store of `{}` ignores conditional puts (If-None-Match), without which two writers could lose each "
          "other's rows; nothing was written",
          table_.display_name());
    }
  }

  void refuse_nested(const S3Snapshot& snapshot) const {
    const std::string prefix = table_.uri().text();
    const auto refuse = [&](const std::string& other) {
      fail_state("`{}` and the table in `{}` lie one inside the other; give each table a prefix of its own",
                 base::printable(prefix), base::printable(other));
    };
    for (const auto& [path, object] : snapshot.listing().objects) {
      if (const auto at = path.find("/_peql/commits/"); at != std::string::npos)
        refuse(table_.url_of(path.substr(0, at)));
    }
    for (auto end = prefix.find('/', std::string_view("s3://").size()); end != std::string::npos;
         end = prefix.find('/', end + 1)) {
      if (holds_table(prefix.substr(0, end))) refuse(prefix.substr(0, end));
    }
  }

  [[nodiscard]] bool holds_table(const std::string& prefix) const {
    try {
      return !objects().list(prefix + "/_peql/commits").objects.empty();
    } catch (const Error&) {
      return false;  // A writer's permissions may end at its own prefix.
    }
  }

  void upload(const SnapshotUpdate& update) {
    std::vector<NewFile> files = update.new_files();
    std::erase_if(files, [&](const NewFile& each) { return uploaded_.contains(each.file.path); });
    if (files.empty() && has_intent_) return;
    has_intent_ = true;
    std::vector<std::string> urls;
    urls.reserve(files.size());
    for (const NewFile& each : files) urls.push_back(table_.url_of(each.file.path));
    intent_.add(urls);
    for (std::size_t i = 0; i < files.size(); ++i) {
      const NewFile& each = files[i];
      const auto object = each.copy_of ? objects().copy(*each.copy_of, urls[i]) : objects().put(urls[i], each.staged);
      if (!object)
        fail(ErrorCode::Conflict, "write conflict: `{}` has gone; nothing was changed",
             base::printable(each.copy_of->path));
      uploaded_[each.file.path] = *object;
    }
  }

  bool try_commit(const Commit& commit, const S3Snapshot& parent) {
    intent_.require_alive();
    // A put that gets no response may land at any later time, so its files must stay.
    is_commit_state_unknown_ = true;
    try {
      const bool is_committed = put(commit);
      if (is_committed) refuse_if_number_was_reused(parent);
      is_commit_state_unknown_ = false;
      return is_committed;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Io) throw;
      fail(ErrorCode::Io,
           "{}. The table holds either all of this change or none of it; look before making the change again",
           error.what());
    }
  }

  // Returns whether the commit under this number is this writer's. An earlier attempt of the same put may have
  // succeeded though its response was lost.
  [[nodiscard]] bool put(const Commit& commit) const {
    std::exception_ptr failure;
    try {
      if (objects().create_if_absent(table_.commit_url(commit.number), encode(commit))) return true;
    } catch (const Error&) {
      failure = std::current_exception();
    }
    const auto snapshot = table_.read_commit(commit.number);
    if (snapshot) return snapshot->id == id_;
    if (failure) std::rethrow_exception(failure);
    fail(ErrorCode::Io, "`{}` was taken, and has gone again", base::printable(table_.commit_url(commit.number)));
  }

  // The commit's number may have been free only because a vacuum removed the commit that had it.
  void refuse_if_number_was_reused(const S3Snapshot& parent) {
    const std::string path = "_peql/commits/" + commit_name(parent.commit()->number);
    const auto parent_object = objects().head(table_.url_of(path));
    if (parent_object && parent_object->etag == parent.listing().objects.at(path).etag) return;
    const auto newest = table_.open_snapshot();
    if (newest->commit() && (newest->commit()->id == id_ || has_files_staged_by(newest->files(), id_))) return;
    objects().remove(table_.commit_url(parent.commit()->number + 1));
    is_commit_state_unknown_ = false;
    fail(ErrorCode::Conflict,
         "write conflict: `{}` was changed and vacuumed while this change was committed, and holds none of its files. "
         "If it was compacted meanwhile, look before making the change again",
         table_.display_name());
  }

  // Returns a warning if the collection fails. The commit stands, and the next one collects again.
  [[nodiscard]] std::string collect_garbage(const io::ObjectListing& listing) const {
    try {
      table_.collect_garbage(listing);
      return {};
    } catch (const Error& error) {
      return fmt::format(
          "the change is made, but other tools may see replaced files until the next one, or a vacuum: {}",
          error.what());
    }
  }

  S3Table table_;
  std::string id_ = base::hex(base::random_bytes(12));
  io::ScratchFolder scratch_;
  IntentLog intent_;
  std::map<std::string, io::S3Object> uploaded_;
  std::set<std::string> committed_;
  bool is_commit_state_unknown_ = false;
  bool is_prepared_ = false;
  bool has_intent_ = false;
  bool has_committed_ = false;
};

}  // namespace

std::unique_ptr<Staging> S3Table::stage(const base::Path& scratch) const {
  return std::make_unique<S3Staging>(*this, scratch);
}

}  // namespace stipule::storage
