// A commit on S3: the files are uploaded, and then their list is put under the next number, if that is absent.
#include "storage/staging.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/scratch_folder.hpp"
#include "storage/intent_log.hpp"
#include "storage/s3/s3_table.hpp"

namespace stipule::storage {
namespace {

class S3Staging final : public Staging {
 public:
  S3Staging(S3Prefix binding, const base::Path& scratch)
      : binding_(std::move(binding)),
        scratch_(scratch),
        intent_(binding_.objects(), binding_.url_of("_peql/staging"), id_) {}

  ~S3Staging() override {
    if (!is_in_doubt_) intent_.remove_all_but(committed_);
  }

  [[nodiscard]] const base::Path& folder() const override { return scratch_.path(); }
  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] bool may_have_committed() const override { return is_in_doubt_ || has_committed_; }

  Committed commit(const Planner& plan) override {
    for (int races_lost = 0;; back_off(++races_lost, binding_.location())) {
      const auto base = std::static_pointer_cast<const S3Snapshot>(binding_.snapshot());
      const Edit edit = plan(*base);
      if (!std::exchange(is_prepared_, true)) prepare_store(*base);
      if (!base->commit() || !base->commit()->is_recorded) {
        record_external_changes(*base);
        continue;
      }
      upload(edit);
      // A vacuum in another workspace may have ended the history before it could see this change.
      if (edit.restores) plan(*base);
      const auto made =
          std::make_shared<const Commit>(edit.commit_after(*base->commit(), base->commit()->number + 1, id_));
      if (!try_commit(*made, *base)) continue;
      has_committed_ = true;
      for (const DataFile& file : made->files) committed_.insert(binding_.url_of(file.path));
      Listing listing = base->listing();
      listing.objects.merge(uploaded_);
      listing.objects[std::string(kCommits) + commit_name(made->number)] = {.modified = listing.now};
      std::string trouble = collect_garbage(listing);
      return {base, std::make_shared<S3Snapshot>(binding_, made, std::vector<DataFile>(), std::move(listing)),
              std::move(trouble)};
    }
  }

  void record_external_changes(const Snapshot& found) override {
    if (!std::exchange(is_prepared_, true)) prepare_store(static_cast<const S3Snapshot&>(found));
    for (const DataFile& file : found.files()) contained_path(file.path, binding_.location());
    const Commit commit = recording(found.commit().get(), found.files());
    std::ignore = objects().create_if_absent(binding_.commit_url(commit.number), encode(commit));
  }

 private:
  [[nodiscard]] const Objects& objects() const { return *binding_.objects(); }

  // Some stores take a conditional put for a plain one, and would let two writers lose each other's rows.
  void prepare_store(const S3Snapshot& found) const {
    base::Json marker = base::new_stored();
    marker["written_by"] = "stipule";
    const std::string path = fmt::format("{}/{}", base::kStateFolder, base::kMarkerName);
    const auto create = [&] { return objects().create_if_absent(binding_.url_of(path), base::sealed(marker)); };
    if (!found.listing().objects.contains(path)) {
      refuse_nested(found);
      std::ignore = create();
    }
    if (create()) {
      fail_invalid(
          "the store of `{}` ignores conditional puts (If-None-Match), without which two writers could lose each "
          "other's rows; nothing was written",
          base::printable(binding_.location().string()));
    }
  }

  void refuse_nested(const S3Snapshot& found) const {
    const std::string own = binding_.location().string();
    const auto refuse = [&](const std::string& other) {
      fail_invalid("`{}` and the table in `{}` lie one inside the other; give each table a prefix of its own",
                   base::printable(own), base::printable(other));
    };
    for (const auto& [path, object] : found.listing().objects) {
      if (const auto at = path.find("/_peql/commits/"); at != std::string::npos)
        refuse(binding_.url_of(path.substr(0, at)));
    }
    for (auto end = own.find('/', std::string_view("s3://").size()); end != std::string::npos;
         end = own.find('/', end + 1)) {
      if (holds_table(own.substr(0, end))) refuse(own.substr(0, end));
    }
  }

