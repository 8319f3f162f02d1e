#include "storage/iceberg/iceberg_table.hpp"

#include "base/strings.hpp"
#include "storage/iceberg/primitive_values.hpp"
#include "storage/iceberg/iceberg_snapshot.hpp"
#include "storage/s3/s3_table.hpp"
#include "text/cells.hpp"

namespace stipule::iceberg {

Table::Table(base::Path location, CatalogEntry entry, std::optional<std::int64_t> as_of)
    : Binding(std::move(location)), entry_(std::move(entry)), as_of_(as_of) {}

std::shared_ptr<const Metadata> Table::load() const {
  std::string url = entry_.metadata_url();
  std::optional<storage::StoredText> stored;
  while (!url.empty() && !(stored = objects_->read(url))) {
    // A vacuum may have replaced it just now.
    if (std::exchange(url, entry_.metadata_url()) == url)
      fail_invalid("the metadata of the Iceberg table `{}` is missing: `{}`", entry_.identifier(),
                   base::printable(url));
  }
  const auto metadata = std::make_shared<Metadata>(stored ? Metadata::decode(*stored)
                                                          : Metadata::of_new_table(entry_.default_location()));
  metadata->url = url;
  const std::scoped_lock lock(first_->mutex);
  if (!first_->metadata) first_->metadata = metadata;
  return metadata;
}

std::shared_ptr<const Metadata> Table::first_loaded() const {
  {
    const std::scoped_lock lock(first_->mutex);
    if (first_->metadata) return first_->metadata;
  }
  return load();
}

bool Table::may_lack(const std::string& column) const {
  const auto metadata = first_loaded();
  return base::decoding(metadata->url, [&] {
    const Json* field = find_field(metadata->schema().at("fields"), column);
    if (field == nullptr || can_name_partition(field->at("type"))) return field != nullptr;
    // Its value may be in the manifest alone.
    return std::ranges::none_of(metadata->json.at("partition-specs"), [&](const Json& spec) {
      return find_in(spec.at("fields"), "source-id", field->at("id")) != nullptr;
    });
  });
}

std::optional<base::Path> Table::local_folder() const {
  const auto metadata = first_loaded();
  const auto path = base::decoding(metadata->url, [&] { return storage::local_path(metadata->location()); });
  return path ? std::optional(base::resolved(*path)) : std::nullopt;
}

std::shared_ptr<const Version> Table::version() const {
  for (int races_lost = 0;; storage::back_off(++races_lost, location())) {
    const auto metadata = load();
    auto found = base::decoding(metadata->url, [&]() -> std::shared_ptr<const Version> {
      const Json* snapshot = as_of_ ? metadata->snapshot(*as_of_) : metadata->current();
      if (snapshot == nullptr && as_of_) {
        fail_invalid("the Iceberg table `{}` has no snapshot {}; `stipule history` lists those that it has",
                     entry_.identifier(), *as_of_);
      }
      std::optional<base::File> hold = snapshot != nullptr ? open_list(*snapshot) : std::nullopt;
      if (hold) hold->lock(base::Lock::Shared);
      // If it is still the newest, any vacuum that would expire it has yet to look for readers.
      if (snapshot != nullptr && entry_.metadata_url() != metadata->url) return nullptr;
      return Version::open(*this, metadata, snapshot, std::move(hold));
    });
    if (found) return found;
  }
}

std::shared_ptr<const storage::Snapshot> Table::snapshot() const { return version(); }

bool Table::has_commit(const std::string& id) const {
  const auto metadata = load();
  if (base::decoding(metadata->url, [&] { return metadata->snapshot(text::parse_int(id).value_or(-1)) != nullptr; }))
    return true;
  const auto commit = version()->commit();
  return commit && (base::find_by(commit->contracts, &storage::ContractCommit::id, id) != nullptr ||
                    storage::has_files_of(commit->files, id));
}

}  // namespace stipule::iceberg
