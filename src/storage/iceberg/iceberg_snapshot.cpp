#include "storage/iceberg/iceberg_snapshot.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "storage/file_reach.hpp"
#include "storage/iceberg/primitive_values.hpp"
#include "storage/iceberg/task_reading.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

using storage::Commit;
using storage::DataFile;

constexpr std::size_t kKeysInListingPage = 1000;

bool is_by_stipule(const Json& snapshot) { return !summary_of(snapshot, kWriteKey).empty(); }

std::optional<Commit> read_sidecar_commit(const IcebergTable& table, const TableMetadata& metadata,
                                          const Json& snapshot) {
  const auto stored = table.objects()->read(commit_url(metadata, snapshot));
  if (!stored) return std::nullopt;
  Commit commit = storage::decode_commit(stored->path, stored->text);
  if (commit.id != snapshot.at("snapshot-id").dump()) base::fail_damaged(stored->path, "it is of another snapshot");
  return commit;
}

bool is_external_compaction(const Json& snapshot) {
  return summary_of(snapshot, "operation") == "replace" && summary_of(snapshot, kWrittenAtKey).empty();
}

// Returns the snapshot in which rows were last written. It skips other tools' compactions, which add none.
const Json& last_write(const TableMetadata& metadata, const Json* snapshot) {
  const Json* found = metadata.find_ancestor(snapshot, std::not_fn(is_external_compaction));
  return found != nullptr ? *found : *snapshot;
}

const Json* parent_of(const TableMetadata& metadata, const Json& snapshot) {
  return find_in(metadata.json.at("snapshots"), "snapshot-id", snapshot.value("parent-snapshot-id", Json()));
}

std::int64_t time_of(const Json& write) {
  return text::parse_int(summary_of(write, kWrittenAtKey))
      .value_or(write.at("timestamp-ms").get<std::int64_t>() * 1000);
}

// The summary's own counts serve even when the parent snapshot has expired.
std::optional<std::int64_t> rows_before(const Json& write) {
  const auto count = [&](const char* key) { return text::parse_int(summary_of(write, key)); };
  const auto total = count("total-records");
  if (!total) return std::nullopt;
  return *total - count("added-records").value_or(0) + count("deleted-records").value_or(0);
}

// A compaction may sort by any columns, and leaves no record of them. Snapshots that have expired may have held one.
bool may_be_reordered(const TableMetadata& metadata, const Json& snapshot) {
  const Json* oldest = &snapshot;
  const auto visit = [&](const Json& each) {
    oldest = &each;
    return is_external_compaction(each);
  };
  return metadata.find_ancestor(&snapshot, visit) != nullptr || rows_before(*oldest) != 0;
}

// A table never gives an id twice.
bool has_dropped_fields(const TableMetadata& metadata) {
  return metadata.json.at("last-column-id") > std::ssize(field_names_by_id(metadata.schema().at("fields")));
}

bool paths_identify_partitions(const TableMetadata& metadata) {
  const Json& specs = metadata.json.at("partition-specs");
  return specs.size() == 1 && std::ranges::all_of(specs[0].at("fields"), [&](const Json& partition_field) {
           const Json* column =
               find_in(metadata.schema().at("fields"), "id", partition_field.value("source-id", Json()));
           return partition_field.at("transform") == "identity" && column != nullptr &&
                  can_name_partition(column->at("type"));
         });
}

// Returns the commit that stipule stored with the snapshot. For any other snapshot it builds one from Iceberg's
// manifests, and keeps what stipule recorded of the files that it wrote.
Commit commit_of(const IcebergTable& table, const TableMetadata& metadata, const Json& snapshot,
                 const LazyScanPlan& plan) {
  const Json* last_stipule_snapshot = metadata.find_ancestor(&snapshot, is_by_stipule);
  auto stored =
      last_stipule_snapshot != nullptr ? read_sidecar_commit(table, metadata, *last_stipule_snapshot) : std::nullopt;
  // Stored flags were computed from columns by name, so they are invalid once a column has been renamed.
  const bool is_valid = stored && preserves_field_names(stored->columns, field_names_by_id(plan.fields()));
  Commit earlier = std::move(stored).value_or(Commit());
  if (is_valid && last_stipule_snapshot == &snapshot) return earlier;
  if (!is_valid) earlier.files.clear();
  std::map<std::string, const DataFile*> by_url;
  for (const DataFile& file : earlier.files) by_url[data_url(metadata, file)] = &file;
  const Json& write = last_write(metadata, &snapshot);
  Commit commit{
      .written_at = time_of(write), .has_external_rows = earlier.has_external_rows, .contracts = earlier.contracts};
  if (&write == last_stipule_snapshot) {
    commit.previous_rows = earlier.previous_rows;
  } else if (!write.value("parent-snapshot-id", Json()).is_null()) {
    commit.previous_rows = rows_before(write);
  }
  for (const ScanTask& task : plan.get().tasks()) {
    const std::string& url = task.file->url;
    DataFile& file = commit.files.emplace_back();
    if (const auto match = by_url.find(url); match != by_url.end()) {
      file = *match->second;
    } else {
      file.path = partition_folders(metadata, plan.fields(), *task.file) + storage::unique_file_name(url);
      file.url = url;
    }
    file.deletes = task.deletes_key;
    file.rows = task.deletes.empty() ? std::optional(task.file->rows) : std::nullopt;
  }
  // A summary is optional, and counts deleted rows too. It serves only once the state before the write has expired.
  if (&write != last_stipule_snapshot && (parent_of(metadata, write) != nullptr || has_delete_files(write))) {
    commit.operation = storage::kExternalOperation;
    commit.previous_rows.reset();
  }
  return commit;
}

