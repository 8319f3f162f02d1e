// An object store over local disk and S3: whole files, named by URL.
#pragma once

#include <map>
#include <mutex>

#include "io/s3/s3_client.hpp"
#include "storage/binding.hpp"

namespace stipule::storage {

// Returns nothing for an object on S3, and throws for a URL that is neither local nor on S3.
std::optional<base::Path> local_path(const std::string& url);

std::string sha256_of(const base::FileLocation& location);

// The objects under a folder, by relative path.
struct ObjectListing {
  std::map<std::string, io::S3Object> objects;
  std::int64_t now = 0;
  bool is_atomic = true;

  // Returns the part of the listing under `folder`, which must end with a slash.
  [[nodiscard]] ObjectListing under(std::string_view folder) const;
};

// Threads may share one store.
class ObjectStore {
 public:
  [[nodiscard]] std::optional<FileContents> read(const std::string& url) const;
  // `write` and `put` are durable when they return.
  void write(const std::string& url, std::string_view bytes) const;
  [[nodiscard]] io::S3Object put(const std::string& url, const base::Path& file) const;
  // Copies within one bucket. It returns nothing if the source is absent or has changed.
  [[nodiscard]] std::optional<io::S3Object> copy(const base::FileLocation& from, const std::string& url) const;
  [[nodiscard]] bool create_if_absent(const std::string& url, std::string_view bytes) const;
  // Returns true if the bucket is versioned, and so keeps the bytes.
  bool remove(const std::string& url) const;
  // Removes the object if it exists, and counts it in `gc`.
  void remove(const std::string& url, GcResult& gc) const;

  [[nodiscard]] ObjectListing list(const std::string& folder) const;
  [[nodiscard]] std::optional<io::S3Object> head(const std::string& url) const;
  // Works only on S3.
  [[nodiscard]] std::string first_bytes(const std::string& url, std::int64_t count) const;
  [[nodiscard]] std::shared_ptr<const base::S3Access> access_to(const std::string& url) const;

 private:
  [[nodiscard]] std::pair<const io::S3Bucket&, std::string> bucket_and_key(const std::string& url) const;

  mutable std::mutex mutex_;
  mutable std::map<std::string, io::S3Bucket> buckets_;
};

// Finds files' locations and versions. It asks S3 about each object at most once, and never about one that was
// inserted.
class ObjectInfoCache {
 public:
  explicit ObjectInfoCache(std::shared_ptr<const ObjectStore> objects) : objects_(std::move(objects)) {}

  void insert(const std::string& url, const io::S3Object& object);
  void insert(const std::string& folder, const ObjectListing& listing);
  [[nodiscard]] base::FileLocation locate(const std::string& url);
  [[nodiscard]] std::optional<base::FileVersion> file_version(const std::string& url);

 private:
  std::optional<io::S3Object> object_info(const std::string& url);

  std::shared_ptr<const ObjectStore> objects_;
  std::mutex mutex_;
  std::map<std::string, std::optional<io::S3Object>> cache_;
};

}  // namespace stipule::storage
