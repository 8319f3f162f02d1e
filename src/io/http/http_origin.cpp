#include "io/remote_origin.hpp"

#include <set>

#include <openssl/evp.h>

#include "base/fail.hpp"
#include "base/network.hpp"
#include "base/strings.hpp"
#include "io/credentials/credentials.hpp"
#include "io/http/http_client.hpp"
#include "io/urls.hpp"

namespace stipule::io {
namespace {

constexpr int kMostRedirects = 10;
constexpr std::int64_t kLargestPage = 16 << 20;
constexpr int kPart = 206;
constexpr int kPastTheEnd = 416;

std::string base64(const std::string& text) {
  std::string digits((text.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(digits.data()), reinterpret_cast<const unsigned char*>(text.data()),
                  static_cast<int>(text.size()));
  return digits;
}

HttpHeaders headers_of(const Credentials& credentials) {
  HttpHeaders headers;
  if (!credentials.token.empty()) {
    headers["authorization"] = "Bearer " + credentials.token;
  } else if (!credentials.key.empty() || !credentials.secret.empty()) {
    headers["authorization"] = "Basic " + base64(credentials.key + ":" + credentials.secret);
  }
  for (const auto& [name, value] : credentials.headers) headers[base::lower(name)] = value;
  for (const auto& [name, value] : headers) {
    if (std::ranges::any_of(name + value, base::is_control) || name.empty() || base::contains(name, ':'))
      fail_invalid("the credentials cannot be sent: a header has a control character in it, or a bad name");
  }
  return headers;
}

// What is asked for: with no user or password, and no byte that a request's line cannot hold.
std::string target_of(const HttpUrl& url) {
  std::string text = url.origin();
  for (const char c : url.query.empty() ? url.path : url.path + "?" + url.query) {
    text += c > ' ' && c < '\x7f' ? std::string{c} : base::percent_encode({&c, 1});
  }
  return text;
}

std::string version_of(const HttpResponse& response) {
  return response.header("etag") + response.header("last-modified");
}

std::optional<std::int64_t> whole_size(const HttpResponse& part) {
  const std::string range = part.header("content-range");
  return header_number(range.substr(range.rfind('/') + 1));
}

bool is_absent(const HttpResponse& response) { return base::is_any_of(response.status, 404, 410); }

std::vector<std::string> links_in(const std::string& page) {
  constexpr std::string_view kMark = "href=";
  const std::string folded = base::lower(page);
  std::vector<std::string> links;
  for (std::size_t at = 0; (at = folded.find(kMark, at)) != std::string::npos;) {
    at += kMark.size();
    const bool is_quoted = base::is_any_of(page[at], '"', '\'');
    const std::size_t start = is_quoted ? at + 1 : at;
    at = std::min(page.find_first_of(is_quoted ? std::string{page[at]} : " >", start), page.size());
    std::string link = page.substr(start, std::min<std::size_t>(at - start, 4096));
    for (std::size_t amp = 0; (amp = link.find("&amp;", amp)) != std::string::npos;) link.erase(++amp, 4);
    links.push_back(std::move(link));
  }
  return links;
}

class WebSite : public Site {
 public:
  WebSite(HttpUrl origin, const Credentials& credentials)
      : origin_(std::move(origin)), headers_(headers_of(credentials)) {}

  // Not by HEAD, which a signed URL does not allow, and which does not show whether ranges work.
  [[nodiscard]] std::optional<RemoteFile> find(const std::string& url) const override {
    const Answer answer = get(url, {.headers = {{"range", "bytes=0-0"}}}, {.limit = 1});
    const HttpResponse& response = answer.response;
    if (is_absent(response)) return std::nullopt;
    if (response.status == kPastTheEnd) return RemoteFile{.url = url, .bytes = 0};
    require_success(url, answer);
    const std::string name = name_in_url(url);
    const bool is_page = response.header("content-type").starts_with("text/html");
    if (is_page && (!base::contains(name, '.') || answer.place.path.ends_with('/'))) return std::nullopt;
    const bool is_part = response.status == kPart;
    const auto bytes = is_part ? whole_size(response) : header_number(response.header("content-length"));
    return RemoteFile{url, bytes, version_of(response), is_part && bytes};
  }

  // A folder is a page with links to what lies in it.
  [[nodiscard]] std::optional<std::vector<RemoteEntry>> list(const std::string& folder) const override {
    const Answer answer = get(folder, {}, {.limit = kLargestPage});
    if (is_absent(answer.response)) return std::nullopt;
    require_success(folder, answer);
    if (std::ssize(answer.response.body) > kLargestPage)
      fail_to_fetch(folder, fmt::format("its list of files is past the limit of {} MiB", kLargestPage >> 20));
    const std::string page = target_of(answer.place);
    const std::string own = base::percent_decode(folder_of_url(page));
    std::set<std::string> paths;
    for (const std::string& link : links_in(answer.response.body)) {
      const auto url = parse_url(page, link);
      const std::string place = url && url->query.empty() ? base::percent_decode(url->origin() + url->path) : "";
      if (place.size() > own.size() && place.starts_with(own)) paths.insert(place.substr(own.size()));
    }
    std::vector<RemoteEntry> entries;
    for (const std::string& path : paths) {
      const std::string marked = "/" + path;
      if (marked.find("/.") == std::string::npos && marked.find("//") == std::string::npos) entries.push_back({path});
    }
    return entries;
  }

  void read(const RemoteFile& file, const text::Sink& sink, const std::stop_token& stop) const override {
    require_success(file.url, get(file.url, {.stop = stop}, {.sink = sink}));
  }

  [[nodiscard]] std::string read_range(const RemoteFile& file, std::int64_t offset, std::int64_t count) const override {
    const std::string range = fmt::format("{}-{}", offset, offset + count - 1);
    Answer answer = get(file.url, {.headers = {{"range", "bytes=" + range}}}, {.limit = count});
    HttpResponse& response = answer.response;
    if (response.status != kPastTheEnd) require_success(file.url, answer);
    if (version_of(response) != file.version || whole_size(response) != file.bytes)
      fail_to_fetch(file.url, "it changed while it was being read");
    if (!response.header("content-range").starts_with("bytes " + range + "/") || std::ssize(response.body) != count)
      fail_to_fetch(file.url, "the server did not give the range asked for");
    return std::move(response.body);
  }

 private:
  struct Answer {
    HttpUrl place;  // After any redirects.
    HttpResponse response;
  };

  [[nodiscard]] bool is_own(const HttpUrl& url) const {
    return base::lower(url.origin()) == base::lower(origin_.origin());
  }

  [[nodiscard]] Answer get(const std::string& url, const HttpRequest& asked, const Reception& reception) const {
    std::optional<HttpUrl> place = parse_url(url);
    for (int redirects = 0; place && redirects <= kMostRedirects; ++redirects) {
      HttpRequest request = asked;
      request.url = target_of(*place);
      request.headers["accept-encoding"] = "identity";
      if (is_own(*place)) request.headers.insert(headers_.begin(), headers_.end());
      if (place->scheme == "https") request.certificates = base::trusted_certificates();
      HttpResponse response = exchange(request, reception);
      const std::string location = response.header("location");
      if (!base::is_any_of(response.status, 301, 302, 303, 307, 308) || location.empty())
        return {*place, std::move(response)};
      const std::string scheme = place->scheme;
      place = parse_url(request.url, location);
      if (place && !base::is_any_of(place->scheme, "https", scheme))
        fail_to_fetch(url, fmt::format("it redirects from {} to {}, which is not followed", scheme, place->scheme));
    }
    fail_to_fetch(url, place ? fmt::format("it redirects more than {} times", kMostRedirects)
                             : "it is no well-formed URL, or redirects to none");
  }

  [[nodiscard]] std::string how_to_send() const {
    if (origin_.scheme == "http" && !allows_clear_text(origin_.host))
      return fmt::format(", since it is plain http; use https, or list the host in {}", kClearTextVariable);
    const std::string variable = credential_variable(origin_.host);
    return variable.empty() ? "" : fmt::format(", and {}_TOKEN can hold a token", variable);
  }

  // The server's own words are left out, since they could repeat a header or the query.
  void require_success(const std::string& url, const Answer& answer) const {
    if (answer.response.is_success()) return;
    std::string cause = what_went_wrong(answer.response);
    if (!is_own(answer.place)) {
      cause +=
          fmt::format(", after a redirect to {}, which gets no credentials", base::printable(answer.place.origin()));
    } else if (base::is_any_of(answer.response.status, 401, 403)) {
      cause += headers_.empty() ? "; no credentials were sent" + how_to_send() : "; it refused the credentials";
    }
    fail_to_fetch(url, cause);
  }

  HttpUrl origin_;
  HttpHeaders headers_;
};

}  // namespace

std::shared_ptr<const Site> web_site(const HttpUrl& origin, const Credentials& credentials) {
  return std::make_shared<WebSite>(origin, credentials);
}

void fail_to_fetch(const std::string& url, const std::string& cause) {
  fail(ErrorKind::Io, "cannot read `{}`: {}", base::printable(shown_url(url)), cause);
}

}  // namespace stipule::io
