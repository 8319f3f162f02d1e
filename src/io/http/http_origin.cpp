// A web server as a RemoteOrigin.
#include <set>

#include "base/base64.hpp"
#include "base/fail.hpp"
#include "base/network.hpp"
#include "base/strings.hpp"
#include "io/credentials/credentials.hpp"
#include "io/http/http_client.hpp"
#include "io/remote_origin.hpp"
#include "io/urls.hpp"

namespace stipule::io {
namespace {

constexpr int kMaxRedirects = 10;
constexpr std::int64_t kMaxIndexPageBytes = 16 << 20;
constexpr int kHttpPartialContent = 206;
constexpr int kHttpRangeNotSatisfiable = 416;

HttpHeaders authentication_headers(const Credentials& credentials) {
  HttpHeaders headers;
  if (!credentials.token.empty()) {
    headers["authorization"] = "Bearer " + credentials.token;
  } else if (!credentials.key.empty() || !credentials.secret.empty()) {
    headers["authorization"] = "Basic " + base::base64(credentials.key + ":" + credentials.secret);
  }
  for (const auto& [name, value] : credentials.headers) headers[base::lower(name)] = value;
  for (const auto& [name, value] : headers) {
    if (std::ranges::any_of(name + value, base::is_control) || name.empty() || base::contains(name, ':'))
      fail_request("the credentials cannot be sent: a header has a control character in it, or a bad name");
  }
  return headers;
}

// Returns the URL to request: without a user or password, and with any byte escaped that a request line cannot hold.
std::string request_target(const HttpUrl& url) {
  std::string text = url.origin();
  for (const char c : url.query.empty() ? url.path : url.path + "?" + url.query) {
    text += c > ' ' && c < '\x7f' ? std::string{c} : base::percent_encode({&c, 1});
  }
  return text;
}

std::optional<std::int64_t> total_size(const HttpResponse& part) {
  const std::string range = part.header("content-range");
  return header_number(range.substr(range.rfind('/') + 1));
}

bool is_not_found(const HttpResponse& response) { return base::is_any_of(response.status, 404, 410); }

std::vector<std::string> links_in(const std::string& page) {
  constexpr std::string_view kAttribute = "href=";
  const std::string lower_case = base::lower(page);
  std::vector<std::string> links;
  for (std::size_t at = 0; (at = lower_case.find(kAttribute, at)) != std::string::npos;) {
    at += kAttribute.size();
    const bool is_quoted = base::is_any_of(page[at], '"', '\'');
    const std::size_t start = is_quoted ? at + 1 : at;
    at = std::min(page.find_first_of(is_quoted ? std::string{page[at]} : " >", start), page.size());
    std::string link = page.substr(start, std::min<std::size_t>(at - start, 4096));
    for (std::size_t amp = 0; (amp = link.find("&amp;", amp)) != std::string::npos;) link.erase(++amp, 4);
    links.push_back(std::move(link));
  }
  return links;
}

class HttpOrigin : public RemoteOrigin {
 public:
  HttpOrigin(HttpUrl origin, const Credentials& credentials)
      : origin_(std::move(origin)), headers_(authentication_headers(credentials)) {}

  // This sends a one-byte GET, since a signed URL does not allow HEAD, and HEAD does not show whether ranges work.
  [[nodiscard]] std::optional<RemoteFile> find(const std::string& url) const override {
    const FinalResponse result = get(url, {.headers = {{"range", "bytes=0-0"}}}, {.limit = 1});
    const HttpResponse& response = result.response;
    if (is_not_found(response)) return std::nullopt;
    if (response.status == kHttpRangeNotSatisfiable) return RemoteFile{.url = url, .bytes = 0};
    require_success(url, result);
    const std::string name = url_file_name(url);
    const bool is_page = response.header("content-type").starts_with("text/html");
    if (is_page && (!base::contains(name, '.') || result.url.path.ends_with('/'))) return std::nullopt;
    const bool is_partial = response.status == kHttpPartialContent;
    const auto bytes = is_partial ? total_size(response) : header_number(response.header("content-length"));
    return RemoteFile{url, bytes, response.validator(), is_partial && bytes};
  }