  [[nodiscard]] bool holds_table(const std::string& prefix) const {
    try {
      return !objects().list(prefix + "/_peql/commits").objects.empty();
    } catch (const Error&) {
      return false;  // A writer's rights may end at its own prefix.
    }
  }

  void upload(const Edit& edit) {
    std::vector<NewFile> files = edit.new_files();
    std::erase_if(files, [&](const NewFile& each) { return uploaded_.contains(each.file.path); });
    if (files.empty() && has_intent_) return;
    has_intent_ = true;
    std::vector<std::string> urls;
    urls.reserve(files.size());
    for (const NewFile& each : files) urls.push_back(binding_.url_of(each.file.path));
    intent_.add(urls);
    for (std::size_t i = 0; i < files.size(); ++i) {
      const NewFile& each = files[i];
      const auto object = each.copy_of ? objects().copy(*each.copy_of, urls[i]) : objects().put(urls[i], each.staged);
      if (!object)
        fail(ErrorKind::Conflict, "write conflict: `{}` has gone; nothing was changed",
             base::printable(each.copy_of->path));
      uploaded_[each.file.path] = *object;
    }
  }

  bool try_commit(const Commit& commit, const S3Snapshot& base) {
    intent_.require_alive();
    // A put that gets no answer may land at any later time, so its files must stay.
    is_in_doubt_ = true;
    try {
      const bool is_own = put(commit);
      if (is_own) refuse_if_too_late(base);
      is_in_doubt_ = false;
      return is_own;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Io) throw;
      fail(ErrorKind::Io,
           "{}. The table holds either all of this change or none of it; look before making the change again",
           error.what());
    }
  }

  // An earlier try of the same put may have got through, though its answer did not.
  [[nodiscard]] bool put(const Commit& commit) const {
    std::exception_ptr failure;
    try {
      if (objects().create_if_absent(binding_.commit_url(commit.number), encode(commit))) return true;
    } catch (const Error&) {
      failure = std::current_exception();
    }
    const auto found = binding_.read_commit(commit.number);
    if (found) return found->id == id_;
    if (failure) std::rethrow_exception(failure);
    fail(ErrorKind::Io, "`{}` was taken, and has gone again", base::printable(binding_.commit_url(commit.number)));
  }

  // The number may have been free only because a vacuum has removed the commit that had it.
  void refuse_if_too_late(const S3Snapshot& base) {
    const std::string path = "_peql/commits/" + commit_name(base.commit()->number);
    const auto still_there = objects().head(binding_.url_of(path));
    if (still_there && still_there->etag == base.listing().objects.at(path).etag) return;
    const auto newest = binding_.snapshot();
    if (newest->commit() && (newest->commit()->id == id_ || has_files_of(newest->files(), id_))) return;
    objects().remove(binding_.commit_url(base.commit()->number + 1));
    is_in_doubt_ = false;
    fail(ErrorKind::Conflict,
         "write conflict: `{}` was changed and vacuumed while this change was committed, and holds none of its files. "
         "If it was compacted meanwhile, look before making the change again",
         base::printable(binding_.location().string()));
  }

  // Gives any trouble. The commit stands, and the next one tries again.
  [[nodiscard]] std::string collect_garbage(const Listing& listing) const {
    try {
      binding_.collect_garbage(listing);
      return {};
    } catch (const Error& error) {
      return fmt::format(
          "the change is made, but other tools may see replaced files until the next one, or a vacuum: {}",
          error.what());
    }
  }

  S3Prefix binding_;
  std::string id_ = base::hex(base::random_bytes(12));
  io::Scratch scratch_;
  Intent intent_;
  std::map<std::string, io::S3Object> uploaded_;
  std::set<std::string> committed_;
  bool is_in_doubt_ = false;
  bool is_prepared_ = false;
  bool has_intent_ = false;
  bool has_committed_ = false;
};

}  // namespace

std::unique_ptr<Staging> S3Prefix::stage(const base::Path& scratch) const {
  return std::make_unique<S3Staging>(*this, scratch);
}

}  // namespace stipule::storage
