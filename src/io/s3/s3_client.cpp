#include "io/s3/s3_client.hpp"

#include <set>

#include "base/fail.hpp"
#include "base/strings.hpp"
#include "io/s3/s3_request.hpp"
#include "text/times.hpp"

namespace stipule::io {
namespace {

// The size of a multipart upload's parts. One part is held in memory, and is all that a retry sends again.
constexpr std::int64_t kPartBytes = 32 << 20;
constexpr std::int64_t kMaxParts = 10'000;
constexpr int kNotFound = 404;
constexpr int kPreconditionFailed = 412;
constexpr int kNotImplemented = 501;

bool is_no_such_key(const HttpResponse& response) {
  return response.status == kNotFound && error_code_of(response) == "NoSuchKey";
}

void add_objects(const S3Request& operation, std::vector<S3Object>& objects) {
  std::string_view rest = operation.response.body;
  const bool is_encoded = element_text(rest, "EncodingType") == "url";
  while (const auto entry = take_element(rest, "Contents")) {
    const std::string key = element_text(*entry, "Key");
    const auto bytes = header_number(element_text(*entry, "Size"));
    const auto modified =
        text::parse_temporal(element_text(*entry, "LastModified"), text::TimeKind::Datetime, "default");
    if (key.empty() || !bytes || !modified) operation.fail_to("list", "an entry lacks its key, size or time");
    objects.push_back({.key = is_encoded ? base::percent_decode(base::replace_all(key, "+", " ")) : key,
                       .bytes = *bytes,
                       .etag = element_text(*entry, "ETag"),
                       .modified = modified->micros});
  }
}

// A copy, or the completion of a multipart upload, can fail after its status of 200. It then has no ETag.
bool lacks_etag(const HttpResponse& response) {
  return response.is_success() && element_text(response.body, "ETag").empty();
}

void copy_from(const S3Bucket& bucket, const S3Object& source, S3Request& operation) {
  operation.request.headers["x-amz-copy-source"] =
      fmt::format("/{}/{}", bucket.name(), base::replace_all(sigv4_encode(source.key), "%2F", "/"));
  operation.request.headers["x-amz-copy-source-if-match"] = source.etag;
  operation.request.expects_keep_alives = true;
  operation.response_options.is_retryable = lacks_etag;
  operation.send();
}

std::string etag_of_copy(const S3Request& operation) {
  if (!operation.response.is_success() || lacks_etag(operation.response)) operation.fail_to("write");
  return element_text(operation.response.body, "ETag");
}

// Sends a byte range of the object as one part, and returns the part's ETag.
using SendPart = std::function<std::string(S3Request& part, std::int64_t offset, std::int64_t count)>;

std::string upload_parts(const S3Bucket& bucket, const std::string& key, std::int64_t size, const SendPart& send,
                         const std::string& upload) {
  const std::int64_t part_bytes = std::max(kPartBytes, (size / kMaxParts) + 1);
  std::string parts;
  for (std::int64_t number = 1, offset = 0; offset < size; ++number, offset += part_bytes) {
    S3Request part(bucket, "PUT", key, fmt::format("partNumber={}&{}", number, upload));
    parts += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number,
                         send(part, offset, std::min(part_bytes, size - offset)));
  }
  S3Request finish(bucket, "POST", key, upload);
  finish.request.expects_keep_alives = true;
  finish.response_options.is_retryable = lacks_etag;
  finish.send("<CompleteMultipartUpload>" + parts + "</CompleteMultipartUpload>");
  if (std::string etag = element_text(finish.response.body, "ETag"); finish.response.is_success() && !etag.empty())
    return etag;
  // An earlier attempt whose response was lost may have completed the upload.
  if (error_code_of(finish.response) == "NoSuchUpload") {
    if (const auto object = bucket.head(key); object && object->bytes == size) return object->etag;
  }
  finish.fail_to("write");
}

std::string multipart_upload(const S3Bucket& bucket, const std::string& key, std::int64_t size, const SendPart& send) {
  S3Request start(bucket, "POST", key, "uploads=");
  const std::string id = element_text(start.send().body, "UploadId");
  if (!start.response.is_success() || id.empty()) start.fail_to("write");
  const std::string query = "uploadId=" + sigv4_encode(id);
  try {
    return upload_parts(bucket, key, size, send, query);
  } catch (const Error&) {
    // The parts of an unfinished upload are invisible, but are billed.
    S3Request abort(bucket, "DELETE", key, query);
    abort.response_options.disable_retries = true;
    abort.send();
    throw;
  }
}

}  // namespace

S3Bucket::S3Bucket(std::string name, std::shared_ptr<const base::S3Access> access)
    : name_(std::move(name)), access_(std::move(access)) {
  check_s3_settings(name_, *access_);
}

