// The interface of the libcurl plugin, which exports it as `stipule_curl_plugin`.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

namespace stipule {

using HttpHeaders = std::map<std::string, std::string>;  // The names are in lower case.

// What a request is signed with, by AWS's Signature Version 4.
struct SigV4 {
  std::string key;
  std::string secret;
  std::string region;
  std::string service;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  HttpHeaders headers;
  std::string_view body;
  std::optional<SigV4> signer;
  std::stop_token stop;
  std::string certificates;  // The path of a CA bundle.
  bool avoids_proxy = false;
  // The server may send a byte now and then while it works, which then counts as progress for up to 60 timeouts.
  bool expects_keep_alives = false;
};

struct HttpResponse {
  int status = 0;
  HttpHeaders headers;
  std::string body;
  std::string failure;        // Why the response is absent or truncated.
  bool is_permanent = false;  // A retry would fail in the same way.
  int attempts = 1;

  [[nodiscard]] bool is_success() const { return failure.empty() && status / 100 == 2; }
  [[nodiscard]] std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
  // Changes whenever the resource does. It is empty if the server sends no validator.
  [[nodiscard]] std::string validator() const { return header("etag") + header("last-modified"); }
};

// A parsed URL. No part is percent-decoded.
struct HttpUrl {
  std::string scheme;
  std::string user;
  std::string password;
  std::string host;
  std::string port;  // Empty for the scheme's default port.
  std::string path;
  std::string query;

  [[nodiscard]] std::string origin() const { return scheme + "://" + host + (port.empty() ? "" : ":" + port); }
};

struct CurlPlugin {
  // Receives one chunk of the body. Returning false ends the transfer without a failure.
  using Receive = std::function<bool(HttpResponse& response, std::string_view chunk)>;

  // Makes one attempt, and follows no redirect. It fails once almost no bytes have moved for `timeout`.
  HttpResponse (*send)(const HttpRequest& request, std::chrono::milliseconds timeout, const Receive& receive);
  // Parses `url`, and then resolves any `reference` against it.
  std::optional<HttpUrl> (*parse)(const std::string& url, const std::string& reference);
};

}  // namespace stipule
