#include "io/s3/s3_client.hpp"

#include <set>

#include "base/fail.hpp"
#include "base/hash.hpp"
#include "base/network.hpp"
#include "base/strings.hpp"
#include "io/http/http_client.hpp"
#include "text/times.hpp"

namespace stipule::io {
namespace {

// A part is held in memory, and is all that has to be sent again after a failure.
constexpr std::int64_t kPartBytes = 32 << 20;
constexpr std::int64_t kMostParts = 10'000;
constexpr int kNotFound = 404;
constexpr int kPreconditionFailed = 412;
constexpr int kNotImplemented = 501;

std::string replaced(std::string_view text, std::string_view old, std::string_view with) {
  std::string result;
  for (std::size_t at = 0; !old.empty() && (at = text.find(old)) != std::string::npos;) {
    result.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + old.size());
  }
  return result.append(text);
}

// Exactly as a signature spells it.
std::string escaped(std::string_view text) { return replaced(base::percent_encode(text), "%7E", "~"); }

// S3's documents are flat, and their inner elements have no attributes. This takes the next one off the front.
std::optional<std::string_view> take_element(std::string_view& xml, const std::string& name) {
  const std::size_t start = xml.find("<" + name + ">");
  const std::size_t end = xml.find("</" + name + ">", start);
  if (end == std::string::npos) return std::nullopt;
  const std::string_view content = xml.substr(0, end).substr(start + name.size() + 2);
  xml.remove_prefix(end);
  return content;
}

std::string text_of(std::string_view xml, const std::string& name) {
  std::string text(take_element(xml, name).value_or(""));
  if (text.find('&') == std::string::npos) return text;
  for (const auto& [entity, character] : {std::pair{"&quot;", "\""},
                                          {"&#34;", "\""},
                                          {"&apos;", "'"},
                                          {"&#39;", "'"},
                                          {"&lt;", "<"},
                                          {"&gt;", ">"},
                                          {"&amp;", "&"}}) {
    text = replaced(text, entity, character);
  }
  return text;
}

std::string code_of(const HttpResponse& response) { return text_of(response.body, "Code"); }

bool is_absent(const HttpResponse& response) {
  return response.status == kNotFound && code_of(response) == "NoSuchKey";
}

// One request about one key.
class Call {
 public:
  Call(const Bucket& bucket, const std::string& method, const std::string& key, const std::string& query = "")
      : bucket_(bucket), subject_(S3Url{bucket.name(), key}.text()) {
    const base::S3Access& access = *bucket.access();
    const base::S3Endpoint endpoint = base::s3_endpoint(bucket.name(), access);
    const std::string root =
        endpoint.has_bucket_in_path ? endpoint.address + "/" + bucket.name() : bucket.name() + "." + endpoint.address;
    // libcurl would resolve these, and so ask for another key.
    if (const auto parts = base::split(key, '/'); base::contains(parts, ".") || base::contains(parts, ".."))
      fail_invalid("`{}` has `.` or `..` as a part of its key", base::printable(subject_));
    request.method = method;
    request.url = fmt::format("{}://{}/{}{}{}", endpoint.is_secure ? "https" : "http", root,
                              replaced(escaped(key), "%2F", "/"), query.empty() ? "" : "?", query);
    if (endpoint.is_secure) request.certificates = base::s3_certificates();
    if (!access.key.empty()) request.signer = bucket.access();
    if (!access.token.empty()) request.headers["x-amz-security-token"] = access.token;
    reception.is_passing = [](const HttpResponse& response) {
      if (response.is_success()) return false;
      return base::is_any_of(code_of(response), "RequestTimeout", "SlowDown", "ConditionalRequestConflict");
    };
  }

  const HttpResponse& send(std::string_view body = {}) {
    request.body = body;
    if (request.method == "PUT" || request.method == "POST")
      request.headers["content-type"] = "application/octet-stream";
    request.headers["x-amz-content-sha256"] = base::sha256_hex(body);
    response = exchange(request, reception);
    return response;
  }

  void require_success(std::string_view verb) const {
    if (!response.is_success()) fail_to(verb);
  }

  // Of the object that a successful put has made.
  [[nodiscard]] std::string tag() const {
    require_success("write");
    if (response.header("etag").empty()) fail_to("write", "the answer has no ETag, so it is not from an S3 store");
    return response.header("etag");
  }

  [[noreturn]] void fail_to(std::string_view verb, const std::string& cause = "") const {
    fail(ErrorKind::Io, "cannot {} `{}`: {}", verb, base::printable(subject_), cause.empty() ? complaint() : cause);
  }

  void name_as(const std::string& key) { subject_ = S3Url{bucket_.name(), key}.text(); }

  HttpRequest request;
  Reception reception;
  HttpResponse response;

