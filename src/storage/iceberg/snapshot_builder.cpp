#include "storage/iceberg/snapshot_builder.hpp"

#include "base/hash.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

std::int64_t offset_of(const Json& file) {
  const Json offset = file.value("content_offset", Json());
  return offset.is_null() ? -1 : offset.get<std::int64_t>();
}

}  // namespace

void SnapshotBuilder::FileTotals::add(const Json& file) {
  ++files;
  rows += file.at("record_count").get<std::int64_t>();
  // Deletion vectors share their files.
  bytes += file.at(offset_of(file) < 0 ? "file_size_in_bytes" : "content_size_in_bytes").get<std::int64_t>();
}

SnapshotBuilder::SnapshotBuilder(const IcebergTable& table, const IcebergSnapshot& base_snapshot,
                                 TableMetadata metadata, const storage::SnapshotUpdate& update,
                                 std::int64_t snapshot_id, const std::map<std::string, std::int64_t>& sizes)
    : table_(table),
      base_(base_snapshot),
      update_(update),
      sizes_(sizes),
      parent_(update.restore_target ? base_.metadata().snapshot(update.restore_target->snapshot_id())
                                    : base_.metadata().current()),
      metadata_(std::move(metadata)) {
  snapshot_ = {{"snapshot-id", snapshot_id},
               {"sequence-number", metadata_.json.at("last-sequence-number").get<std::int64_t>() + 1},
               {"timestamp-ms", metadata_.json.at("last-updated-ms")},
               {"manifest-list",
                fmt::format("{}/snap-{}-{}.avro", metadata_.metadata_folder(), snapshot_id, base::random_uuid())},
               {"schema-id", metadata_.json.at("current-schema-id")}};
  if (parent_ != nullptr) snapshot_["parent-snapshot-id"] = parent_->at("snapshot-id");
  for (const storage::FileReplacement& each : update.replacements) {
    for (const std::string& path : each.old_paths) replaced_[base_.url_of(path)] = &each;
  }
}

ManifestFile& SnapshotBuilder::add_manifest(ManifestFile manifest) {
  const std::string url =
      fmt::format("{}/{}-m{}.avro", metadata_.metadata_folder(), base::random_uuid(), manifests_.size());
  return manifests_.emplace(url, std::move(manifest)).first->second;
}

void SnapshotBuilder::add_file(ManifestFile& manifest, const storage::NewFile& file, const Json& partition) {
  const std::string url = data_url(metadata_, file.file);
  added_.add(manifest.add(file, url, sizes_.at(url), partition, metadata_, snapshot_));
}

void SnapshotBuilder::add_new_rows(const Partitioning& partitioning) {
  ManifestFile& manifest = add_manifest(ManifestFile(metadata_, partitioning.apply_to(metadata_)));
  for (const storage::NewFile& file : update_.added) add_file(manifest, file, partitioning.values_of(file));
}

// Other tools need the counts and the bounds, which some writers leave out.
void SnapshotBuilder::keep(Json list_entry) {
  const auto is_missing = [&](const char* key) { return list_entry[key].is_null(); };
  if (std::ranges::any_of(std::array{"partitions", "added_files_count", "existing_files_count", "added_rows_count"},
                          is_missing))
    ManifestFile::read(*table_.objects(), metadata_, list_entry).summarise(list_entry);
  if (live_files(list_entry) > 0) manifest_list_.push_back(std::move(list_entry));
}

// A rewritten file joins the manifest of the one that it replaces, and so keeps that spec and partition.
void SnapshotBuilder::add_replacements(ManifestFile& manifest, const Json& removed_file) {
  const auto found = replaced_.find(removed_file.at("file_path"));
  if (found == replaced_.end()) return;
  const auto [partition, is_first] = partitions_.try_emplace(found->second, manifest.partition_key(removed_file));
  if (partition->second != manifest.partition_key(removed_file)) {
    fail_for_caller(ErrorCode::Conflict,
                    "write conflict: another writer changed the partitions of `{}` meanwhile; nothing was written",
                    table_.identifier());
  }
  if (!is_first) return;
  for (const storage::NewFile& each : found->second->files) add_file(manifest, each, removed_file.at("partition"));
}

void SnapshotBuilder::rewrite(const Json& list_entry, const std::function<bool(const Json&)>& is_removed) {
  ManifestFile manifest = ManifestFile::read(*table_.objects(), metadata_, list_entry);
  const std::vector<Json> removed = manifest.remove(is_removed, snapshot_);
  // A manifest with entries of earlier removed files is rewritten too, since those may expose the rows being removed.
  if (manifest.entries().empty() || (removed.empty() && manifest.removed_files().empty())) return keep(list_entry);
  for (const Json& file : removed) {
    removed_.at(file.at("content")).add(file);
    add_replacements(manifest, file);
  }
  add_manifest(std::move(manifest));
}

std::set<std::pair<std::string, std::int64_t>> SnapshotBuilder::deletes_in_use() const {
  std::set<std::pair<std::string, std::int64_t>> in_use;
  for (const ScanTask& task : base_.plan().tasks()) {
    if (update_.replaces_all || replaced_.contains(task.file->url)) continue;
    for (const ContentFile* each : task.deletes) in_use.emplace(each->url, each->offset.value_or(-1));
  }
  return in_use;
}