// The id covers the schema, since the same snapshot reads differently once the table's columns have changed.
std::string commit_id_of(const TableMetadata& metadata, const Json& snapshot) {
  const std::string schema_key = base::compact_json(field_names_by_id(fields_as_of(metadata, snapshot))) +
                                 metadata.property("schema.name-mapping.default");
  return fmt::format("{}/{}", snapshot.at("snapshot-id").dump(), base::sha256_hex(schema_key).substr(0, 12));
}

}  // namespace

std::optional<base::File> open_manifest_list(const Json& snapshot) {
  const auto path = snapshot.contains("manifest-list") ? io::local_path(snapshot.at("manifest-list")) : std::nullopt;
  return path ? base::File::open_if_present(*path) : std::nullopt;
}

std::string commit_url(const TableMetadata& metadata, const Json& snapshot) {
  return fmt::format("{}/{}/commit.json", metadata.sidecar_folder(), snapshot.at("snapshot-id").get<std::int64_t>());
}

std::string data_url(const TableMetadata& metadata, const DataFile& file) {
  return file.url.empty() ? fmt::format("{}/data/{}", metadata.location(), file.path) : file.url;
}

LazyScanPlan::LazyScanPlan(std::shared_ptr<const io::ObjectStore> objects,
                           std::shared_ptr<const TableMetadata> metadata, const Json& snapshot)
    : objects_(std::move(objects)),
      metadata_(std::move(metadata)),
      snapshot_(snapshot),
      fields_(fields_as_of(*metadata_, snapshot)) {}

const ScanPlan& LazyScanPlan::get() const {
  const std::scoped_lock lock(mutex_);
  if (plan_) return *plan_;
  return *base::decode_checked(metadata_->url, [&] { return &plan_.emplace(*objects_, *metadata_, snapshot_); });
}

std::vector<base::ColumnBounds> LazyScanPlan::bounds_of(const std::string& url, const std::string& column) const {
  const ContentFile& file = *get().task_of(url).file;
  return base::decode_checked(metadata_->url, [&] {
    const Json* field = find_field(fields_, column);
    return field != nullptr ? column_bounds(*metadata_, *field, file) : std::vector<base::ColumnBounds>();
  });
}

std::shared_ptr<const IcebergSnapshot> IcebergSnapshot::open(const IcebergTable& table,
                                                             const std::shared_ptr<const TableMetadata>& metadata,
                                                             const Json* snapshot,
                                                             std::optional<base::File> reader_lock,
                                                             std::optional<Commit> commit) {
  if (snapshot == nullptr)
    return std::make_shared<IcebergSnapshot>(table, metadata, nullptr, nullptr, nullptr, std::nullopt);
  const auto plan = std::make_shared<const LazyScanPlan>(table.objects(), metadata, *snapshot);
  if (!commit) commit = commit_of(table, *metadata, *snapshot, *plan);
  commit->number = snapshot->value("sequence-number", std::int64_t{0});
  commit->id = commit_id_of(*metadata, *snapshot);
  return std::make_shared<IcebergSnapshot>(table, metadata, snapshot, plan,
                                           std::make_shared<const Commit>(std::move(*commit)), std::move(reader_lock));
}

IcebergSnapshot::IcebergSnapshot(const IcebergTable& table, std::shared_ptr<const TableMetadata> metadata,
                                 const Json* snapshot, std::shared_ptr<const LazyScanPlan> plan,
                                 std::shared_ptr<const Commit> commit, std::optional<base::File> reader_lock)
    : Snapshot(std::move(commit), {}),
      table_(table),
      objects_(table.objects()),
      metadata_(std::move(metadata)),
      snapshot_(snapshot),
      plan_(std::move(plan)),
      reader_lock_(std::move(reader_lock)),
      info_cache_(objects_) {
  if (snapshot == nullptr) return;
  fields_ = std::make_shared<const std::vector<base::FieldId>>(ids_to_read(*metadata_, plan_->fields()));
  const io::Uri root = io::Uri::of_object(metadata_->location());
  for (const DataFile& file : files()) {
    if (!file.url.empty()) storage::require_reachable_from(root, file.url);
    by_path_[file.path] = &file;
  }
}

std::optional<std::int64_t> IcebergSnapshot::format_id() const {
  return snapshot_ != nullptr ? std::optional(snapshot_->at("snapshot-id").get<std::int64_t>()) : std::nullopt;
}

