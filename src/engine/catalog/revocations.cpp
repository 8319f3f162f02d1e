#include "engine/catalog/revocations.hpp"

#include "base/hash.hpp"

namespace stipule::engine {
namespace {

constexpr std::string_view kMarkerPrefix = "revoked-";

// A tenant's name can be any text of any length, so the marker's file name is its hash.
std::string marker_of(std::string_view name) { return std::string(kMarkerPrefix) + base::sha256_hex(name); }

}  // namespace

RevocationMarkers::RevocationMarkers(base::Path list) : list_(std::move(list)) {
  const auto listing = base::cached_listing(list_.parent_path());
  for (const std::string& file : listing->names) {
    const auto version =
        file.starts_with(kMarkerPrefix) ? base::file_version(list_.parent_path() / file) : std::nullopt;
    if (version) markers_[file] = Time(std::chrono::microseconds(version->modified_ns / 1000));
  }
}

std::optional<Time> RevocationMarkers::revoked_at(std::string_view name) const {
  const auto found = markers_.empty() ? markers_.end() : markers_.find(marker_of(name));
  return found == markers_.end() ? std::nullopt : std::optional(found->second);
}

void RevocationMarkers::save(std::string_view text) const {
  base::replace_file(list_, text);
  for (const auto& [file, time] : markers_) base::remove_file(list_.parent_path() / file);
  if (!markers_.empty()) base::sync_folder(list_.parent_path());
}

void RevocationMarkers::save_or_mark(std::string_view text, std::string_view name) const {
  try {
    save(text);
  } catch (const Error&) {
    base::File::open_for_append(list_.parent_path() / marker_of(name)).sync();
    base::sync_folder(list_.parent_path());
  }
}

}  // namespace stipule::engine
