#include "storage/iceberg/iceberg_snapshot.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "storage/iceberg/manifest_file.hpp"
#include "storage/iceberg/primitive_values.hpp"
#include "storage/hive_partitions.hpp"
#include "text/cells.hpp"

namespace stipule::iceberg {
namespace {

using storage::Commit;
using storage::DataFile;

std::optional<Commit> stored_commit(const Table& table, const Metadata& metadata, const Json& snapshot) {
  const auto stored = table.objects()->read(commit_url(metadata, snapshot));
  if (!stored) return std::nullopt;
  Commit commit = stored->decode(storage::decode_commit);
  if (commit.id != snapshot.at("snapshot-id").dump()) base::fail_damaged(stored->path, "it is of another snapshot");
  return commit;
}

// A compaction brings no new rows.
std::int64_t written_at(const Metadata& metadata, const Json& snapshot) {
  const Json* found = metadata.find_ancestor(&snapshot, [](const Json& each) {
    return summary_of(each, "operation") != "replace" || !summary_of(each, kWrittenAtKey).empty();
  });
  const Json& write = found != nullptr ? *found : snapshot;
  return text::parse_int(summary_of(write, kWrittenAtKey))
      .value_or(write.at("timestamp-ms").get<std::int64_t>() * 1000);
}

// The column of a partition field that a file's path shows as a folder, or null.
const Json* folder_column(const Json& part, const Json& fields) {
  const Json* column = find_in(fields, "id", part.at("source-id"));
  const bool is_shown =
      part.at("transform") == "identity" && column != nullptr && can_name_partition(column->at("type"));
  return is_shown ? column : nullptr;
}

bool folders_tell_partitions(const Metadata& metadata) {
  const Json& specs = metadata.json.at("partition-specs");
  return specs.size() == 1 && std::ranges::all_of(specs[0].at("fields"), [&](const Json& part) {
           return folder_column(part, metadata.schema().at("fields")) != nullptr;
         });
}

std::string partition_folders(const Json& spec, const Json& fields, const Json& values) {
  if (values.size() != spec.at("fields").size()) fail_invalid("an Iceberg manifest does not match its partition spec");
  std::string folders;
  auto next = values.begin();
  for (const Json& part : spec.at("fields")) {
    const Json& value = *next++;
    const Json* column = folder_column(part, fields);
    if (column == nullptr) continue;
    const auto text = value.is_null() ? std::nullopt : std::optional(partition_text(value, column->at("type")));
    folders += storage::partition_name(column->at("name"), text) + "/";
  }
  return folders;
}

// In the order in which they were added.
std::vector<DataFile> listed_files(const Table& table, const Metadata& metadata, const Json& snapshot,
                                   const Json& fields) {
  std::multimap<std::int64_t, DataFile> found;
  for (const Json& listed : read_manifest_list(*table.objects(), snapshot)) {
    const Json& spec = metadata.spec(listed.at("partition_spec_id"));
    const ManifestFile manifest = ManifestFile::read(*table.objects(), listed);
    for (const Json& entry : manifest.entries()) {
      const Json& file = entry.at("data_file");
      if (listed.at("content") != 0 || file.at("content") != 0) {
        fail_invalid(
            "the Iceberg table `{}` has delete files, which stipule does not apply; have the tool that wrote them "
            "rewrite its data files and remove them",
            table.entry().identifier());
      }
      if (base::upper(file.at("file_format").get<std::string>()) != "PARQUET")
        fail_invalid("the Iceberg table `{}` has data files that are not Parquet", table.entry().identifier());
      found.emplace(entry.at("sequence_number"), DataFile{.path = partition_folders(spec, fields, file.at("partition")),
                                                          .url = file.at("file_path")});
    }
  }
  std::vector<DataFile> files;
  files.reserve(found.size());
  for (auto& [number, file] : found) files.push_back(std::move(file));
  return files;
}

// The one that stipule stored with the snapshot; or else one from Iceberg's manifests, in which what stipule knew of
// the files that it wrote still holds.
Commit commit_of(const Table& table, const Metadata& metadata, const Json& snapshot) {
  const Json fields = fields_as_of(metadata, snapshot);
  const Json* own =
      metadata.find_ancestor(&snapshot, [](const Json& each) { return !summary_of(each, kWriteKey).empty(); });
  auto stored = own != nullptr ? stored_commit(table, metadata, *own) : std::nullopt;
  // A stored flag was worked out from columns by their names, so it is worth nothing once one has been renamed.
  const bool holds = stored && still_hold(stored->columns, meanings_of(fields));
  Commit earlier = std::move(stored).value_or(Commit());
  if (holds && own == &snapshot) return earlier;
  if (!holds) earlier.files.clear();
  std::map<std::string, const DataFile*> known;
  for (const DataFile& file : earlier.files) known[data_url(metadata, file)] = &file;
  Commit commit{.written_at = written_at(metadata, snapshot),
                .files = listed_files(table, metadata, snapshot, fields),
                .has_external_rows = earlier.has_external_rows,
                .contracts = earlier.contracts};
  std::set<std::string> urls;
  for (DataFile& file : commit.files) {
    if (!urls.insert(file.url).second) fail_invalid("an Iceberg snapshot lists `{}` twice", base::printable(file.url));
    const std::string name = base::percent_encode(file.url.substr(file.url.rfind('/') + 1));
    // Files in different folders may have one name.
    file.path += fmt::format("{}-{}", base::sha256_hex(file.url).substr(0, 12), name);
    if (const auto same = known.find(file.url); same != known.end()) file = *same->second;
  }
  return commit;
}

std::shared_ptr<const Commit> identified(Commit commit, const Metadata& metadata, const Json* snapshot) {
  if (snapshot == nullptr) return nullptr;
  // The same snapshot reads otherwise once the table's columns have changed.
  const std::string reading =
      base::compact(meanings_of(fields_as_of(metadata, *snapshot))) + metadata.property("schema.name-mapping.default");
  commit.number = snapshot->value("sequence-number", std::int64_t{0});
  commit.id = fmt::format("{}/{}", snapshot->at("snapshot-id").dump(), base::sha256_hex(reading).substr(0, 12));
  return std::make_shared<const Commit>(std::move(commit));
}

}  // namespace

std::optional<base::File> open_list(const Json& snapshot) {
  const auto path = storage::local_path(snapshot.at("manifest-list"));
  return path ? base::File::open_if_present(*path) : std::nullopt;
}

std::string folder_for(const Metadata& metadata, const Json& snapshot) {
  return fmt::format("{}/{}", metadata.own_folder(), snapshot.at("snapshot-id").get<std::int64_t>());
}

std::string commit_url(const Metadata& metadata, const Json& snapshot) {
  return folder_for(metadata, snapshot) + "/commit.json";
}

std::string data_url(const Metadata& metadata, const DataFile& file) {
  return file.url.empty() ? fmt::format("{}/data/{}", metadata.location(), file.path) : file.url;
}

std::shared_ptr<const Version> Version::open(const Table& table, const std::shared_ptr<const Metadata>& metadata,
                                             const Json* snapshot, std::optional<base::File> hold) {
  Commit commit = snapshot != nullptr ? commit_of(table, *metadata, *snapshot) : Commit();
  return std::make_shared<Version>(table, metadata, snapshot, std::move(commit), std::move(hold));
}

Version::Version(const Table& table, std::shared_ptr<const Metadata> metadata, const Json* snapshot, Commit commit,
                 std::optional<base::File> hold)
    : Snapshot(identified(std::move(commit), *metadata, snapshot), {}),
      objects_(table.objects()),
      metadata_(std::move(metadata)),
      snapshot_(snapshot),
      hold_(std::move(hold)),
      index_(objects_) {
  if (snapshot == nullptr) return;
  fields_ =
      std::make_shared<const std::vector<base::FieldId>>(ids_to_read(*metadata_, fields_as_of(*metadata_, *snapshot)));
  for (const DataFile& file : files()) urls_[file.path] = data_url(*metadata_, file);
}

std::optional<std::int64_t> Version::iceberg_id() const {
  return snapshot_ != nullptr ? std::optional(snapshot_->at("snapshot-id").get<std::int64_t>()) : std::nullopt;
}

std::vector<std::string> Version::layout_columns() const {
  std::vector<std::string> names;
  if (!fields_) return names;
  std::set<int> ids;
  base::decoding(metadata_->url, [&] {
    ids = layout_ids(*metadata_);
    ids.merge(clustered_ids(*metadata_));
  });
  const std::function<bool(const base::FieldId&)> has_any = [&](const base::FieldId& field) {
    return ids.contains(field.id) || std::ranges::any_of(field.children, has_any);
  };
  for (const base::FieldId& field : *fields_) {
    if (has_any(field)) names.push_back(field.name);
  }
  return names;
}

storage::FileIndex& Version::index() const {
  std::call_once(listed_, [&] {
    const std::string folder = metadata_->location() + "/data";
    if (!storage::local_path(folder)) index_.learn(folder, objects_->list(folder));
  });
  return index_;
}

base::Place Version::place(const std::string& path) const {
  base::Place place = index().place(url_of(path));
  place.fields = fields_;
  return place;
}

std::optional<base::Stamp> Version::stamp(const std::string& path) const { return index().stamp(url_of(path)); }

std::string Version::partition_key(const std::string& path) const {
  std::call_once(keyed_, [&] {
    base::decoding(metadata_->url, [&] {
      if (folders_tell_partitions(*metadata_)) return;
      for (const Json& listed : read_manifest_list(*objects_, *snapshot_)) {
        const ManifestFile manifest = ManifestFile::read(*objects_, listed);
        for (const Json& entry : manifest.entries()) {
          const Json& file = entry.at("data_file");
          partition_keys_[file.at("file_path")] = manifest.partition_key(file);
        }
      }
    });
  });
  const auto found = partition_keys_.find(url_of(path));
  return found != partition_keys_.end() ? found->second : "";
}

std::string Version::manifest_url(const std::string& name) const {
  return fmt::format("{}/{}/{}", metadata_->own_folder(), commit()->id, name);
}

std::optional<storage::StoredText> Version::read_manifest(const std::string& name) const {
  return commit() ? objects_->read(manifest_url(name)) : std::nullopt;
}

bool Version::save_manifest(const std::string& name, const std::string& text) const {
  if (commit()) objects_->write(manifest_url(name), text);
  return commit() != nullptr;
}

}  // namespace stipule::iceberg