  // A folder is an HTML index page that links to its entries.
  [[nodiscard]] std::optional<std::vector<RemoteEntry>> list(const std::string& folder) const override {
    const FinalResponse result = get(folder, {}, {.limit = kMaxIndexPageBytes});
    if (is_not_found(result.response)) return std::nullopt;
    require_success(folder, result);
    if (std::ssize(result.response.body) > kMaxIndexPageBytes)
      fail_to_fetch(folder, fmt::format("its list of files is past the limit of {} MiB", kMaxIndexPageBytes >> 20));
    const std::string page = request_target(result.url);
    const std::string base_url = base::percent_decode(url_folder(page));
    std::set<std::string> paths;
    for (const std::string& link : links_in(result.response.body)) {
      const auto url = parse_url(page, link);
      const std::string link_url = url && url->query.empty() ? base::percent_decode(url->origin() + url->path) : "";
      if (link_url.size() > base_url.size() && link_url.starts_with(base_url))
        paths.insert(link_url.substr(base_url.size()));
    }
    std::vector<RemoteEntry> entries;
    for (const std::string& path : paths) {
      const std::string with_slash = "/" + path;
      if (with_slash.find("/.") == std::string::npos && with_slash.find("//") == std::string::npos)
        entries.push_back({path});
    }
    return entries;
  }

  void read(const RemoteFile& file, const text::TextSink& sink, const std::stop_token& stop) const override {
    require_success(file.url, get(file.url, {.stop = stop}, {.sink = sink}));
  }

  [[nodiscard]] std::string read_range(const RemoteFile& file, std::int64_t offset, std::int64_t count) const override {
    const std::string range = fmt::format("{}-{}", offset, offset + count - 1);
    FinalResponse result = get(file.url, {.headers = {{"range", "bytes=" + range}}}, {.limit = count});
    HttpResponse& response = result.response;
    if (response.status != kHttpRangeNotSatisfiable) require_success(file.url, result);
    if (response.validator() != file.version || total_size(response) != file.bytes)
      fail_to_fetch(file.url, "it changed while it was being read");
    if (!response.header("content-range").starts_with("bytes " + range + "/") || std::ssize(response.body) != count)
      fail_to_fetch(file.url, "the server did not give the range asked for");
    return std::move(response.body);
  }

 private:
  struct FinalResponse {
    HttpUrl url;  // After any redirects.
    HttpResponse response;
  };

  [[nodiscard]] bool is_same_origin(const HttpUrl& url) const {
    return base::lower(url.origin()) == base::lower(origin_.origin());
  }

  [[nodiscard]] FinalResponse get(const std::string& url, const HttpRequest& prototype,
                                  const ResponseOptions& response_options) const {
    std::optional<HttpUrl> target = parse_url(url);
    for (int redirects = 0; target && redirects <= kMaxRedirects; ++redirects) {
      HttpRequest request = prototype;
      request.url = request_target(*target);
      request.headers["accept-encoding"] = "identity";
      if (is_same_origin(*target)) request.headers.insert(headers_.begin(), headers_.end());
      if (target->scheme == "https") request.certificates = base::ca_bundle_path();
      HttpResponse response = send_request(request, response_options);
      const std::string location = response.header("location");
      if (!base::is_any_of(response.status, 301, 302, 303, 307, 308) || location.empty())
        return {*target, std::move(response)};
      const std::string scheme = target->scheme;
      target = parse_url(request.url, location);
      if (target && !base::is_any_of(target->scheme, "https", scheme))
        fail_to_fetch(url, fmt::format("it redirects from {} to {}, which is not followed", scheme, target->scheme));
    }
    fail_to_fetch(url, target ? fmt::format("it redirects more than {} times", kMaxRedirects)
                              : "it is no well-formed URL, or redirects to none");
  }

  [[nodiscard]] std::string credentials_hint() const {
    if (origin_.scheme == "http" && !allows_clear_text(origin_.host))
      return fmt::format(", since it is plain http; use https, or list the host in {}", kClearTextVariable);
    const std::string variable_name = credential_variable(origin_.host);
    return variable_name.empty() ? "" : fmt::format(", and {}_TOKEN can hold a token", variable_name);
  }

  // The response's body is left out of the error, since it could echo a header or the query.
  void require_success(const std::string& url, const FinalResponse& result) const {
    if (result.response.is_success()) return;
    std::string cause = describe_failure(result.response);
    if (!is_same_origin(result.url)) {
      cause += fmt::format(", after a redirect to {}, which gets no credentials", base::printable(result.url.origin()));
    } else if (base::is_any_of(result.response.status, 401, 403)) {
      cause += headers_.empty() ? "; no credentials were sent" + credentials_hint() : "; it refused the credentials";
    }
    fail_to_fetch(url, cause);
  }

  HttpUrl origin_;
  HttpHeaders headers_;
};

}  // namespace

std::shared_ptr<const RemoteOrigin> http_origin(const HttpUrl& origin, const Credentials& credentials) {
  return std::make_shared<HttpOrigin>(origin, credentials);
}

void fail_to_fetch(const std::string& url, const std::string& cause) {
  fail(ErrorCode::Io, "cannot read `{}`: {}", base::printable(redacted_url(url)), cause);
}

}  // namespace stipule::io
