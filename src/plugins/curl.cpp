// The libcurl plugin: HTTP transfers and URL parsing.
#include "base/plugins/curl.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <curl/curl.h>
#include <stipule/export.hpp>
#include <unistd.h>

namespace {

using stipule::CurlPlugin;
using stipule::HttpRequest;
using stipule::HttpResponse;
using stipule::HttpUrl;
using TransferClock = std::chrono::steady_clock;

// Fewer bytes than this do not count as progress, so that a trickle cannot hold a transfer open.
constexpr curl_off_t kMinProgressBytes = 1024;
constexpr int kTimeoutsOfKeepAlives = 60;
constexpr long kBufferBytes = 512L << 10U;

// Handles are pooled because each keeps its connections open for the next transfer.
class HandlePool {
 public:
  HandlePool() { curl_global_init(CURL_GLOBAL_DEFAULT); }

  std::shared_ptr<CURL> borrow() {
    const std::scoped_lock lock(mutex_);
    // A forked child must leave its parent's connections alone.
    if (const pid_t now = getpid(); std::exchange(process_, now) != now) idle_.clear();
    if (idle_.empty()) idle_.push_back(curl_easy_init());
    CURL* handle = idle_.back();
    idle_.pop_back();
    if (handle == nullptr) throw std::bad_alloc();
    return {handle, [this](CURL* used) {
              curl_easy_reset(used);
              const std::scoped_lock return_lock(mutex_);
              idle_.push_back(used);
            }};
  }

 private:
  std::mutex mutex_;
  std::vector<CURL*> idle_;
  pid_t process_ = getpid();
};

struct Transfer {
  CURL* handle;
  std::chrono::milliseconds timeout;
  std::stop_token stop;
  const CurlPlugin::Receive& receive;
  TransferClock::time_point keep_alives_until;
  HttpResponse response;
  std::exception_ptr exception;
  bool is_stopped_by_receiver = false;
  curl_off_t transferred = 0;
  TransferClock::time_point last_progress_at = TransferClock::now();

  void read_headers() {
    if (response.status != 0) return;
    long status = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    response.status = static_cast<int>(status);
    for (curl_header* each = nullptr; (each = curl_easy_nextheader(handle, CURLH_HEADER, -1, each)) != nullptr;) {
      std::string name = each->name;
      std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
      response.headers[name] = each->value;
    }
  }
};

std::size_t on_body(const char* bytes, std::size_t /*one*/, std::size_t count, void* state) {
  Transfer& transfer = *static_cast<Transfer*>(state);
  try {
    transfer.read_headers();
    const TransferClock::time_point before = TransferClock::now();
    transfer.is_stopped_by_receiver = !transfer.receive(transfer.response, {bytes, count});
    // Time spent in a slow receiver does not count towards the server's timeout.
    transfer.last_progress_at += TransferClock::now() - before;
  } catch (...) {
    transfer.exception = std::current_exception();
  }
  return transfer.is_stopped_by_receiver || transfer.exception ? CURL_WRITEFUNC_ERROR : count;
}

int on_progress(void* state, curl_off_t /*to_get*/, curl_off_t received, curl_off_t /*to_send*/, curl_off_t sent) {
  Transfer& transfer = *static_cast<Transfer*>(state);
  const curl_off_t enough = TransferClock::now() < transfer.keep_alives_until ? 1 : kMinProgressBytes;
  if (received + sent >= transfer.transferred + enough) {
    transfer.transferred = received + sent;
    transfer.last_progress_at = TransferClock::now();
  }
  return transfer.stop.stop_requested() || TransferClock::now() - transfer.last_progress_at >= transfer.timeout ? 1 : 0;
}

void set_request_options(CURL* handle, const HttpRequest& request) {
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "stipule");
  if (!request.certificates.empty()) curl_easy_setopt(handle, CURLOPT_CAINFO, request.certificates.c_str());
  if (request.avoids_proxy) curl_easy_setopt(handle, CURLOPT_NOPROXY, "*");
  curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
  if (request.method == "PUT" || request.method == "POST") {
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given above.
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  if (request.signer) {
    curl_easy_setopt(handle, CURLOPT_AWS_SIGV4,
                     ("aws:amz:" + request.signer->region + ":" + request.signer->service).c_str());
    curl_easy_setopt(handle, CURLOPT_USERNAME, request.signer->key.c_str());
    curl_easy_setopt(handle, CURLOPT_PASSWORD, request.signer->secret.c_str());
  }
}

HttpResponse send(const HttpRequest& request, std::chrono::milliseconds timeout, const CurlPlugin::Receive& receive) {
  // The pool is never destroyed, since other threads may be using it when the process exits.
  static auto* const pool = new HandlePool;
  std::array<char, CURL_ERROR_SIZE> message{};
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(curl_slist_append(nullptr, "Expect:"),
                                                                   curl_slist_free_all);
  for (const auto& [name, value] : request.headers) {
    curl_slist_append(headers.get(), std::string(name).append(": ").append(value).c_str());
  }
  const std::shared_ptr<CURL> borrowed = pool->borrow();
  CURL* handle = borrowed.get();
  Transfer transfer{.handle = handle, .timeout = timeout, .stop = request.stop, .receive = receive};
  if (request.expects_keep_alives) transfer.keep_alives_until = TransferClock::now() + kTimeoutsOfKeepAlives * timeout;
  set_request_options(handle, request);
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, message.data());
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, kBufferBytes);
  curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, kBufferBytes);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);

  const CURLcode code = curl_easy_perform(handle);
  if (transfer.exception) std::rethrow_exception(transfer.exception);
  transfer.read_headers();
  HttpResponse& response = transfer.response;
  if (code == CURLE_ABORTED_BY_CALLBACK) {
    response.failure = "the server stalled for longer than STIPULE_NETWORK_TIMEOUT allows";
  } else if (code != CURLE_OK && !transfer.is_stopped_by_receiver) {
    response.failure = message[0] == 0 ? curl_easy_strerror(code) : message.data();
    response.is_permanent =
        code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE || code == CURLE_URL_MALFORMAT;
  }
  return std::move(response);
}

std::optional<HttpUrl> parse(const std::string& url, const std::string& reference) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  for (const std::string& text : {url, reference}) {
    constexpr unsigned kLenient = CURLU_NON_SUPPORT_SCHEME | CURLU_ALLOW_SPACE;
    if (text.find('\0') != std::string::npos) return std::nullopt;
    if (!text.empty() && curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), kLenient) != CURLUE_OK)
      return std::nullopt;
  }
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_NO_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
    return std::string(text == nullptr ? "" : text);
  };
  return HttpUrl{.scheme = part(CURLUPART_SCHEME),
                 .user = part(CURLUPART_USER),
                 .password = part(CURLUPART_PASSWORD),
                 .host = part(CURLUPART_HOST),
                 .port = part(CURLUPART_PORT),
                 .path = part(CURLUPART_PATH),
                 .query = part(CURLUPART_QUERY)};
}

}  // namespace

extern "C" STIPULE_API const CurlPlugin stipule_curl_plugin = {send, parse};
