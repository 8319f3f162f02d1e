// The commit protocol of an Iceberg table: write the data files, the manifests and a new metadata file, and then
// compare-and-swap the catalog's pointer. A writer that loses the swap plans again and retries.
#include <cstring>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/scratch_folder.hpp"
#include "storage/iceberg/iceberg_snapshot.hpp"
#include "storage/iceberg/manifest_file.hpp"
#include "storage/iceberg/partitioning.hpp"
#include "storage/intent_log.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

using storage::NewFile;
using storage::SnapshotUpdate;

std::int64_t new_snapshot_id() {
  std::uint64_t bits = 0;
  std::memcpy(&bits, base::random_bytes(sizeof bits).data(), sizeof bits);
  return static_cast<std::int64_t>(bits >> 1U);
}

struct FileTotals {
  std::int64_t files = 0;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;

  void add(const Json& file) {
    ++files;
    rows += file.at("record_count").get<std::int64_t>();
    bytes += file.at("file_size_in_bytes").get<std::int64_t>();
  }
};

std::int64_t live_files(const Json& list_entry) {
  return list_entry.at("added_files_count").get<std::int64_t>() +
         list_entry.at("existing_files_count").get<std::int64_t>();
}

std::int64_t live_rows(const Json& list_entry) {
  return list_entry.at("added_rows_count").get<std::int64_t>() +
         list_entry.at("existing_rows_count").get<std::int64_t>();
}

// The snapshot that one commit attempt builds, on top of one version of the table's metadata.
struct PendingSnapshot {
  TableMetadata metadata;
  Json snapshot;
  std::vector<Json> manifest_list;
  std::map<std::string, ManifestFile> manifests;  // The manifests to write, by URL.
  FileTotals added;
  FileTotals removed;

  ManifestFile& add(ManifestFile manifest) {
    const std::string url =
        fmt::format("{}/metadata/{}-m{}.avro", metadata.location(), base::random_uuid(), manifests.size());
    return manifests.emplace(url, std::move(manifest)).first->second;
  }
};

class IcebergStaging final : public storage::Staging {
 public:
  IcebergStaging(IcebergTable table, const base::Path& scratch)
      : table_(std::move(table)),
        base_metadata_(table_.base_metadata()),
        schema_(table_.entry().identifier(), *base_metadata_),
        scratch_(scratch),
        intent_(table_.objects(), base_metadata_->sidecar_folder() + "/staging", id_) {}

  ~IcebergStaging() override {
    if (!is_commit_state_unknown_) intent_.remove_all_but(committed_);
  }

