// The table of calls that the libcurl module exports, under the name `stipule_curl_module`.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/file_location.hpp"

namespace stipule {

using HttpHeaders = std::map<std::string, std::string>;  // The names are in lower case.

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  HttpHeaders headers;
  std::string_view body;
  std::shared_ptr<const base::S3Access> signer;
  std::stop_token stop;
  std::string certificates;  // A file of authorities to trust.
};

struct HttpResponse {
  int status = 0;
  HttpHeaders headers;
  std::string body;
  std::string failure;      // Why the answer is absent or cut short.
  bool is_lasting = false;  // Another try would fail in the same way.
  int tries = 1;

  [[nodiscard]] bool is_success() const { return failure.empty() && status / 100 == 2; }
  [[nodiscard]] std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

// Each part is spelled as it is in the URL.
struct HttpUrl {
  std::string scheme;
  std::string user;
  std::string password;
  std::string host;
  std::string port;  // Empty for the scheme's own.
  std::string path;
  std::string query;

  [[nodiscard]] std::string origin() const { return scheme + "://" + host + (port.empty() ? "" : ":" + port); }
};

struct CurlModule {
  // Takes a piece of the body. False ends the exchange, with no failure.
  using Receive = std::function<bool(HttpResponse& response, std::string_view piece)>;

  // One try, which follows no redirect. It fails once next to nothing has moved for `patience`.
  HttpResponse (*send)(const HttpRequest& request, std::chrono::milliseconds patience, const Receive& receive);
  // `reference` is taken relative to `url`, unless it is empty.
  std::optional<HttpUrl> (*parse)(const std::string& url, const std::string& reference);
};

}  // namespace stipule