void SnapshotBuilder::carry_over_files() {
  if (parent_ == nullptr) return;
  const bool removes_files = update_.replaces_all || update_.is_compaction || !replaced_.empty();
  std::optional<std::set<std::pair<std::string, std::int64_t>>> in_use;
  const auto is_removed = [&](const Json& file) {
    const std::string url = file.at("file_path");
    if (file.at("content") == kData) return update_.replaces_all || replaced_.contains(url);
    if (!in_use) in_use = deletes_in_use();
    return !in_use->contains({url, offset_of(file)});
  };
  for (const Json& list_entry : read_manifest_list(*table_.objects(), metadata_, *parent_))
    removes_files ? rewrite(list_entry, is_removed) : keep(list_entry);
  if (update_.restore_target) return;

  std::int64_t files_before = removed_[kData].files;
  for (const Json& list_entry : manifest_list_)
    files_before += list_entry.at("content") == kData ? live_files(list_entry) : 0;
  for (const auto& [url, manifest] : manifests_) {
    files_before += std::ranges::count_if(manifest.entries(), [](const Json& entry) {
      return entry.at("status") == kExisting && entry.at("data_file").at("content") == kData;
    });
  }
  if (files_before != std::ssize(base_.files()) ||
      (!update_.replaces_all && removed_[kData].files != std::ssize(replaced_)))
    base::fail_damaged(base_.metadata().url, "its manifests do not list the files of its snapshot");
}

std::vector<std::string> SnapshotBuilder::metadata_files() const {
  std::vector<std::string> urls = {snapshot_.at("manifest-list").get<std::string>()};
  for (const auto& [url, manifest] : manifests_) urls.push_back(url);
  return urls;
}

void SnapshotBuilder::assign_row_ids() {
  const std::int64_t first = metadata_.json.value("next-row-id", std::int64_t{0});
  std::int64_t next = first;
  for (Json& list_entry : manifest_list_) {
    if (list_entry.at("content") == kData && list_entry["first_row_id"].is_null())
      list_entry["first_row_id"] = std::exchange(next, next + live_rows(list_entry));
  }
  snapshot_.update({{"first-row-id", first}, {"added-rows", next - first}});
}

Json SnapshotBuilder::summary(std::int64_t written_at) const {
  const FileTotals& removed = removed_[kData];
  std::string operation = added_.files > 0 ? "overwrite" : "delete";
  if (removed.files == 0) operation = "append";
  std::string kind = update_.replaces_all ? "overwrite" : update_.replacements.empty() ? "append" : "change";
  if (update_.is_compaction) std::tie(operation, kind) = std::pair("replace", "rewrite");
  const std::int64_t removed_bytes =
      removed.bytes + removed_[kPositionDeletes].bytes + removed_[kEqualityDeletes].bytes;
  std::map<std::string, std::int64_t> counts = {{"added-data-files", added_.files},
                                                {"added-records", added_.rows},
                                                {"added-files-size", added_.bytes},
                                                {"deleted-data-files", removed.files},
                                                {"deleted-records", removed.rows},
                                                {"removed-files-size", removed_bytes},
                                                {"total-data-files", 0},
                                                {"total-records", 0},
                                                {"total-delete-files", 0},
                                                {kWrittenAtKey, written_at}};
  if (const std::int64_t files = removed_[kPositionDeletes].files + removed_[kEqualityDeletes].files; files > 0)
    counts["removed-delete-files"] = files;
  for (const Json& list_entry : manifest_list_) {
    const bool lists_data = list_entry.at("content") == kData;
    counts[lists_data ? "total-data-files" : "total-delete-files"] += live_files(list_entry);
    if (lists_data) counts["total-records"] += live_rows(list_entry);
  }
  const auto carry_total = [&](const char* key, std::int64_t change) {
    if (const auto before = text::parse_int(parent_ == nullptr ? "0" : summary_of(*parent_, key)))
      counts[key] = *before + change;
  };
  carry_total("total-files-size", added_.bytes - removed_bytes);
  carry_total("total-position-deletes", -removed_[kPositionDeletes].rows);
  carry_total("total-equality-deletes", -removed_[kEqualityDeletes].rows);
  Json result = {{"operation", operation}, {kWriteKey, kind}};
  for (const auto& [key, count] : counts) result[key] = std::to_string(count);
  if (update_.restore_target) result[kReplacedKey] = base_.metadata().current()->at("snapshot-id").dump();
  return result;
}

TableMetadata SnapshotBuilder::finish(std::int64_t written_at) {
  const auto objects = table_.objects();
  if (metadata_.json.at("partition-specs").empty()) metadata_.ensure_identity_spec({});
  for (const auto& [url, manifest] : manifests_)
    manifest_list_.insert(manifest_list_.begin(), manifest.store(*objects, url, metadata_, snapshot_));
  if (metadata_.format_version() >= 3) assign_row_ids();
  objects->write(snapshot_.at("manifest-list"), encode_manifest_list(manifest_list_, metadata_, snapshot_));
  snapshot_["summary"] = summary(written_at);
  metadata_.add_snapshot(snapshot_);
  return std::move(metadata_);
}

}  // namespace stipule::iceberg
