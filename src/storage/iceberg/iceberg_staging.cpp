// A commit to an Iceberg table: data files, manifests and new metadata, and then the swap of the catalog's pointer.
#include <cstring>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "io/scratch_folder.hpp"
#include "storage/iceberg/manifest_file.hpp"
#include "storage/iceberg/partitioning.hpp"
#include "storage/iceberg/iceberg_snapshot.hpp"
#include "storage/intent_log.hpp"
#include "text/cells.hpp"

namespace stipule::iceberg {
namespace {

using storage::Edit;
using storage::NewFile;

std::int64_t new_snapshot_id() {
  std::uint64_t bits = 0;
  std::memcpy(&bits, base::random_bytes(sizeof bits).data(), sizeof bits);
  return static_cast<std::int64_t>(bits >> 1U);
}

struct Tally {
  std::int64_t files = 0;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;

  void add(const Json& file) {
    ++files;
    rows += file.at("record_count").get<std::int64_t>();
    bytes += file.at("file_size_in_bytes").get<std::int64_t>();
  }
};

std::int64_t live(const Json& listed, std::string_view what) {
  const auto count = [&](std::string_view status) {
    return listed.at(fmt::format("{}_{}_count", status, what)).get<std::int64_t>();
  };
  return count("added") + count("existing");
}

// One try at a commit, over one version of the table.
struct Draft {
  Metadata metadata;
  Json snapshot;
  std::vector<Json> listed;
  std::map<std::string, ManifestFile> manifests;  // Those to store, by URL.
  Tally added;
  Tally removed;

  ManifestFile& add(ManifestFile manifest) {
    const std::string url =
        fmt::format("{}/metadata/{}-m{}.avro", metadata.location(), base::random_uuid(), manifests.size());
    return manifests.emplace(url, std::move(manifest)).first->second;
  }
};

class TableStaging final : public storage::Staging {
 public:
  TableStaging(Table table, const base::Path& scratch)
      : table_(std::move(table)),
        first_(table_.first_loaded()),
        schema_(table_.entry().identifier(), *first_),
        scratch_(scratch),
        intent_(table_.objects(), first_->own_folder() + "/staging", id_) {}

  ~TableStaging() override {
    if (!is_in_doubt_) intent_.remove_all_but(committed_);
  }

  [[nodiscard]] const base::Path& folder() const override { return scratch_.path(); }
  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] bool may_have_committed() const override { return is_in_doubt_ || !committed_.empty(); }

  std::vector<base::FieldId> field_ids(const cel::Schema& columns, storage::Origin origin) override {
    return base::decoding(first_->url, [&] { return schema_.ids_for(columns, origin); });
  }

  std::vector<storage::PartitionField> partition_fields(const cel::Schema& columns, const cel::Schema& wanted,
                                                        storage::Origin origin) override {
    return base::decoding(first_->url, [&] {
      return partitioning_.emplace(table_.entry().identifier(), *first_, schema_, columns, wanted, origin).fields();
    });
  }

  storage::Committed commit(const storage::Planner& plan) override {
    for (int races_lost = 0;; storage::back_off(++races_lost, table_.location())) {
      const std::shared_ptr<const Version> base = table_.version();
      auto made = base::decoding(base->metadata().url, [&] {
        follow(base->metadata());
        return try_commit(*base, plan(*base));
      });
      if (made) return {base, std::move(made)};
    }
  }

 private:
  [[noreturn]] void fail_conflict(std::string_view what) const {
    fail(ErrorKind::Conflict, "write conflict: another writer {} `{}` meanwhile; nothing was written", what,
         table_.entry().identifier());
  }

  void follow(const Metadata& now) {
    const bool is_same_table = first_->url.empty() || now.json.at("table-uuid") == first_->json.at("table-uuid");
    if (!is_same_table || now.location() != first_->location()) fail_conflict("replaced or moved");
    if (!still_hold(meanings_of(first_->schema().at("fields")), meanings_of(now.schema().at("fields"))))
      fail_conflict("renamed or dropped a column of");
    schema_.follow(now);
  }

  void refuse_nulls(const Metadata& metadata, const NewFile& file) const {
    for (const Json& column : metadata.schema().at("fields")) {
      const auto metrics = file.metrics.find(column.at("id"));
      if (!column.at("required") || metrics == file.metrics.end() || metrics->second.nulls == 0) continue;
      fail_invalid("the Iceberg table `{}` requires `{}`, which is null in some of these rows; nothing was written",
                   table_.entry().identifier(), base::printable(column.at("name").get<std::string>()));
    }
  }

