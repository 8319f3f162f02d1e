// What this process last read of the engine's own files and folders. Each call looks at the disk, so it gives just what
// a fresh read would. It saves the read and the decoding while nothing has changed.
#pragma once

#include "base/files.hpp"
#include "base/lru_cache.hpp"

namespace stipule::base {

constexpr std::int64_t kMaxStateFileBytes = std::int64_t{1} << 30;

// The listing of an absent folder is empty.
std::shared_ptr<const FolderListing> cached_listing(const Path& folder);
// Gives null if the file is absent.
std::shared_ptr<const std::string> cached_text(const Path& path, std::int64_t limit = kMaxStateFileBytes);

template <class T>
class DecodedFiles {
 public:
  // Gives null if the file is absent. Every call for one type must decode alike.
  static std::shared_ptr<const T> read(const Path& path, T (*decode)(const Path&, const std::string&)) {
    auto text = cached_text(path);
    if (!text) return nullptr;
    const auto known = cache().find(path.native());
    if (known && known->text == text) return known->value;
    auto value = known && *known->text == *text ? known->value : std::make_shared<const T>(decode(path, *text));
    insert(path, std::move(text), value);
    return value;
  }

  // Saves a writer from decoding what it has encoded. The value is given only while the file has this text.
  static void insert(const Path& path, std::shared_ptr<const std::string> text, std::shared_ptr<const T> value) {
    // A few files are kept however large they are, since one command reads its own several times.
    const std::size_t bytes = std::min(kBytesForEachStored * text->size(), kMaxBytes / 4);
    cache().insert(path.native(), std::make_shared<const Decoded>(std::move(text), std::move(value)), bytes);
  }

 private:
  static constexpr std::size_t kMaxBytes = std::size_t{48} << 20U;
  static constexpr std::size_t kBytesForEachStored = 6;

  struct Decoded {
    std::shared_ptr<const std::string> text;
    std::shared_ptr<const T> value;
  };

  static LruCache<Decoded>& cache() {
    // It is never destroyed: other threads may outlast `main`, and freeing it would only delay the exit.
    static auto* const kCache = new LruCache<Decoded>(kMaxBytes);
    return *kCache;
  }
};

}  // namespace stipule::base