std::shared_ptr<const storage::Snapshot> IcebergSnapshot::before_last_write() const {
  return base::decode_checked(metadata_->url, [&] {
    const Json* parent = snapshot_ != nullptr ? parent_of(*metadata_, last_write(*metadata_, snapshot_)) : nullptr;
    // pyiceberg commits an overwrite as a delete of every row, and then an append.
    if (parent != nullptr && !is_by_stipule(*parent) && summary_of(*parent, "operation") == "delete" &&
        summary_of(*parent, "total-records") == "0")
      parent = parent_of(*metadata_, *parent);
    return parent != nullptr ? open(table_, metadata_, parent, std::nullopt) : nullptr;
  });
}

std::vector<std::string> IcebergSnapshot::layout_columns() const {
  std::vector<std::string> names;
  if (!fields_) return names;
  std::set<int> ids;
  base::decode_checked(metadata_->url, [&] {
    ids = layout_ids(*metadata_);
    ids.merge(clustered_ids(*metadata_));
    if (!has_external_rows() || !may_be_reordered(*metadata_, *snapshot_)) return;
    for (const Json& field : plan_->fields()) names.push_back(field.at("name"));
    if (has_dropped_fields(*metadata_)) names.emplace_back();
  });
  for (const int id : ids) {
    const std::vector<const Json*> path = field_path(plan_->fields(), id);
    names.push_back(path.empty() ? "" : path[0]->at("name"));
  }
  return names;
}

io::ObjectInfoCache& IcebergSnapshot::own_files() const {
  std::call_once(listing_once_, [&] {
    const std::string folder = metadata_->data_folder();
    const auto own = std::ranges::count_if(files(), [](const DataFile& file) { return !file.is_external(); });
    // A few files among very many of another tool's are asked about one by one.
    if (!io::local_path(folder) && std::cmp_greater(own, files().size() / kKeysInListingPage))
      info_cache_.insert(folder, objects_->list(folder));
  });
  return info_cache_;
}

base::FileLocation IcebergSnapshot::locate(const std::string& path) const {
  const DataFile& file = *by_path_.at(path);
  const std::string url = data_url(*metadata_, file);
  base::FileLocation location =
      file.is_external() ? locate_listed(*objects_, *plan().task_of(url).file) : own_files().locate(url);
  location.fields = fields_;
  // With one file, reading its manifest costs as much as opening it.
  if (files().size() > 1)
    location.bounds = [plan = plan_, url](const std::string& column) { return plan->bounds_of(url, column); };
  if (!file.is_external() && file.deletes.empty()) return location;
  base::decode_checked(metadata_->url, [&] {
    const ScanTask& task = plan().task_of(url);
    location.partition = identity_values(*metadata_, plan_->fields(), *task.file);
    location.deletes = row_deletes(objects_, metadata_, {plan_, &task});
  });
  return location;
}

std::optional<base::FileVersion> IcebergSnapshot::file_version(const std::string& path) const {
  const std::string url = url_of(path);
  if (!by_path_.at(path)->is_external() || io::local_path(url)) return own_files().file_version(url);
  return base::FileVersion{.bytes = plan().task_of(url).file->bytes};
}

std::string IcebergSnapshot::partition_key(const std::string& path) const {
  const bool is_in_path = base::decode_checked(metadata_->url, [&] { return paths_identify_partitions(*metadata_); });
  return is_in_path ? "" : plan().task_of(url_of(path)).file->partition_key;
}

std::optional<storage::RowLineage> IcebergSnapshot::row_lineage(const std::string& path) const {
  if (metadata_->format_version() < 3) return std::nullopt;
  const ContentFile& file = *plan().task_of(url_of(path)).file;
  if (!file.first_row_id) return std::nullopt;
  return storage::RowLineage{*file.first_row_id, file.sequence_number};
}

std::string IcebergSnapshot::manifest_url(const Json& snapshot, const std::string& name) const {
  return fmt::format("{}/{}/{}", metadata_->sidecar_folder(), commit_id_of(*metadata_, snapshot), name);
}

std::optional<storage::FileContents> IcebergSnapshot::read_manifest(const std::string& name) const {
  return snapshot_ != nullptr && is_by_stipule(*snapshot_) ? objects_->read(manifest_url(*snapshot_, name))
                                                           : std::nullopt;
}

std::optional<storage::FileContents> IcebergSnapshot::read_earlier_manifest(const std::string& name) const {
  const Json* earlier =
      metadata_->find_ancestor(snapshot_, [&](const Json& each) { return &each != snapshot_ && is_by_stipule(each); });
  return earlier != nullptr ? objects_->read(manifest_url(*earlier, name)) : std::nullopt;
}

// Nothing is saved with another tool's snapshot, so that a reader leaves no files for that tool to expire.
bool IcebergSnapshot::save_manifest(const std::string& name, const std::string& text) const {
  if (snapshot_ == nullptr || !is_by_stipule(*snapshot_)) return false;
  objects_->write(manifest_url(*snapshot_, name), text);
  return true;
}

}  // namespace stipule::iceberg