 private:
  [[nodiscard]] std::string complaint() const {
    const base::S3Access& access = *bucket_.access();
    std::string detail = code_of(response);
    if (const std::string message = text_of(response.body, "Message"); !message.empty()) detail += ": " + message;
    for (const std::string& secret : {access.token, access.secret, access.key}) detail = replaced(detail, secret, "…");
    std::string text = what_went_wrong(response, std::string(base::first_characters(detail, 300)));
    const std::string region = response.header("x-amz-bucket-region");
    if (!region.empty() && region != access.region) {
      text += fmt::format("; the bucket is in another region, so set AWS_REGION={}", base::excerpt(region));
    } else if (access.key.empty() && base::is_any_of(response.status, 401, 403)) {
      text += "; no credentials were found, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";
    }
    return text;
  }

  const Bucket& bucket_;
  std::string subject_;
};

void add_objects(const Call& call, std::vector<S3Object>& objects) {
  std::string_view rest = call.response.body;
  const bool is_encoded = text_of(rest, "EncodingType") == "url";
  while (const auto entry = take_element(rest, "Contents")) {
    const std::string key = text_of(*entry, "Key");
    const auto bytes = header_number(text_of(*entry, "Size"));
    const auto modified = text::parse_moment(text_of(*entry, "LastModified"), text::TimeKind::Datetime, "default");
    if (key.empty() || !bytes || !modified) call.fail_to("list", "an entry lacks its key, size or time");
    objects.push_back({.key = is_encoded ? base::percent_decode(replaced(key, "+", " ")) : key,
                       .bytes = *bytes,
                       .etag = text_of(*entry, "ETag"),
                       .modified = modified->micros});
  }
}

// These requests can fail after they have answered 200.
bool lacks_tag(const HttpResponse& response) { return response.is_success() && text_of(response.body, "ETag").empty(); }

void copy_from(const Bucket& bucket, const S3Object& source, Call& call) {
  call.request.headers["x-amz-copy-source"] =
      fmt::format("/{}/{}", bucket.name(), replaced(escaped(source.key), "%2F", "/"));
  call.request.headers["x-amz-copy-source-if-match"] = source.etag;
  call.reception.is_passing = lacks_tag;
  call.send();
}

std::string tag_of_copy(const Call& call) {
  if (!call.response.is_success() || lacks_tag(call.response)) call.fail_to("write");
  return text_of(call.response.body, "ETag");
}

// Sends these bytes of the object as one part, and gives its tag.
using SendPart = std::function<std::string(Call& part, std::int64_t offset, std::int64_t count)>;

std::string send_parts(const Bucket& bucket, const std::string& key, std::int64_t size, const SendPart& send,
                       const std::string& upload) {
  const std::int64_t step = std::max(kPartBytes, (size / kMostParts) + 1);
  std::string parts;
  for (std::int64_t number = 1, offset = 0; offset < size; ++number, offset += step) {
    Call part(bucket, "PUT", key, fmt::format("partNumber={}&{}", number, upload));
    parts += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number,
                         send(part, offset, std::min(step, size - offset)));
  }
  Call finish(bucket, "POST", key, upload);
  finish.reception.is_passing = lacks_tag;
  finish.send("<CompleteMultipartUpload>" + parts + "</CompleteMultipartUpload>");
  if (std::string tag = text_of(finish.response.body, "ETag"); finish.response.is_success() && !tag.empty()) return tag;
  // A try whose answer was lost may have finished it.
  if (code_of(finish.response) == "NoSuchUpload") {
    if (const auto made = bucket.head(key); made && made->bytes == size) return made->etag;
  }
  finish.fail_to("write");
}

std::string put_in_parts(const Bucket& bucket, const std::string& key, std::int64_t size, const SendPart& send) {
  Call start(bucket, "POST", key, "uploads=");
  const std::string id = text_of(start.send().body, "UploadId");
  if (!start.response.is_success() || id.empty()) start.fail_to("write");
  const std::string query = "uploadId=" + escaped(id);
  try {
    return send_parts(bucket, key, size, send, query);
  } catch (const Error&) {
    // The parts of an unfinished upload are unseen, but are paid for.
    Call abort(bucket, "DELETE", key, query);
    abort.reception.is_tried_once = true;
    abort.send();
    throw;
  }
}

}  // namespace

std::optional<S3Url> S3Url::parse(std::string_view text) {
  constexpr std::string_view kScheme = "s3://";
  if (!text.starts_with(kScheme)) return std::nullopt;
  text.remove_prefix(kScheme.size());
  const std::size_t slash = text.find('/');
  return S3Url{.bucket = std::string(text.substr(0, slash)),
               .key = std::string(slash == std::string::npos ? "" : text.substr(slash + 1))};
}

Bucket::Bucket(std::string name, base::S3Access access)
    : name_(std::move(name)), access_(std::make_shared<const base::S3Access>(std::move(access))) {
  base::s3_endpoint(name_, *access_);
}

