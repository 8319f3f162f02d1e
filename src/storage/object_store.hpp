// Whole files that are named by URL, on this machine or on S3.
#pragma once

#include <map>
#include <mutex>

#include "io/s3/s3_client.hpp"
#include "storage/binding.hpp"

namespace stipule::storage {

// Empty for an object on S3. Refuses any other kind of URL.
std::optional<base::Path> local_path(const std::string& url);

std::string sha256_of(const base::Place& place);

// What a listing found, by the path beneath its folder.
struct Listing {
  std::map<std::string, io::S3Object> objects;
  std::int64_t now = 0;
  bool is_of_one_moment = true;

  // `folder` ends with a slash.
  [[nodiscard]] Listing beneath(std::string_view folder) const;
};

// Threads may share one.
class Objects {
 public:
  [[nodiscard]] std::optional<StoredText> read(const std::string& url) const;
  // These are durable when they return.
  void write(const std::string& url, std::string_view bytes) const;
  [[nodiscard]] io::S3Object put(const std::string& url, const base::Path& file) const;
  // Within one bucket. It gives nothing if the object has gone, or has changed.
  [[nodiscard]] std::optional<io::S3Object> copy(const base::Place& from, const std::string& url) const;
  [[nodiscard]] bool create_if_absent(const std::string& url, std::string_view bytes) const;
  // True if the bucket keeps its bytes, as an earlier version.
  bool remove(const std::string& url) const;
  // The same, and counts it if it was there.
  void remove(const std::string& url, Sweep& swept) const;

  [[nodiscard]] Listing list(const std::string& folder) const;
  [[nodiscard]] std::optional<io::S3Object> head(const std::string& url) const;
  // Of an object on S3.
  [[nodiscard]] std::string first_bytes(const std::string& url, std::int64_t count) const;
  [[nodiscard]] std::shared_ptr<const base::S3Access> access_to(const std::string& url) const;

 private:
  [[nodiscard]] std::pair<const io::Bucket&, std::string> find(const std::string& url) const;

  mutable std::mutex mutex_;
  mutable std::map<std::string, io::Bucket> buckets_;
};

// Places and stamps files. It asks S3 about each object at most once, and not at all about one that it was told of.
class FileIndex {
 public:
  explicit FileIndex(std::shared_ptr<const Objects> objects) : objects_(std::move(objects)) {}

  void learn(const std::string& url, const io::S3Object& object);
  void learn(const std::string& folder, const Listing& listing);
  [[nodiscard]] base::Place place(const std::string& url);
  [[nodiscard]] std::optional<base::Stamp> stamp(const std::string& url);

 private:
  std::optional<io::S3Object> find(const std::string& url);

  std::shared_ptr<const Objects> objects_;
  std::mutex mutex_;
  std::map<std::string, std::optional<io::S3Object>> known_;
};

}  // namespace stipule::storage