  void place(const Metadata& metadata, const std::vector<NewFile>& files) {
    std::map<std::string, base::Path> waiting;
    std::vector<std::string> urls;
    for (const NewFile& file : files) {
      const std::string url = data_url(metadata, file.file);
      if (sizes_.contains(url)) continue;
      refuse_nulls(metadata, file);
      waiting[urls.emplace_back(url)] = file.staged;
    }
    if (!urls.empty()) intent_.add(urls);
    for (const auto& [url, staged] : waiting) sizes_[url] = table_.objects()->put(url, staged).bytes;
  }

  void add_file(Draft& draft, ManifestFile& manifest, const NewFile& file, const Json& partition) const {
    const std::string url = data_url(draft.metadata, file.file);
    draft.added.add(manifest.add(file, url, sizes_.at(url), partition, draft.metadata, draft.snapshot));
  }

  void add_new_rows(Draft& draft, const Edit& edit) const {
    if (!edit.added.empty()) {
      const Partitioning& partitioning = partitioning_.value();
      ManifestFile& manifest = draft.add(ManifestFile(draft.metadata, partitioning.apply_to(draft.metadata)));
      for (const NewFile& file : edit.added) add_file(draft, manifest, file, partitioning.values_of(file));
    }
    if (draft.metadata.json.at("partition-specs").empty()) draft.metadata.identity_spec({});
  }

  // A rewritten file joins the manifest of the one that it replaces, and so keeps that spec and partition.
  void carry_over_files(Draft& draft, const Version& base, const Edit& edit) const {
    if (base.metadata().current() == nullptr) return;
    std::map<std::string, const storage::Replacement*> replaced;
    for (const storage::Replacement& each : edit.replacements) {
      for (const std::string& path : each.old_paths) replaced[base.url_of(path)] = &each;
    }
    const auto is_removed = [&](const std::string& url) { return edit.replaces_all || replaced.contains(url); };
    const bool only_adds = !edit.replaces_all && !edit.only_rearranges && replaced.empty();
    std::map<const storage::Replacement*, std::string> partitions;
    std::int64_t files_before = 0;
    for (const Json& listed : read_manifest_list(*table_.objects(), *base.metadata().current())) {
      files_before += live(listed, "files");
      if (live(listed, "files") == 0) continue;
      std::optional<ManifestFile> manifest;
      if (!only_adds) manifest = ManifestFile::read(*table_.objects(), listed);
      const std::vector<Json> removed = manifest ? manifest->remove(is_removed, draft.snapshot) : std::vector<Json>();
      // The entries of files that earlier snapshots removed may quote the rows that go now.
      if (!manifest || (removed.empty() && manifest->removed_files().empty())) {
        draft.listed.push_back(listed);
        continue;
      }
      for (const Json& file : removed) {
        draft.removed.add(file);
        const auto found = replaced.find(file.at("file_path"));
        if (found == replaced.end()) continue;
        const auto [partition, is_first] = partitions.try_emplace(found->second, manifest->partition_key(file));
        if (partition->second != manifest->partition_key(file)) fail_conflict("changed the partitions of");
        if (!is_first) continue;
        for (const NewFile& each : found->second->files) add_file(draft, *manifest, each, file.at("partition"));
      }
      draft.add(std::move(*manifest));
    }
    if (files_before != std::ssize(base.files()) || (!edit.replaces_all && draft.removed.files != std::ssize(replaced)))
      base::fail_damaged(base.metadata().url, "its manifests do not list the files of its snapshot");
  }

  static Json summary(const Draft& draft, const Json* parent, const Edit& edit, std::int64_t written_at) {
    std::string operation = draft.added.files > 0 ? "overwrite" : "delete";
    if (draft.removed.files == 0) operation = "append";
    std::string kind = edit.replaces_all ? "overwrite" : edit.replacements.empty() ? "append" : "change";
    if (edit.only_rearranges) std::tie(operation, kind) = std::pair("replace", "rewrite");
    std::map<std::string, std::int64_t> counts = {{"added-data-files", draft.added.files},
                                                  {"added-records", draft.added.rows},
                                                  {"added-files-size", draft.added.bytes},
                                                  {"deleted-data-files", draft.removed.files},
                                                  {"deleted-records", draft.removed.rows},
                                                  {"removed-files-size", draft.removed.bytes},
                                                  {"total-data-files", 0},
                                                  {"total-records", 0},
                                                  {"total-delete-files", 0},
                                                  {"total-position-deletes", 0},
                                                  {"total-equality-deletes", 0},
                                                  {kWrittenAtKey, written_at}};
    for (const Json& listed : draft.listed) {
      counts["total-data-files"] += live(listed, "files");
      counts["total-records"] += live(listed, "rows");
    }
    const auto bytes_before = text::parse_int(
        parent == nullptr ? "0" : parent->value("summary", Json::object()).value("total-files-size", ""));
    if (bytes_before) counts["total-files-size"] = *bytes_before + draft.added.bytes - draft.removed.bytes;
    Json result = {{"operation", operation}, {kWriteKey, kind}};
    for (const auto& [key, count] : counts) result[key] = std::to_string(count);
    return result;
  }