S3Listing Bucket::list(const std::string& prefix) const {
  S3Listing listing;
  std::set<std::string> tokens;
  for (std::string from;;) {
    Call call(*this, "GET", "", fmt::format("{}encoding-type=url&list-type=2&prefix={}", from, escaped(prefix)));
    call.name_as(prefix);
    const HttpResponse& page = call.send();
    call.require_success("list");
    if (page.body.find("</ListBucketResult>") == std::string::npos) call.fail_to("list", "the answer is no S3 listing");
    if (++listing.pages == 1) listing.now = header_date(page.header("date"));
    add_objects(call, listing.objects);
    if (text_of(page.body, "IsTruncated") != "true") break;
    const std::string token = text_of(page.body, "NextContinuationToken");
    if (token.empty() || !tokens.insert(token).second) call.fail_to("list", "the store gives no way to the next page");
    from = fmt::format("continuation-token={}&", escaped(token));
  }
  std::ranges::sort(listing.objects, {}, &S3Object::key);
  return listing;
}

std::optional<S3Object> Bucket::head(const std::string& key) const {
  Call call(*this, "HEAD", key);
  const HttpResponse& response = call.send();
  if (response.status == kNotFound) return std::nullopt;
  call.require_success("read");
  const auto bytes = header_number(response.header("content-length"));
  if (!bytes) call.fail_to("read", "the store does not give its size");
  return S3Object{.key = key,
                  .bytes = *bytes,
                  .etag = response.header("etag"),
                  .modified = header_date(response.header("last-modified"))};
}

std::optional<std::string> Bucket::get(const std::string& key, std::int64_t limit) const {
  Call call(*this, "GET", key);
  call.reception.limit = limit;
  if (is_absent(call.send())) return std::nullopt;
  call.require_success("read");
  if (std::ssize(call.response.body) > limit) call.fail_to("read", fmt::format("it has more than {} bytes", limit));
  return std::move(call.response.body);
}

bool Bucket::read(const std::string& key, const std::function<void(std::string_view)>& sink,
                  const std::stop_token& stop) const {
  Call call(*this, "GET", key);
  call.request.stop = stop;
  bool has_begun = false;
  call.reception.sink = [&](std::string_view bytes) {
    has_begun = true;
    sink(bytes);
  };
  if (is_absent(call.send()) && !has_begun) return false;
  call.require_success("read");
  return true;
}

std::string Bucket::read_range(const S3Object& object, std::int64_t offset, std::int64_t count) const {
  Call call(*this, "GET", object.key);
  call.request.headers["range"] = fmt::format("bytes={}-{}", offset, offset + count - 1);
  if (!object.etag.empty()) call.request.headers["if-match"] = object.etag;
  call.reception.limit = count;
  if (call.send().status == kPreconditionFailed) call.fail_to("read", "it changed while it was being read");
  call.require_success("read");
  if (std::ssize(call.response.body) != count) call.fail_to("read", "the store did not give the range asked for");
  return std::move(call.response.body);
}

std::string Bucket::put(const std::string& key, std::string_view bytes) const {
  Call call(*this, "PUT", key);
  call.send(bytes);
  return call.tag();
}

std::string Bucket::upload(const std::string& key, const base::Path& file) const {
  base::File source = base::File::open(file);
  if (source.size() <= kPartBytes) return put(key, source.read_all(kPartBytes));
  return put_in_parts(*this, key, source.size(), [&](Call& part, std::int64_t offset, std::int64_t count) {
    part.send(source.read_at(offset, static_cast<std::size_t>(count)));
    return part.tag();
  });
}

std::optional<std::string> Bucket::copy(const S3Object& source, const std::string& key) const {
  if (source.bytes <= kPartBytes) {
    Call call(*this, "PUT", key);
    copy_from(*this, source, call);
    if (is_absent(call.response) || call.response.status == kPreconditionFailed) return std::nullopt;
    return tag_of_copy(call);
  }
  // In parts, since a store is silent while it copies, and one request takes at most 5 GiB.
  try {
    return put_in_parts(*this, key, source.bytes, [&](Call& part, std::int64_t offset, std::int64_t count) {
      part.request.headers["x-amz-copy-source-range"] = fmt::format("bytes={}-{}", offset, offset + count - 1);
      copy_from(*this, source, part);
      return tag_of_copy(part);
    });
  } catch (const Error&) {
    if (head(source.key).value_or(S3Object()).etag == source.etag) throw;
    return std::nullopt;
  }
}

bool Bucket::put_if_absent(const std::string& key, std::string_view bytes) const {
  Call call(*this, "PUT", key);
  call.request.headers["if-none-match"] = "*";
  const int status = call.send(bytes).status;
  if (status == kPreconditionFailed) return false;
  if (status == kNotImplemented) {
    call.fail_to("write",
                 "the store lacks conditional puts (If-None-Match), without which two writers could lose each other's "
                 "rows; use a store that has them");
  }
  return !call.tag().empty();
}

bool Bucket::remove(const std::string& key) const {
  Call call(*this, "DELETE", key);
  if (!is_absent(call.send())) call.require_success("remove");
  return call.response.header("x-amz-delete-marker") == "true";
}

}  // namespace stipule::io
