#include "io/s3/s3_request.hpp"

#include "base/base64.hpp"
#include "base/fail.hpp"
#include "base/hash.hpp"
#include "base/lru_cache.hpp"
#include "base/network.hpp"
#include "base/strings.hpp"
#include "io/credentials/aws_credentials.hpp"

namespace stipule::io {
namespace {

bool is_valid_s3_name(std::string_view text) {
  return !text.empty() && base::is_word_char(text[0]) &&
         std::ranges::all_of(text, [](char c) { return base::is_word_char(c) || c == '-' || c == '.'; });
}

std::string bucket_url(const std::string& bucket, const base::S3Access& access, const std::string& region) {
  std::string endpoint = base::without_trailing_slashes(access.endpoint);
  if (endpoint.empty())
    endpoint = fmt::format("https://s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
  // A wildcard certificate covers only one DNS label, so any other bucket name must go in the path.
  const bool is_label = bucket.find_first_of("._") == std::string::npos && bucket == base::lower(bucket);
  if (!is_label || (!access.endpoint.empty() && !access.has_virtual_hosts)) return endpoint + "/" + bucket;
  return endpoint.insert(endpoint.find("//") + 2, bucket + ".");
}

// The regions that stores have named for their buckets, by endpoint and bucket.
base::LruCache<std::string>& known_regions() {
  static auto* const regions = new base::LruCache<std::string>(std::size_t{1} << 20U);
  return *regions;
}

std::string region_named_in(const HttpResponse& response) {
  if (!base::is_any_of(response.status, 301, 307, 400)) return {};
  std::string region = response.header("x-amz-bucket-region");
  if (region.empty()) region = element_text(response.body, "Region");
  return is_valid_s3_name(region) ? region : "";
}

// The answer to a HEAD has no body, and so no code. Some stores call an expired key unknown.
bool may_be_for_old_credentials(const HttpResponse& response) {
  return base::is_any_of(response.status, 400, 403) &&
         base::is_any_of(error_code_of(response), "", "ExpiredToken", "TokenRefreshRequired", "InvalidToken",
                         "InvalidTokenId", "InvalidAccessKeyId");
}

std::string content_md5(std::string_view body) {
  base::Digest md5 = base::Digest::for_algorithm("md5").value();
  md5.add(body);
  return base::base64(base::unhex(md5.hex()).value());
}

}  // namespace

std::string sigv4_encode(std::string_view text) { return base::replace_all(base::percent_encode(text), "%7E", "~"); }

std::optional<std::string_view> take_element(std::string_view& xml, const std::string& name) {
  const std::size_t start = xml.find("<" + name + ">");
  const std::size_t end = xml.find("</" + name + ">", start);
  if (end == std::string::npos) return std::nullopt;
  const std::string_view content = xml.substr(0, end).substr(start + name.size() + 2);
  xml.remove_prefix(end);
  return content;
}

std::string element_text(std::string_view xml, const std::string& name) {
  std::string text(take_element(xml, name).value_or(""));
  if (text.find('&') == std::string::npos) return text;
  for (const auto& [entity, character] : {std::pair{"&quot;", "\""},
                                          {"&#34;", "\""},
                                          {"&apos;", "'"},
                                          {"&#39;", "'"},
                                          {"&lt;", "<"},
                                          {"&gt;", ">"},
                                          {"&amp;", "&"}}) {
    text = base::replace_all(text, entity, character);
  }
  return text;
}

std::string error_code_of(const HttpResponse& response) { return element_text(response.body, "Code"); }

void check_s3_settings(const std::string& bucket, const base::S3Access& access) {
  if (!is_valid_s3_name(bucket))
    fail_state("an `s3://` URL must start with a bucket's name, which has only letters, digits and `.-_`");
  if (!is_valid_s3_name(access.region))
    fail_state("`{}` is not the name of an AWS region", base::excerpt(access.region));
  const std::string& endpoint = access.endpoint;
  if (endpoint.empty()) return;
  if (!(endpoint.starts_with("https://") || endpoint.starts_with("http://")) ||
      endpoint.find_first_not_of('/', endpoint.find('/')) == std::string::npos ||
      endpoint.find_first_of("@?# ") != std::string::npos)
    fail_state("the S3 endpoint must be a URL such as `https://host:9000`, with no user name or query");
}

S3Request::S3Request(const S3Bucket& bucket, const std::string& method, const std::string& key,
                     const std::string& query)
    : display_key(key),
      request{.method = method},
      bucket_(bucket),
      target_(
          fmt::format("/{}{}{}", base::replace_all(sigv4_encode(key), "%2F", "/"), query.empty() ? "" : "?", query)) {
  // libcurl would normalise these path segments, and so request another key.
  if (const auto parts = base::split(key, '/'); base::contains(parts, ".") || base::contains(parts, ".."))
    fail_request("`s3://{}/{}` has `.` or `..` as a part of its key", bucket.name(), base::printable(key));
  response_options.is_retryable = [](const HttpResponse& answer) {
    if (answer.is_success()) return false;
    return base::is_any_of(error_code_of(answer), "RequestTimeout", "SlowDown", "ConditionalRequestConflict");
  };
}

void S3Request::send_to(const std::string& region) {
  request.url = bucket_url(bucket_.name(), *bucket_.access(), region) + target_;
  if (request.url.starts_with("https:")) request.certificates = base::s3_ca_bundle_path();
  sign_request(request, credentials_, region, "s3");
  response = send_request(request, response_options);
}

const HttpResponse& S3Request::send(std::string_view body) {
  const base::S3Access& access = *bucket_.access();
  request.body = body;
  if (request.method == "PUT" || request.method == "POST") request.headers["content-type"] = "application/octet-stream";
  // A bucket with Object Lock takes no object without a checksum, and this is the one that every store knows.
  if (request.method == "PUT" && !request.headers.contains("x-amz-copy-source"))
    request.headers["content-md5"] = content_md5(body);
  if (access.credentials) credentials_ = access.credentials(nullptr);
  const std::string region_key = access.endpoint + " " + bucket_.name();
  const auto known = known_regions().find(region_key);
  std::string region = known ? *known : access.region;
  send_to(region);
  if (const std::string named = region_named_in(response); !named.empty() && named != region) {
    send_to(region = named);
    if (region_named_in(response).empty() || region_named_in(response) == named)
      known_regions().insert(region_key, std::make_shared<const std::string>(named), named.size());
  }
  if (!credentials_.token.empty() && may_be_for_old_credentials(response)) {
    const base::AwsCredentials refused = std::exchange(credentials_, access.credentials(&credentials_));
    if (credentials_.key != refused.key || credentials_.token != refused.token) send_to(region);
  }
  return response;
}

void S3Request::require_success(std::string_view verb) const {
  if (!response.is_success()) fail_to(verb);
}

std::string S3Request::response_etag() const {
  require_success("write");
  if (response.header("etag").empty()) fail_to("write", "the answer has no ETag, so it is not from an S3 store");
  return response.header("etag");
}

void S3Request::fail_to(std::string_view verb, const std::string& cause) const {
  throw S3Error(fmt::format("cannot {} `s3://{}/{}`: {}", verb, bucket_.name(), base::printable(display_key),
                            cause.empty() ? describe_error(true) : cause),
                cause.empty() ? describe_error(false) : cause, response.status);
}

std::string S3Request::describe_error(bool may_name_key) const {
  std::string detail = error_code_of(response);
  if (const std::string message = element_text(response.body, "Message"); may_name_key && !message.empty())
    detail += ": " + message;
  for (const std::string& secret : {credentials_.token, credentials_.secret, credentials_.key})
    detail = base::replace_all(detail, secret, "…");
  std::string text = describe_failure(response, std::string(base::first_characters(detail, 300)));
  if (credentials_.key.empty() && base::is_any_of(response.status, 401, 403))
    text += "; no credentials were found, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";
  return text;
}

}  // namespace stipule::io