  [[nodiscard]] const base::Path& folder() const override { return scratch_.path(); }
  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] bool may_have_committed() const override { return is_commit_state_unknown_ || !committed_.empty(); }

  std::vector<base::FieldId> field_ids(const cel::Schema& columns, storage::RowOrigin origin) override {
    return base::decode_checked(base_metadata_->url, [&] { return schema_.ids_for(columns, origin); });
  }

  std::vector<storage::PartitionField> partition_fields(const cel::Schema& columns, const cel::Schema& requested,
                                                        storage::RowOrigin origin) override {
    return base::decode_checked(base_metadata_->url, [&] {
      return partitioning_.emplace(table_.entry().identifier(), *base_metadata_, schema_, columns, requested, origin)
          .fields();
    });
  }

  storage::CommitResult commit(const storage::UpdatePlanner& plan) override {
    for (int conflicts = 0;; storage::back_off_after_conflict(++conflicts, table_.location())) {
      const std::shared_ptr<const IcebergSnapshot> base_snapshot = table_.load_snapshot();
      auto committed = base::decode_checked(base_snapshot->metadata().url, [&] {
        rebase(base_snapshot->metadata());
        return try_commit(*base_snapshot, plan(*base_snapshot));
      });
      if (committed) return {base_snapshot, std::move(committed)};
    }
  }

 private:
  [[noreturn]] void fail_conflict(std::string_view action) const {
    fail_for_caller(ErrorCode::Conflict, "write conflict: another writer {} `{}` meanwhile; nothing was written",
                    action, table_.entry().identifier());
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
                 table_.entry().identifier(), base::printable(column.at("name").get<std::string>()));
    }
  }

  void install_files(const TableMetadata& metadata, const std::vector<NewFile>& files) {
    std::map<std::string, base::Path> staged_by_url;
    std::vector<std::string> urls;
    for (const NewFile& file : files) {
      const std::string url = data_url(metadata, file.file);
      if (sizes_.contains(url)) continue;
      refuse_nulls(metadata, file);
      staged_by_url[urls.emplace_back(url)] = file.staged;
    }
    if (!urls.empty()) intent_.add(urls);
    for (const auto& [url, staged] : staged_by_url) sizes_[url] = table_.objects()->put(url, staged).bytes;
  }

  void add_file(PendingSnapshot& pending, ManifestFile& manifest, const NewFile& file, const Json& partition) const {
    const std::string url = data_url(pending.metadata, file.file);
    pending.added.add(manifest.add(file, url, sizes_.at(url), partition, pending.metadata, pending.snapshot));
  }

  void add_new_rows(PendingSnapshot& pending, const SnapshotUpdate& update) const {
    if (!update.added.empty()) {
      const Partitioning& partitioning = partitioning_.value();
      ManifestFile& manifest = pending.add(ManifestFile(pending.metadata, partitioning.apply_to(pending.metadata)));
      for (const NewFile& file : update.added) add_file(pending, manifest, file, partitioning.values_of(file));
    }
    if (pending.metadata.json.at("partition-specs").empty()) pending.metadata.ensure_identity_spec({});
  }

  // A rewritten file joins the manifest of the one that it replaces, and so keeps that spec and partition.
  void carry_over_files(PendingSnapshot& pending, const IcebergSnapshot& base_snapshot,
                        const SnapshotUpdate& update) const {
    if (base_snapshot.metadata().current() == nullptr) return;
    std::map<std::string, const storage::FileReplacement*> replaced;
    for (const storage::FileReplacement& each : update.replacements) {
      for (const std::string& path : each.old_paths) replaced[base_snapshot.url_of(path)] = &each;
    }
    const auto is_removed = [&](const std::string& url) { return update.replaces_all || replaced.contains(url); };
    const bool is_append = !update.replaces_all && !update.is_compaction && replaced.empty();
    std::map<const storage::FileReplacement*, std::string> partitions;
    std::int64_t files_before = 0;
    for (const Json& list_entry : read_manifest_list(*table_.objects(), *base_snapshot.metadata().current())) {
      files_before += live_files(list_entry);
      if (live_files(list_entry) == 0) continue;
      std::optional<ManifestFile> manifest;
      if (!is_append) manifest = ManifestFile::read(*table_.objects(), list_entry);
      const std::vector<Json> removed = manifest ? manifest->remove(is_removed, pending.snapshot) : std::vector<Json>();
      // A manifest with entries of earlier removed files is rewritten too, since those may expose the rows being
      // removed.
      if (!manifest || (removed.empty() && manifest->removed_files().empty())) {
        pending.manifest_list.push_back(list_entry);
        continue;
      }
      for (const Json& file : removed) {
        pending.removed.add(file);
        const auto found = replaced.find(file.at("file_path"));
        if (found == replaced.end()) continue;
        const auto [partition, is_first] = partitions.try_emplace(found->second, manifest->partition_key(file));
        if (partition->second != manifest->partition_key(file)) fail_conflict("changed the partitions of");
        if (!is_first) continue;
        for (const NewFile& each : found->second->files) add_file(pending, *manifest, each, file.at("partition"));
      }
      pending.add(std::move(*manifest));
    }
    if (files_before != std::ssize(base_snapshot.files()) ||
        (!update.replaces_all && pending.removed.files != std::ssize(replaced)))
      base::fail_damaged(base_snapshot.metadata().url, "its manifests do not list the files of its snapshot");
  }

  static Json summary(const PendingSnapshot& pending, const Json* parent, const SnapshotUpdate& update,
                      std::int64_t written_at) {
    std::string operation = pending.added.files > 0 ? "overwrite" : "delete";
    if (pending.removed.files == 0) operation = "append";
    std::string kind = update.replaces_all ? "overwrite" : update.replacements.empty() ? "append" : "change";
    if (update.is_compaction) std::tie(operation, kind) = std::pair("replace", "rewrite");
    std::map<std::string, std::int64_t> counts = {{"added-data-files", pending.added.files},
                                                  {"added-records", pending.added.rows},
                                                  {"added-files-size", pending.added.bytes},
                                                  {"deleted-data-files", pending.removed.files},
                                                  {"deleted-records", pending.removed.rows},
                                                  {"removed-files-size", pending.removed.bytes},
                                                  {"total-data-files", 0},
                                                  {"total-records", 0},
                                                  {"total-delete-files", 0},
                                                  {"total-position-deletes", 0},
                                                  {"total-equality-deletes", 0},
                                                  {kWrittenAtKey, written_at}};
    for (const Json& list_entry : pending.manifest_list) {
      counts["total-data-files"] += live_files(list_entry);
      counts["total-records"] += live_rows(list_entry);
    }
    const auto bytes_before = text::parse_int(
        parent == nullptr ? "0" : parent->value("summary", Json::object()).value("total-files-size", ""));
    if (bytes_before) counts["total-files-size"] = *bytes_before + pending.added.bytes - pending.removed.bytes;
    Json result = {{"operation", operation}, {kWriteKey, kind}};
    for (const auto& [key, count] : counts) result[key] = std::to_string(count);
    return result;
  }

  [[nodiscard]] PendingSnapshot begin_snapshot(const TableMetadata& before, const Json* parent) const {
    PendingSnapshot pending{.metadata = before.successor()};
    schema_.apply_to(pending.metadata);
    pending.snapshot = {
        {"snapshot-id", snapshot_id_},
        {"sequence-number", before.json.at("last-sequence-number").get<std::int64_t>() + 1},
        {"timestamp-ms", pending.metadata.json.at("last-updated-ms")},
        {"manifest-list", fmt::format("{}/metadata/snap-{}-{}.avro", before.location(), id_, base::random_uuid())},
        {"schema-id", pending.metadata.json.at("current-schema-id")}};
    if (parent != nullptr) pending.snapshot["parent-snapshot-id"] = parent->at("snapshot-id");
    return pending;
  }

  // Returns null if another writer committed first.
  std::shared_ptr<const IcebergSnapshot> try_commit(const IcebergSnapshot& base_snapshot,
                                                    const SnapshotUpdate& update) {
    const TableMetadata& before = base_snapshot.metadata();
    const auto id_of = [](const Json* snapshot) { return snapshot == nullptr ? Json() : snapshot->at("snapshot-id"); };
    if (update.replaces_all && id_of(before.current()) != id_of(base_metadata_->current())) fail_conflict("changed");
    const Json* parent =
        update.restore_target ? before.snapshot(update.restore_target->snapshot_id()) : before.current();
    if (update.restore_target) schema_.restore_fields(before, *parent);
    PendingSnapshot pending = begin_snapshot(before, parent);
    const storage::Commit empty_commit;
    storage::Commit commit = update.commit_after(base_snapshot.commit() ? *base_snapshot.commit() : empty_commit,
                                                 pending.snapshot.at("sequence-number"), id_);
    commit.columns = field_names_by_id(pending.metadata.schema().at("fields"));
    record_clustering(pending.metadata, commit.files);
    install_files(pending.metadata, update.new_files());
    add_new_rows(pending, update);
    if (update.restore_target) {
      pending.manifest_list = read_manifest_list(*table_.objects(), *parent);
    } else {
      carry_over_files(pending, base_snapshot, update);
    }

    const storage::ObjectStore& objects = *table_.objects();
    const std::string list_url = pending.snapshot.at("manifest-list");
    std::vector<std::string> urls = {list_url, commit_url(before, pending.snapshot), pending.metadata.url};
    for (const auto& [url, manifest] : pending.manifests) urls.push_back(url);
    intent_.add(urls);
    for (const auto& [url, manifest] : pending.manifests)
      pending.manifest_list.insert(pending.manifest_list.begin(), manifest.store(objects, url, pending.snapshot));
    objects.write(list_url, encode_manifest_list(pending.manifest_list, pending.snapshot));
    objects.write(commit_url(before, pending.snapshot), storage::encode(commit));
    pending.snapshot["summary"] = summary(pending, parent, update, commit.written_at.value_or(0));
    if (update.restore_target) pending.snapshot["summary"][kReplacedKey] = id_of(before.current()).dump();
    pending.metadata.add_snapshot(pending.snapshot);
    objects.write(pending.metadata.url, base::compact_json(pending.metadata.json));

    intent_.require_alive();
    is_commit_state_unknown_ = true;
    const bool is_swapped = table_.entry().compare_and_swap(before.url, pending.metadata.url);
    is_commit_state_unknown_ = false;
    if (!is_swapped) return nullptr;
    committed_.insert(urls.begin(), urls.end());
    for (const storage::DataFile& file : commit.files) committed_.insert(data_url(before, file));
    const auto after = std::make_shared<const TableMetadata>(std::move(pending.metadata));
    return std::make_shared<IcebergSnapshot>(table_, after, after->current(), std::move(commit), std::nullopt);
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
  return base::decode_checked(base_metadata()->url, [&] { return std::make_unique<IcebergStaging>(*this, scratch); });
}

}  // namespace stipule::iceberg
