// An object store over local disk and S3: files, named by URL.
#pragma once

#include <map>
#include <mutex>

#include "base/file_location.hpp"
#include "base/json.hpp"
#include "io/s3/s3_client.hpp"
#include "io/uri.hpp"

namespace stipule::io {

// The contents of a metadata file, from local disk or an object store.
struct FileContents {
  base::Path path;  // Used only in error messages.
  std::string text;

  // Parses the text as a state file and decodes it. A missing or mistyped member is reported as damage.
  template <class Decode>
  auto decode(const Decode& decode) const {
    return base::decode_checked(path, [&] { return decode(path, base::parse_state_file(path, text)); });
  }
};

// Returns nothing for an object on S3, and throws for a URL that is neither local nor on S3.
std::optional<base::Path> local_path(const std::string& url);

std::string sha256_of(const base::FileLocation& location);

// The objects under a folder, by relative path.
struct ObjectListing {
  std::map<std::string, S3Object> objects;
  std::int64_t now = 0;
  bool is_atomic = true;

  // Returns the part of the listing under `folder`, which must end with a slash.
  [[nodiscard]] ObjectListing under(std::string_view folder) const;
};

// Threads may share one store.
class ObjectStore {
 public:
  // Access to the objects whose URLs start with each prefix. The longest prefix wins, and the empty one matches all.
  using ScopedAccess = std::map<std::string, std::shared_ptr<const base::S3Access>>;

  // Objects outside every scope are reached by the environment's settings.
  explicit ObjectStore(ScopedAccess scopes = {}) : scopes_(std::move(scopes)) {}

  [[nodiscard]] std::optional<FileContents> read(const std::string& url) const;
  // `write` and `put` are durable when they return.
  void write(const std::string& url, std::string_view bytes) const;
  [[nodiscard]] S3Object put(const std::string& url, const base::Path& file) const;
  // Copies within one bucket. It returns nothing if the source is absent or has changed.
  [[nodiscard]] std::optional<S3Object> copy(const base::FileLocation& from, const std::string& url) const;
  [[nodiscard]] bool create_if_absent(const std::string& url, std::string_view bytes) const;
  // Returns true if the bucket is versioned, and so keeps the bytes.
  bool remove(const std::string& url) const;

  // Lists only the relative paths that sort after `after`.
  [[nodiscard]] ObjectListing list(const std::string& folder, const std::string& after = {}) const;
  [[nodiscard]] std::optional<S3Object> head(const std::string& url) const;
  // Throws if the file is absent, or ends too soon.
  [[nodiscard]] std::string read_range(const std::string& url, std::int64_t offset, std::int64_t count) const;
  // Asks the store nothing: `object` has what is known of an object on S3.
  [[nodiscard]] base::FileLocation locate(const std::string& url, const S3Object& object) const;

 private:
  [[nodiscard]] std::pair<S3Bucket, std::string> bucket_and_key(const std::string& url) const;

  mutable std::mutex mutex_;
  mutable ScopedAccess scopes_;
};

// Finds files' locations and versions. It asks S3 about each object at most once, and never about one that was
// inserted.
class ObjectInfoCache {
 public:
  explicit ObjectInfoCache(std::shared_ptr<const ObjectStore> objects) : objects_(std::move(objects)) {}

  void insert(const std::string& url, const S3Object& object);
  void insert(const std::string& folder, const ObjectListing& listing);
  [[nodiscard]] base::FileLocation locate(const std::string& url);
  [[nodiscard]] std::optional<base::FileVersion> file_version(const std::string& url);

 private:
  std::optional<S3Object> object_info(const std::string& url);

  std::shared_ptr<const ObjectStore> objects_;
  std::mutex mutex_;
  std::map<std::string, std::optional<S3Object>> cache_;
};

}  // namespace stipule::io
