#include "server/auth/issuer_keys.hpp"

#include <future>

#include "base/fail.hpp"
#include "base/network.hpp"
#include "base/strings.hpp"
#include "engine/policy/redaction.hpp"
#include "io/credentials/credentials.hpp"
#include "io/http/http_client.hpp"
#include "io/urls.hpp"

namespace stipule::server {
namespace {

// Anyone can send a token with an unknown key. These keep such tokens from flooding the issuer, or holding threads.
constexpr auto kPauseBetweenFetches = std::chrono::seconds(1);
constexpr auto kLongestWaitForKeys = std::chrono::seconds(3);
constexpr auto kLongestFetch = std::chrono::seconds(10);

nlohmann::json fetch_object(const std::string& url, const std::stop_token& stop) {
  constexpr std::int64_t kLargestDocument = std::int64_t{1} << 20U;
  const HttpResponse response = io::send_request({.url = url,
                                                  .headers = {{"accept", "application/json"}},
                                                  .stop = stop,
                                                  .certificates = base::ca_bundle_path(),
                                                  .avoids_proxy = io::scheme_of(url) == "http"},
                                                 {.limit = kLargestDocument, .disable_retries = true});
  if (!response.is_success()) fail(ErrorCode::Io, "{}: {}", io::redacted_url(url), io::describe_failure(response));
  nlohmann::json document = parse_shallow_json(response.body);
  if (!document.is_object()) fail(ErrorCode::Io, "{} is not a JSON object", io::redacted_url(url));
  return document;
}

std::string discover_keys_url(const std::string& issuer, const std::stop_token& stop) {
  const std::string base_url = issuer.ends_with('/') ? issuer.substr(0, issuer.size() - 1) : issuer;
  const nlohmann::json configuration = fetch_object(base_url + "/.well-known/openid-configuration", stop);
  if (const std::string named = configuration.value("issuer", ""); named != issuer)
    fail(ErrorCode::Io, "it calls itself {}, which `issuer` must match exactly", base::backquoted_path(named));
  std::string keys_url = configuration.value("jwks_uri", "");
  const auto url = io::parse_url(keys_url);
  const bool is_local =
      url && url->scheme == "http" && io::is_loopback(url->host) && io::is_loopback(io::parse_url(issuer).value().host);
  if (!is_local && (!url || url->scheme != "https")) fail(ErrorCode::Io, "its `jwks_uri` is not an https URL");
  return keys_url;
}

[[noreturn]] void fail_keys_unavailable() {
  fail_for_caller(ErrorCode::Conflict,
                  "the token's key is not known, and its issuer's keys cannot be fetched now; try again shortly");
}

}  // namespace

IssuerKeys::IssuerKeys(std::string issuer, std::chrono::milliseconds refresh_interval, int most_waiters)
    : issuer_(std::move(issuer)), refresh_interval_(refresh_interval), most_waiters_(most_waiters) {
  const auto url = io::is_web_url(issuer_) ? io::parse_url(issuer_) : std::nullopt;
  if (!url || !url->user.empty() || issuer_.find_first_of("?#") != std::string::npos ||
      base::printable(issuer_) != issuer_)
    fail_request("an OIDC issuer is a URL with no user, query or fragment, such as https://login.example.org");
  if (url->scheme != "https" && !io::is_loopback(url->host))
    fail_request("the OIDC issuer `{}` must be https, since it is not on loopback", issuer_);
}

void IssuerKeys::start() {
  const std::scoped_lock lock(mutex_);
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { keep_fresh(stop); });
}

bool IssuerKeys::has_failed() {
  const std::scoped_lock lock(mutex_);
  return has_failed_;
}