S3Listing S3Bucket::list(const std::string& prefix, const std::string& after) const {
  S3Listing listing;
  std::set<std::string> tokens;
  for (std::string continuation;;) {
    S3Request operation(*this, "GET", "",
                        fmt::format("{}encoding-type=url&list-type=2&prefix={}{}", continuation, sigv4_encode(prefix),
                                    after.empty() ? "" : "&start-after=" + sigv4_encode(after)));
    operation.display_key = prefix;
    const HttpResponse& page = operation.send();
    operation.require_success("list");
    if (page.body.find("</ListBucketResult>") == std::string::npos)
      operation.fail_to("list", "the answer is no S3 listing");
    if (++listing.pages == 1) listing.now = header_date(page.header("date"));
    add_objects(operation, listing.objects);
    if (element_text(page.body, "IsTruncated") != "true") break;
    const std::string token = element_text(page.body, "NextContinuationToken");
    if (token.empty() || !tokens.insert(token).second)
      operation.fail_to("list", "the store gives no way to the next page");
    continuation = fmt::format("continuation-token={}&", sigv4_encode(token));
  }
  std::ranges::sort(listing.objects, {}, &S3Object::key);
  return listing;
}

std::optional<S3Object> S3Bucket::head(const std::string& key) const {
  S3Request operation(*this, "HEAD", key);
  const HttpResponse& response = operation.send();
  if (response.status == kNotFound) return std::nullopt;
  operation.require_success("read");
  const auto bytes = header_number(response.header("content-length"));
  if (!bytes) operation.fail_to("read", "the store does not give its size");
  return S3Object{.key = key,
                  .bytes = *bytes,
                  .etag = response.header("etag"),
                  .modified = header_date(response.header("last-modified"))};
}

std::optional<std::string> S3Bucket::get(const std::string& key, std::int64_t limit) const {
  S3Request operation(*this, "GET", key);
  operation.response_options.limit = limit;
  if (is_no_such_key(operation.send())) return std::nullopt;
  operation.require_success("read");
  if (std::ssize(operation.response.body) > limit)
    operation.fail_to("read", fmt::format("it has more than {} bytes", limit));
  return std::move(operation.response.body);
}

bool S3Bucket::read(const std::string& key, const std::function<void(std::string_view)>& sink,
                    const std::stop_token& stop) const {
  S3Request operation(*this, "GET", key);
  operation.request.stop = stop;
  bool has_begun = false;
  operation.response_options.sink = [&](std::string_view bytes) {
    has_begun = true;
    sink(bytes);
  };
  if (is_no_such_key(operation.send()) && !has_begun) return false;
  operation.require_success("read");
  return true;
}

std::string S3Bucket::read_range(const S3Object& object, std::int64_t offset, std::int64_t count) const {
  S3Request operation(*this, "GET", object.key);
  operation.request.headers["range"] = fmt::format("bytes={}-{}", offset, offset + count - 1);
  if (!object.etag.empty()) operation.request.headers["if-match"] = object.etag;
  operation.response_options.limit = count;
  if (operation.send().status == kPreconditionFailed) operation.fail_to("read", "it changed while it was being read");
  operation.require_success("read");
  if (std::ssize(operation.response.body) != count)
    operation.fail_to("read", "the store did not give the range asked for");
  return std::move(operation.response.body);
}

std::string S3Bucket::put(const std::string& key, std::string_view bytes) const {
  S3Request operation(*this, "PUT", key);
  operation.send(bytes);
  return operation.response_etag();
}

std::string S3Bucket::upload(const std::string& key, const base::Path& file) const {
  base::File source = base::File::open(file);
  if (source.size() <= kPartBytes) return put(key, source.read_all(kPartBytes));
  return multipart_upload(*this, key, source.size(), [&](S3Request& part, std::int64_t offset, std::int64_t count) {
    part.send(source.read_at(offset, static_cast<std::size_t>(count)));
    return part.response_etag();
  });
}

std::optional<std::string> S3Bucket::copy(const S3Object& source, const std::string& key) const {
  if (source.bytes <= kPartBytes) {
    S3Request operation(*this, "PUT", key);
    copy_from(*this, source, operation);
    if (is_no_such_key(operation.response) || operation.response.status == kPreconditionFailed) return std::nullopt;
    return etag_of_copy(operation);
  }
  // A large object is copied in parts, since some stores send nothing while they copy, and one request copies at most
  // 5 GiB.
  try {
    return multipart_upload(*this, key, source.bytes, [&](S3Request& part, std::int64_t offset, std::int64_t count) {
      part.request.headers["x-amz-copy-source-range"] = fmt::format("bytes={}-{}", offset, offset + count - 1);
      copy_from(*this, source, part);
      return etag_of_copy(part);
    });
  } catch (const Error&) {
    if (head(source.key).value_or(S3Object()).etag == source.etag) throw;
    return std::nullopt;
  }
}

bool S3Bucket::put_if_absent(const std::string& key, std::string_view bytes) const {
  S3Request operation(*this, "PUT", key);
  operation.request.headers["if-none-match"] = "*";
  const int status = operation.send(bytes).status;
  if (status == kPreconditionFailed) return false;
  if (status == kNotImplemented) {
    operation.fail_to(
        "write",
        "the store lacks conditional puts (If-None-Match), without which two writers could lose each other's "
        "rows; use a store that has them");
  }
  return !operation.response_etag().empty();
}

bool S3Bucket::remove(const std::string& key) const {
  S3Request operation(*this, "DELETE", key);
  if (!is_no_such_key(operation.send())) operation.require_success("remove");
  return operation.response.header("x-amz-delete-marker") == "true";
}

}  // namespace stipule::io
