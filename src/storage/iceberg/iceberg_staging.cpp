// The commit protocol of an Iceberg table: write the data files and the manifests, and then have the catalog commit the
// new metadata. A writer that loses to another plans again and retries.
#include <cstring>

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/scratch_folder.hpp"
#include "storage/file_reach.hpp"
#include "storage/iceberg/snapshot_builder.hpp"

namespace stipule::iceberg {
namespace {

using storage::NewFile;
using storage::SnapshotUpdate;

std::int64_t new_snapshot_id() {
  std::uint64_t bits = 0;
  std::memcpy(&bits, base::random_bytes(sizeof bits).data(), sizeof bits);
  return static_cast<std::int64_t>(bits >> 1U);
}

SnapshotUpdate in_data_folder(SnapshotUpdate update, const TableMetadata& metadata) {
  const auto place = [&](NewFile& each) {
    const std::string url = fmt::format("{}/{}", metadata.data_folder(), each.file.path);
    if (url != data_url(metadata, each.file)) each.file.url = url;
  };
  std::ranges::for_each(update.added, place);
  for (storage::FileReplacement& each : update.replacements) std::ranges::for_each(each.files, place);
  return update;
}

class IcebergStaging final : public storage::Staging {
 public:
  IcebergStaging(IcebergTable table, std::shared_ptr<const TableMetadata> metadata, const base::Path& scratch)
      : table_(std::move(table)),
        base_metadata_(std::move(metadata)),
        schema_(table_.identifier(), *base_metadata_),
        scratch_(scratch),
        intent_(table_.objects(), base_metadata_->sidecar_folder() + "/staging", id_) {}

  ~IcebergStaging() override {
    if (!is_commit_state_unknown_) intent_.remove_all_but(committed_);
  }

  [[nodiscard]] const base::Path& folder() const override { return scratch_.path(); }
  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] bool may_have_committed() const override { return is_commit_state_unknown_ || !committed_.empty(); }

  std::vector<storage::DefaultColumn> default_columns(const cel::Schema& columns) override {
    return base::decode_checked(base_metadata_->url, [&] { return schema_.default_columns(columns); });
  }

  std::vector<base::FieldId> field_ids(const cel::Schema& columns, storage::RowOrigin origin) override {
    return base::decode_checked(base_metadata_->url, [&] { return schema_.ids_for(columns, origin); });
  }

  std::vector<storage::PartitionField> partition_fields(const cel::Schema& columns, const cel::Schema& requested,
                                                        storage::RowOrigin origin) override {
    return base::decode_checked(base_metadata_->url, [&] {
      return partitioning_.emplace(table_.identifier(), *base_metadata_, schema_, columns, requested, origin).fields();
    });
  }

  storage::CommitResult commit(const storage::UpdatePlanner& plan) override {
    for (int conflicts = 0;; storage::back_off_after_conflict(++conflicts, table_.display_name())) {
      const std::shared_ptr<const IcebergSnapshot> base_snapshot = table_.load_snapshot();
      auto committed = base::decode_checked(base_snapshot->metadata().url, [&] {
        rebase(base_snapshot->metadata());
        return try_commit(*base_snapshot, in_data_folder(plan(*base_snapshot), base_snapshot->metadata()));
      });
      if (committed) return {base_snapshot, std::move(committed)};
    }
  }

 private:
  [[noreturn]] void fail_conflict(std::string_view action) const {
    fail_for_caller(ErrorCode::Conflict, "write conflict: another writer {} `{}` meanwhile; nothing was written",
                    action, table_.identifier());
  }

  void rebase(const TableMetadata& now) {
    const bool is_same_table =
        base_metadata_->url.empty() || now.json.at("table-uuid") == base_metadata_->json.at("table-uuid");
    if (!is_same_table || now.location() != base_metadata_->location()) fail_conflict("replaced or moved");
    if (!preserves_field_names(field_names_by_id(base_metadata_->schema().at("fields")),
                               field_names_by_id(now.schema().at("fields"))))
      fail_conflict("renamed or dropped a column of");
    schema_.rebase(now);
  }