IssuerKeys::Keys IssuerKeys::fetch(const std::stop_token& stop) {
  try {
    keys_url_ = discover_keys_url(issuer_, stop);
  } catch (const Error&) {
    // The keys may still be served where they were.
    if (keys_url_.empty()) throw;
  }
  const nlohmann::json listed = fetch_object(keys_url_, stop).value("keys", nlohmann::json());
  if (!listed.is_array()) fail(ErrorCode::Io, "{} has no list of keys", io::redacted_url(keys_url_));
  std::vector<SigningKey> keys;
  for (const nlohmann::json& jwk : listed) {
    if (auto key = SigningKey::from_jwk(jwk)) keys.push_back(std::move(*key));
  }
  if (keys.empty())
    engine::log_withheld(
        {ErrorCode::Io, fmt::format("`{}` publishes no key that is fit to check signatures", issuer_)});
  return std::make_shared<const std::vector<SigningKey>>(std::move(keys));
}

// The network's own timeout does not end a response that trickles.
IssuerKeys::Keys IssuerKeys::fetch_in_time(const std::stop_token& stop) {
  std::stop_source cancel;
  const std::stop_callback on_stop(stop, [&] { cancel.request_stop(); });
  auto fetched = std::async(std::launch::async, [&] { return fetch(cancel.get_token()); });
  if (fetched.wait_for(kLongestFetch) == std::future_status::ready) return fetched.get();
  cancel.request_stop();
  fail(ErrorCode::Io, "it did not answer within {} s", kLongestFetch.count());
}

void IssuerKeys::keep_fresh(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kRetryInterval = std::chrono::seconds(30);
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    ++fetches_started_;
    is_wanted_ = false;
    lock.unlock();
    Keys fetched;
    try {
      fetched = fetch_in_time(stop);
    } catch (const std::exception& failure) {
      if (stop.stop_requested()) return;
      engine::log_withheld({ErrorCode::Io, fmt::format("cannot fetch the keys of `{}`: {}", issuer_, failure.what())});
    }
    lock.lock();
    has_failed_ = !fetched;
    if (fetched) keys_ = fetched;
    ++fetches_ended_;
    changed_.notify_all();
    changed_.wait_for(lock, stop, kPauseBetweenFetches, [] { return false; });
    const auto interval = has_failed_ ? std::min(refresh_interval_, kRetryInterval) : refresh_interval_;
    changed_.wait_for(lock, stop, interval - kPauseBetweenFetches, [&] { return is_wanted_; });
  }
}

IssuerKeys::Keys IssuerKeys::await_fresh_keys() {
  std::unique_lock lock(mutex_);
  if (waiters_ >= most_waiters_) fail_keys_unavailable();
  // A fetch that is under way may have been answered before the new key was made. The first is too recent for that.
  const std::int64_t needed = fetches_ended_ == 0 ? 1 : fetches_started_ + 1;
  is_wanted_ = is_wanted_ || needed > 1;
  changed_.notify_all();
  ++waiters_;
  const bool has_ended = changed_.wait_for(lock, kLongestWaitForKeys, [&] { return fetches_ended_ >= needed; });
  --waiters_;
  if (!has_ended || has_failed_) fail_keys_unavailable();
  return keys_;
}

bool IssuerKeys::has_signed(const SignedToken& token, bool may_wait) {
  start();
  const std::string id = token.header.value("kid", "");
  const auto verifies = [&](const SigningKey& key) { return (id.empty() || key.id() == id) && key.verifies(token); };
  const Keys known = [&] {
    const std::scoped_lock lock(mutex_);
    return keys_;
  }();
  if (std::ranges::any_of(*known, verifies)) return true;
  if (!id.empty() && base::contains(*known | std::views::transform(&SigningKey::id), id)) {
    // This is most likely a forgery, so it does not wait. But a provider may have replaced a key and kept its id.
    const std::scoped_lock lock(mutex_);
    is_wanted_ = true;
    changed_.notify_all();
    return false;
  }
  if (!may_wait) fail_keys_unavailable();
  const Keys fresh = await_fresh_keys();
  return std::ranges::any_of(*fresh, verifies);
}

}  // namespace stipule::server
