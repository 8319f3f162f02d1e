#include "base/file_cache.hpp"

namespace stipule::base {
namespace {

constexpr std::size_t kMaxCachedBytes = std::size_t{16} << 20U;

template <class T>
struct Remembered {
  FileIdentity identity;
  std::shared_ptr<const T> contents;
};

std::size_t bytes_in(const std::string& text) { return text.size(); }
std::size_t bytes_in(const FolderListing& listing) { return 3 * sizeof(std::string) * listing.names.size(); }

template <class T, class Read>
std::shared_ptr<const T> read_if_changed(const Path& path, const Read& read) {
  static auto* const kCache = new LruCache<Remembered<T>>(kMaxCachedBytes);
  const std::optional<FileIdentity> identity = file_identity(path);
  if (!identity) return nullptr;
  if (const auto known = kCache->find(path.native()); known && known->identity == *identity) return known->contents;
  // This is asked before the read, so that a change in the same tick cannot come after that.
  const bool may_keep = shows_later_changes(path, *identity);
  std::shared_ptr<const T> contents = read();
  if (contents && may_keep && file_identity(path) == identity)
    kCache->insert(path.native(), std::make_shared<const Remembered<T>>(*identity, contents), bytes_in(*contents));
  return contents;
}

}  // namespace

std::shared_ptr<const FolderListing> cached_listing(const Path& folder) {
  const auto listing = read_if_changed<FolderListing>(
      folder, [&] { return std::make_shared<const FolderListing>(list_folder(folder)); });
  return listing ? listing : std::make_shared<const FolderListing>();
}

std::shared_ptr<const std::string> cached_text(const Path& path, std::int64_t limit) {
  return read_if_changed<std::string>(path, [&] {
    std::optional<File> file = File::open_if_present(path);
    return file ? std::make_shared<const std::string>(file->read_all(limit)) : nullptr;
  });
}

}  // namespace stipule::base
