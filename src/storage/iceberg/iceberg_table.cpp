#include "storage/iceberg/iceberg_table.hpp"

#include "base/strings.hpp"
#include "storage/iceberg/iceberg_snapshot.hpp"
#include "storage/native_table.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {

IcebergTable::IcebergTable(storage::TableLocation location, std::shared_ptr<CatalogTable> entry,
                           std::optional<std::int64_t> as_of)
    : TableFormat(std::move(location)), entry_(std::move(entry)), as_of_(as_of) {}

void IcebergTable::require_changeable(const TableMetadata& metadata) const {
  if (metadata.format_version() > 1) return;
  fail_state(
      "the Iceberg table `{}` has format version 1, which stipule only reads; set its property `format-version` to 2",
      identifier());
}

std::shared_ptr<const TableMetadata> IcebergTable::load() const {
  const auto metadata = std::make_shared<const TableMetadata>(entry_->load());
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

std::vector<storage::TableColumn> IcebergTable::columns() const {
  const auto metadata = base_metadata();
  return base::decode_checked(metadata->url, [&] {
    const std::set<int> managed = managed_ids(*metadata);
    std::vector<storage::TableColumn> all;
    for (const Json& field : metadata->schema().at("fields")) {
      if (const auto type = column_type_of(field.at("type")))
        all.push_back({{field.at("name"), *type}, managed.contains(field.at("id"))});
    }
    return all;
  });
}

bool IcebergTable::allows_missing_column(const std::string& column) const {
  const auto metadata = base_metadata();
  return base::decode_checked(metadata->url,
                              [&] { return find_field(metadata->schema().at("fields"), column) != nullptr; });
}

std::optional<base::Path> IcebergTable::local_folder() const {
  const auto metadata = base_metadata();
  const auto uri = base::decode_checked(metadata->url, [&] { return io::Uri::parse(metadata->location()); });
  return uri && uri->is_local() ? std::optional(base::canonical_path(uri->path)) : std::nullopt;
}

// A table that is not on this machine may have files in any bucket.
bool IcebergTable::may_hold(const io::Uri& uri) const {
  const auto folder = local_folder();
  if (!folder) return uri.is_on_s3();
  const auto metadata = base_metadata();
  const io::Uri data = io::Uri::of_object(base::decode_checked(metadata->url, [&] { return metadata->data_folder(); }));
  return uri.is_within(io::Uri::of(*folder)) ||
         (data.is_local() ? uri.is_within(io::Uri::of(base::canonical_path(data.path))) : uri.is_on_s3());
}

std::shared_ptr<const IcebergSnapshot> IcebergTable::load_snapshot() const {
  for (int conflicts = 0;; storage::back_off_after_conflict(++conflicts, display_name())) {
    const auto metadata = load();
    auto found = base::decode_checked(metadata->url, [&]() -> std::shared_ptr<const IcebergSnapshot> {
      const Json* snapshot = as_of_ ? metadata->snapshot(*as_of_) : metadata->current();
      if (snapshot == nullptr && as_of_) {
        fail_request("the Iceberg table `{}` has no snapshot {}; `stipule history` lists those that it has",
                     identifier(), *as_of_);
      }
      std::optional<base::File> reader_lock = snapshot != nullptr ? open_manifest_list(*snapshot) : std::nullopt;
      if (reader_lock) reader_lock->lock(base::LockMode::Shared);
      // If the metadata is still current, any vacuum that would expire this snapshot has yet to look for readers, and
      // will see the lock.
      const bool is_local = snapshot != nullptr && io::local_path(metadata->location());
      if (is_local && entry_->metadata_url() != metadata->url) return nullptr;
      return IcebergSnapshot::open(*this, metadata, snapshot, std::move(reader_lock));
    });
    if (found) return found;
  }
}

std::shared_ptr<const storage::Snapshot> IcebergTable::open_snapshot() const { return load_snapshot(); }

bool IcebergTable::confirm_commit(const std::string& id) const {
  entry_->resolve_commit(id);
  const auto metadata = load();
  if (base::decode_checked(metadata->url,
                           [&] { return metadata->snapshot(text::parse_int(id).value_or(-1)) != nullptr; }))
    return true;
  const auto commit = load_snapshot()->commit();
  return commit && (base::find_by(commit->contracts, &storage::ContractCommit::id, id) != nullptr ||
                    storage::has_files_staged_by(commit->files, id));
}

}  // namespace stipule::iceberg
