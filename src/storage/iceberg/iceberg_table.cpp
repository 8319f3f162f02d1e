#include "storage/iceberg/iceberg_table.hpp"

#include "base/strings.hpp"
#include "storage/iceberg/iceberg_snapshot.hpp"
#include "storage/iceberg/primitive_values.hpp"
#include "storage/native_table.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {

IcebergTable::IcebergTable(base::Path location, CatalogEntry entry, std::optional<std::int64_t> as_of)
    : TableBinding(std::move(location)), entry_(std::move(entry)), as_of_(as_of) {}

std::shared_ptr<const TableMetadata> IcebergTable::load() const {
  std::string url = entry_.metadata_url();
  std::optional<storage::FileContents> stored;
  while (!url.empty() && !(stored = objects_->read(url))) {
    // A vacuum may have replaced the file since the catalog was read.
    if (std::exchange(url, entry_.metadata_url()) == url)
      fail_state("the metadata of the Iceberg table `{}` is missing: `{}`", entry_.identifier(), base::printable(url));
  }
  const auto metadata = std::make_shared<TableMetadata>(
      stored ? TableMetadata::decode(*stored) : TableMetadata::for_new_table(entry_.default_location()));
  metadata->url = url;
  const std::scoped_lock lock(base_->mutex);
  if (!base_->metadata) base_->metadata = metadata;
  return metadata;
}

std::shared_ptr<const TableMetadata> IcebergTable::base_metadata() const {
  {
    const std::scoped_lock lock(base_->mutex);
    if (base_->metadata) return base_->metadata;
  }
  return load();
}

bool IcebergTable::allows_missing_column(const std::string& column) const {
  const auto metadata = base_metadata();
  return base::decode_checked(metadata->url, [&] {
    const Json* field = find_field(metadata->schema().at("fields"), column);
    if (field == nullptr || can_name_partition(field->at("type"))) return field != nullptr;
    // A partition column's value may be stored only in the manifest, so its absence does not mean null.
    return std::ranges::none_of(metadata->json.at("partition-specs"), [&](const Json& spec) {
      return find_in(spec.at("fields"), "source-id", field->at("id")) != nullptr;
    });
  });
}

std::optional<base::Path> IcebergTable::local_folder() const {
  const auto metadata = base_metadata();
  const auto path = base::decode_checked(metadata->url, [&] { return storage::local_path(metadata->location()); });
  return path ? std::optional(base::canonical_path(*path)) : std::nullopt;
}

std::shared_ptr<const IcebergSnapshot> IcebergTable::load_snapshot() const {
  for (int conflicts = 0;; storage::back_off_after_conflict(++conflicts, location())) {
    const auto metadata = load();
    auto found = base::decode_checked(metadata->url, [&]() -> std::shared_ptr<const IcebergSnapshot> {
      const Json* snapshot = as_of_ ? metadata->snapshot(*as_of_) : metadata->current();
      if (snapshot == nullptr && as_of_) {
        fail_request("the Iceberg table `{}` has no snapshot {}; `stipule history` lists those that it has",
                     entry_.identifier(), *as_of_);
      }
      std::optional<base::File> reader_lock = snapshot != nullptr ? open_manifest_list(*snapshot) : std::nullopt;
      if (reader_lock) reader_lock->lock(base::LockMode::Shared);
      // If the metadata is still current, any vacuum that would expire this snapshot has yet to look for readers, and
      // will see the lock.
      if (snapshot != nullptr && entry_.metadata_url() != metadata->url) return nullptr;
      return IcebergSnapshot::open(*this, metadata, snapshot, std::move(reader_lock));
    });
    if (found) return found;
  }
}

std::shared_ptr<const storage::Snapshot> IcebergTable::open_snapshot() const { return load_snapshot(); }

bool IcebergTable::confirm_commit(const std::string& id) const {
  const auto metadata = load();
  if (base::decode_checked(metadata->url,
                           [&] { return metadata->snapshot(text::parse_int(id).value_or(-1)) != nullptr; }))
    return true;
  const auto commit = load_snapshot()->commit();
  return commit && (base::find_by(commit->contracts, &storage::ContractCommit::id, id) != nullptr ||
                    storage::has_files_staged_by(commit->files, id));
}

}  // namespace stipule::iceberg