  void refuse_nulls(const TableMetadata& metadata, const NewFile& file) const {
    for (const Json& column : metadata.schema().at("fields")) {
      const auto metrics = file.metrics.find(column.at("id"));
      if (!column.at("required") || metrics == file.metrics.end() || metrics->second.nulls == 0) continue;
      fail_input("the Iceberg table `{}` requires `{}`, which is null in some of these rows; nothing was written",
                 table_.identifier(), base::printable(column.at("name").get<std::string>()));
    }
  }

  void install_files(const TableMetadata& metadata, const std::vector<NewFile>& files) {
    std::map<std::string, base::Path> staged_by_url;
    std::vector<std::string> urls;
    for (const NewFile& file : files) {
      const std::string url = data_url(metadata, file.file);
      if (sizes_.contains(url)) continue;
      refuse_nulls(metadata, file);
      storage::require_reachable_from(io::Uri::of_object(metadata.location()), url);
      staged_by_url[urls.emplace_back(url)] = file.staged;
    }
    if (!urls.empty()) intent_.add(urls);
    for (const auto& [url, staged] : staged_by_url) sizes_[url] = table_.objects()->put(url, staged).bytes;
  }

  // Returns null if another writer committed first.
  std::shared_ptr<const IcebergSnapshot> try_commit(const IcebergSnapshot& base_snapshot,
                                                    const SnapshotUpdate& update) {
    const TableMetadata& before = base_snapshot.metadata();
    const auto id_of = [](const Json* snapshot) { return snapshot == nullptr ? Json() : snapshot->at("snapshot-id"); };
    if (update.replaces_all && id_of(before.current()) != id_of(base_metadata_->current())) fail_conflict("changed");
    if (update.restore_target) schema_.restore_fields(before, *before.snapshot(update.restore_target->snapshot_id()));
    TableMetadata next = before.successor();
    schema_.apply_to(next);
    const storage::Commit empty_commit;
    storage::Commit commit = update.commit_after(base_snapshot.commit() ? *base_snapshot.commit() : empty_commit,
                                                 before.json.at("last-sequence-number").get<std::int64_t>() + 1, id_);
    commit.columns = field_names_by_id(next.schema().at("fields"));
    record_clustering(next, commit.files);
    install_files(next, update.new_files());

    SnapshotBuilder builder(table_, base_snapshot, std::move(next), update, snapshot_id_, sizes_);
    if (!update.added.empty()) builder.add_new_rows(partitioning_.value());
    builder.carry_over_files();
    std::vector<std::string> urls = builder.metadata_files();
    urls.push_back(commit_url(before, builder.snapshot()));
    intent_.add(urls);
    table_.objects()->write(urls.back(), storage::encode(commit));
    CommitRequest request{before, builder.finish(commit.written_at.value_or(0)), intent_, update.contract ? id_ : ""};

    intent_.require_alive();
    std::optional<TableMetadata> committed;
    try {
      committed = table_.entry().commit(request);
    } catch (const CommitStateUnknown&) {
      is_commit_state_unknown_ = true;
      throw;
    }
    if (!committed) return nullptr;
    committed_.insert(urls.begin(), urls.end());
    committed_.insert(request.after.url);
    for (const storage::DataFile& file : commit.files) committed_.insert(data_url(before, file));
    // The catalog's own copy may have moved on already.
    const auto after = std::make_shared<const TableMetadata>(std::move(request.after));
    return IcebergSnapshot::open(table_, after, after->current(), std::nullopt, std::move(commit));
  }

  IcebergTable table_;
  std::shared_ptr<const TableMetadata> base_metadata_;
  SchemaUpdate schema_;
  std::optional<Partitioning> partitioning_;  // Set if there are new rows.
  std::int64_t snapshot_id_ = new_snapshot_id();
  std::string id_ = std::to_string(snapshot_id_);
  io::ScratchFolder scratch_;
  storage::IntentLog intent_;
  std::map<std::string, std::int64_t> sizes_;  // The installed data files' sizes, by URL.
  std::set<std::string> committed_;
  bool is_commit_state_unknown_ = false;
};

}  // namespace

std::unique_ptr<storage::Staging> IcebergTable::stage(const base::Path& scratch) const {
  auto metadata = base_metadata();
  require_changeable(*metadata);
  if (metadata->url.empty()) metadata = std::make_shared<const TableMetadata>(entry_->prepare_creation());
  return base::decode_checked(metadata->url,
                              [&] { return std::make_unique<IcebergStaging>(*this, metadata, scratch); });
}

}  // namespace stipule::iceberg
