#include "storage/delta/delta_table.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "storage/deletion_vector.hpp"
#include "storage/delta/delta_log.hpp"
#include "storage/delta/delta_schema.hpp"

namespace stipule::delta {
namespace {

using AddFiles = std::map<std::string, std::shared_ptr<const AddFile>>;  // By DataFile::path.

std::string deletes_key(const AddFile& file) {
  return file.vector ? base::sha256_hex(file.vector->id).substr(0, 32) : "";
}

std::shared_ptr<const base::RowDeletes> deletes_of(const std::shared_ptr<const io::ObjectStore>& objects,
                                                   const std::shared_ptr<const AddFile>& file) {
  if (!file->vector) return nullptr;
  const auto read_vector = [objects, file](const base::RowDeletes::Mark& mark) {
    const DeletionVector& vector = file->vector.value();
    if (vector.url.empty())
      return storage::decode_deletion_vector(vector.inline_bytes, vector.cardinality, file->url, mark);
    // A file of vectors starts with the byte of its format version.
    const std::int64_t offset = std::max<std::int64_t>(vector.offset, 1);
    storage::decode_framed_vector(objects->read_range(vector.url, offset, vector.bytes + storage::kVectorFrameBytes),
                                  vector.cardinality, vector.url, mark);
  };
  return std::make_shared<const base::RowDeletes>(deletes_key(*file), read_vector);
}

class DeltaSnapshot final : public storage::Snapshot {
 public:
  DeltaSnapshot(std::shared_ptr<const storage::Commit> commit, AddFiles by_path,
                std::shared_ptr<const DeltaSchema> schema, std::shared_ptr<const io::ObjectStore> objects,
                std::function<std::shared_ptr<const Snapshot>()> before_last_write)
      : Snapshot(std::move(commit), {}),
        by_path_(std::move(by_path)),
        schema_(std::move(schema)),
        objects_(std::move(objects)),
        before_last_write_(std::move(before_last_write)) {}

  [[nodiscard]] std::optional<std::int64_t> format_id() const override { return commit()->number; }
  [[nodiscard]] std::shared_ptr<const std::vector<base::FieldId>> fields() const override { return schema_->fields(); }

  [[nodiscard]] std::shared_ptr<const Snapshot> before_last_write() const override { return before_last_write_(); }
  [[nodiscard]] std::vector<std::string> layout_columns() const override { return schema_->layout_columns(); }

  [[nodiscard]] base::FileLocation locate(const std::string& path) const override {
    const std::shared_ptr<const AddFile>& file = by_path_.at(path);
    base::FileLocation location =
        objects_->locate(file->url, {.bytes = file->bytes, .modified = file->modified_ms * 1000});
    location.fields = schema_->fields();
    location.partition = schema_->partition_values(*file);
    location.deletes = deletes_of(objects_, file);
    location.bounds = [schema = schema_, file](const std::string& column) { return schema->bounds_of(*file, column); };
    return location;
  }

  [[nodiscard]] std::optional<base::FileVersion> file_version(const std::string& path) const override {
    const AddFile& file = *by_path_.at(path);
    const auto local = io::local_path(file.url);
    return local ? base::file_version(*local) : base::FileVersion{.bytes = file.bytes, .changed_ns = file.modified_ms};
  }

 private:
  AddFiles by_path_;
  std::shared_ptr<const DeltaSchema> schema_;
  std::shared_ptr<const io::ObjectStore> objects_;
  std::function<std::shared_ptr<const Snapshot>()> before_last_write_;
};

std::shared_ptr<const storage::Snapshot> snapshot_of(const LogState& state, const LogState& newest,
                                                     const std::shared_ptr<const io::ObjectStore>& objects) {
  newest.require_readable();
  state.require_readable();
  const auto schema = std::make_shared<const DeltaSchema>(state, newest);
  std::vector<std::shared_ptr<const AddFile>> files;
  for (const auto& [key, file] : state.files) {
    if (!files.empty() && files.back()->url == file->url)
      base::fail_damaged(state.root.text(), "its log has two deletion vectors for one file");
    files.push_back(file);
  }
  std::ranges::stable_sort(files, {}, [](const auto& file) { return file->modified_ms; });
  const std::string identity = base::compact_json(state.metadata.at("id")) + schema->key();
  storage::Commit commit{.number = state.version,
                         .id = fmt::format("{}/{}", state.version, base::sha256_hex(identity).substr(0, 24)),
                         .written_at = state.written_at,
                         .operation = std::string(storage::kExternalOperation)};
  AddFiles by_path;
  const std::string root = state.root.text();
  for (const auto& file : files) {
    const std::string path = schema->partition_folders(*file) + storage::unique_file_name(file->url, root);
    commit.files.push_back({.path = path, .url = file->url, .rows = file->rows(), .deletes = deletes_key(*file)});
    by_path[path] = file;
  }
  const auto before_last_write = [objects, table = state.root, write = state.last_write] {
    const auto before = write > 0 ? DeltaLog(*objects, table).at(write - 1) : nullptr;
    return before ? base::decode_checked(table.text(), [&] { return snapshot_of(*before, *before, objects); })
                  : nullptr;
  };
  return std::make_shared<DeltaSnapshot>(std::make_shared<const storage::Commit>(std::move(commit)), std::move(by_path),
                                         schema, objects, before_last_write);
}

}  // namespace

std::shared_ptr<const storage::Snapshot> DeltaTable::open_snapshot() const {
  const DeltaLog log(*objects_, location().uri);
  const auto newest = log.newest();
  if (!newest) fail_state("`{}` is not a Delta table: it has no commit in `_delta_log`", display_name());
  const auto state = !as_of_ || as_of_ == newest->version ? newest : log.at(*as_of_);
  if (!state)
    fail_request("the Delta table `{}` has no version {}; `stipule history` lists those that it has", display_name(),
                 *as_of_);
  auto snapshot = base::decode_checked(display_name(), [&] { return snapshot_of(*state, *newest, objects_); });
  const std::scoped_lock lock(mutex_);
  fields_ = snapshot->fields();
  return snapshot;
}

std::shared_ptr<const std::vector<base::FieldId>> DeltaTable::fields() const {
  {
    const std::scoped_lock lock(mutex_);
    if (fields_) return fields_;
  }
  return open_snapshot()->fields();
}

std::vector<storage::TableColumn> DeltaTable::columns() const {
  std::vector<storage::TableColumn> all;
  const auto known = fields();
  for (const base::FieldId& field : *known) {
    if (const auto type = cel::ColumnType::parse_stored(field.type)) all.push_back({{field.name, *type}});
  }
  return all;
}

bool DeltaTable::allows_missing_column(const std::string& column) const {
  return std::ranges::any_of(
      *fields(), [&](const base::FieldId& field) { return base::lower(field.name) == base::lower(column); });
}

std::vector<TableSnapshot> DeltaTable::history() const {
  std::ignore = fields();
  std::vector<TableSnapshot> all;
  DeltaLog(*objects_, location().uri).for_each_version([&](const LogState& state, const CommitInfo& commit) {
    all.push_back({.snapshot_id = state.version,
                   .parent_id = state.version > 0 ? std::optional(state.version - 1) : std::nullopt,
                   .committed_at = Time(std::chrono::milliseconds(commit.timestamp_ms.value_or(0))),
                   .operation = commit.operation.empty() ? std::string(storage::kExternalOperation)
                                                         : base::printable(commit.operation),
                   .rows = state.rows(),
                   .files = std::ssize(state.files)});
  });
  if (!all.empty()) all.back().is_current = true;
  return all;
}

}  // namespace stipule::delta