  [[nodiscard]] Draft begin_draft(const Metadata& before, const Json* parent) const {
    Draft draft{.metadata = before.successor()};
    schema_.apply_to(draft.metadata);
    draft.snapshot = {
        {"snapshot-id", snapshot_id_},
        {"sequence-number", before.json.at("last-sequence-number").get<std::int64_t>() + 1},
        {"timestamp-ms", draft.metadata.json.at("last-updated-ms")},
        {"manifest-list", fmt::format("{}/metadata/snap-{}-{}.avro", before.location(), id_, base::random_uuid())},
        {"schema-id", draft.metadata.json.at("current-schema-id")}};
    if (parent != nullptr) draft.snapshot["parent-snapshot-id"] = parent->at("snapshot-id");
    return draft;
  }

  // Null after a lost race.
  std::shared_ptr<const Version> try_commit(const Version& base, const Edit& edit) {
    const Metadata& before = base.metadata();
    const auto id_of = [](const Json* snapshot) { return snapshot == nullptr ? Json() : snapshot->at("snapshot-id"); };
    if (edit.replaces_all && id_of(before.current()) != id_of(first_->current())) fail_conflict("changed");
    const Json* parent = edit.restores ? before.snapshot(edit.restores->state_id()) : before.current();
    if (edit.restores) schema_.go_back_to(before, *parent);
    Draft draft = begin_draft(before, parent);
    const storage::Commit none;
    storage::Commit commit =
        edit.commit_after(base.commit() ? *base.commit() : none, draft.snapshot.at("sequence-number"), id_);
    commit.columns = meanings_of(draft.metadata.schema().at("fields"));
    record_clustering(draft.metadata, commit.files);
    place(draft.metadata, edit.new_files());
    add_new_rows(draft, edit);
    if (edit.restores) {
      draft.listed = read_manifest_list(*table_.objects(), *parent);
    } else {
      carry_over_files(draft, base, edit);
    }

    const storage::Objects& objects = *table_.objects();
    const std::string list_url = draft.snapshot.at("manifest-list");
    std::vector<std::string> urls = {list_url, commit_url(before, draft.snapshot), draft.metadata.url};
    for (const auto& [url, manifest] : draft.manifests) urls.push_back(url);
    intent_.add(urls);
    for (const auto& [url, manifest] : draft.manifests)
      draft.listed.insert(draft.listed.begin(), manifest.store(objects, url, draft.snapshot));
    objects.write(list_url, encode_manifest_list(draft.listed, draft.snapshot));
    objects.write(commit_url(before, draft.snapshot), storage::encode(commit));
    draft.snapshot["summary"] = summary(draft, parent, edit, commit.written_at.value_or(0));
    if (edit.restores) draft.snapshot["summary"][kReplacedKey] = id_of(before.current()).dump();
    draft.metadata.add_snapshot(draft.snapshot);
    objects.write(draft.metadata.url, base::compact(draft.metadata.json));

    intent_.require_alive();
    is_in_doubt_ = true;
    const bool is_in = table_.entry().swap(before.url, draft.metadata.url);
    is_in_doubt_ = false;
    if (!is_in) return nullptr;
    committed_.insert(urls.begin(), urls.end());
    for (const storage::DataFile& file : commit.files) committed_.insert(data_url(before, file));
    const auto after = std::make_shared<const Metadata>(std::move(draft.metadata));
    return std::make_shared<Version>(table_, after, after->current(), std::move(commit), std::nullopt);
  }

  Table table_;
  std::shared_ptr<const Metadata> first_;
  SchemaChange schema_;
  std::optional<Partitioning> partitioning_;  // Of the new rows, if there are any.
  std::int64_t snapshot_id_ = new_snapshot_id();
  std::string id_ = std::to_string(snapshot_id_);
  io::Scratch scratch_;
  storage::Intent intent_;
  std::map<std::string, std::int64_t> sizes_;  // Of the data files that are in place, by URL.
  std::set<std::string> committed_;
  bool is_in_doubt_ = false;
};

}  // namespace

std::unique_ptr<storage::Staging> Table::stage(const base::Path& scratch) const {
  return base::decoding(first_loaded()->url, [&] { return std::make_unique<TableStaging>(*this, scratch); });
}

}  // namespace stipule::iceberg
