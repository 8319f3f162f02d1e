// One bucket of an S3 store. Every call retries what may pass, and ends within a bounded time. A failure is an Io error
// that names the object and the cause.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/file_location.hpp"
#include "base/files.hpp"

namespace stipule::io {

struct S3Url {
  std::string bucket;
  std::string key;

  // Empty unless the text starts with `s3://`.
  static std::optional<S3Url> parse(std::string_view text);
  [[nodiscard]] std::string text() const { return "s3://" + bucket + "/" + key; }
};

// From the usual AWS variables, and the profile that they name.
base::S3Access s3_access_from_environment();
// The same, with only the region and the endpoint.
base::S3Access s3_location_from_environment();

struct S3Object {
  std::string key;
  std::int64_t bytes = 0;
  std::string etag;           // With its quotes.
  std::int64_t modified = 0;  // An instant, by the store's clock.
};

struct S3Listing {
  std::vector<S3Object> objects;  // In key order.
  std::int64_t now = 0;           // By the store's clock.
  int pages = 0;                  // More than one do not show a single moment.
};

// Threads may share one.
class Bucket {
 public:
  Bucket(std::string name, base::S3Access access);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::shared_ptr<const base::S3Access>& access() const { return access_; }

  [[nodiscard]] S3Listing list(const std::string& prefix) const;
  // These give nothing, or false, for an absent object.
  [[nodiscard]] std::optional<S3Object> head(const std::string& key) const;
  // Refuses more than `limit` bytes.
  [[nodiscard]] std::optional<std::string> get(const std::string& key, std::int64_t limit) const;
  // The sink gets each byte once, in order, also across retries.
  [[nodiscard]] bool read(const std::string& key, const std::function<void(std::string_view)>& sink,
                          const std::stop_token& stop = {}) const;
  // Fails if the object is no longer that one.
  [[nodiscard]] std::string read_range(const S3Object& object, std::int64_t offset, std::int64_t count) const;

  // These give the new object's tag.
  [[nodiscard]] std::string put(const std::string& key, std::string_view bytes) const;
  [[nodiscard]] std::string upload(const std::string& key, const base::Path& file) const;
  // Of an object in this bucket. It gives nothing if that has gone, or is no longer that one.
  [[nodiscard]] std::optional<std::string> copy(const S3Object& source, const std::string& key) const;
  // False if the key is taken, which may be by an earlier try of this same call whose answer was lost.
  [[nodiscard]] bool put_if_absent(const std::string& key, std::string_view bytes) const;
  // An absent object is no error. True if the bucket keeps its bytes, as an earlier version.
  bool remove(const std::string& key) const;

 private:
  std::string name_;
  std::shared_ptr<const base::S3Access> access_;
};

}  // namespace stipule::io
