// The S3 client. Every call retries transient failures, and ends within a bounded time. A failure is an S3Error that
// names the object and the cause.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/s3_access.hpp"

namespace stipule::io {

// A request that the store refused, or did not answer.
struct S3Error : Error {
  S3Error(const std::string& message, std::string reason, int answer)
      : Error(ErrorCode::Io, message), cause(std::move(reason)), status(answer) {}

  std::string cause;  // It names no key, which may hold a hidden partition's value.
  int status;         // 0 if there was no answer.
};

struct S3Object {
  std::string key;
  std::int64_t bytes = 0;
  std::string etag;           // With its quotes.
  std::int64_t modified = 0;  // An instant, by the store's clock.
};

struct S3Listing {
  std::vector<S3Object> objects;  // In key order.
  std::int64_t now = 0;           // By the store's clock.
  int pages = 0;                  // A listing of several pages is not atomic.
};

// A client for one bucket. Threads may share it.
class S3Bucket {
 public:
  S3Bucket(std::string name, std::shared_ptr<const base::S3Access> access);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::shared_ptr<const base::S3Access>& access() const { return access_; }

  // Leaves out the keys up to `after`.
  [[nodiscard]] S3Listing list(const std::string& prefix, const std::string& after = {}) const;
  // `head`, `get` and `read` return nothing, or false, for an absent object.
  [[nodiscard]] std::optional<S3Object> head(const std::string& key) const;
  // Throws if the object has more than `limit` bytes.
  [[nodiscard]] std::optional<std::string> get(const std::string& key, std::int64_t limit) const;
  // The sink receives each byte once and in order, even across retries.
  [[nodiscard]] bool read(const std::string& key, const std::function<void(std::string_view)>& sink,
                          const std::stop_token& stop = {}) const;
  // Throws if the object's ETag has changed.
  [[nodiscard]] std::string read_range(const S3Object& object, std::int64_t offset, std::int64_t count) const;

  // `put`, `upload` and `copy` return the new object's ETag.
  [[nodiscard]] std::string put(const std::string& key, std::string_view bytes) const;
  [[nodiscard]] std::string upload(const std::string& key, const base::Path& file) const;
  // Copies within this bucket. It returns nothing if the source is absent or its ETag has changed.
  [[nodiscard]] std::optional<std::string> copy(const S3Object& source, const std::string& key) const;
  // Returns false if the key exists. An earlier attempt of this same call, whose response was lost, may have created
  // it.
  [[nodiscard]] bool put_if_absent(const std::string& key, std::string_view bytes) const;
  // Removing an absent object is no error. It returns true if the bucket is versioned, and so keeps the bytes.
  bool remove(const std::string& key) const;

 private:
  std::string name_;
  std::shared_ptr<const base::S3Access> access_;
};

}  // namespace stipule::io
