#include "io/http/http_client.hpp"

#include <charconv>
#include <thread>

#include "base/fail.hpp"
#include "base/hash.hpp"
#include "base/network.hpp"
#include "base/plugins/loader.hpp"
#include "base/strings.hpp"
#include "text/times.hpp"

namespace stipule::io {
namespace {

constexpr std::int64_t kLongestComplaint = 64 << 10;
constexpr std::int64_t kProgressWorthAnotherStart = 4 << 20;
constexpr int kWhole = 200;

const CurlModule& curl() {
  static const auto* const module = static_cast<const CurlModule*>(base::load_module("curl"));
  return *module;
}

bool may_pass(const HttpResponse& response) {
  if (!response.failure.empty()) return !response.is_lasting;
  return base::is_any_of(response.status, 408, 429, 500, 502, 503, 504);
}

// Exponential, with jitter, so that clients which failed together do not come back together.
void back_off(int tries) {
  const double longest = std::min(20.0, 0.2 * (1U << static_cast<unsigned>(std::min(tries, 10))));
  const double share = 0.25 + (0.75 * static_cast<unsigned char>(base::random_bytes(1)[0]) / 255);
  std::this_thread::sleep_for(std::chrono::duration<double>(longest * share));
}

// Carries a body on from where an earlier try was cut, so long as it is still the same body.
class Resumption {
 public:
  explicit Resumption(const text::Sink& sink) : sink_(sink) {}

  [[nodiscard]] std::int64_t delivered() const { return delivered_; }
  [[nodiscard]] bool is_possible() const { return delivered_ == 0 || !version_.empty(); }

  void prepare(HttpRequest& request) {
    position_.reset();
    if (delivered_ > 0) request.headers["range"] = fmt::format("bytes={}-", delivered_);
  }

  bool take(HttpResponse& response, std::string_view piece) {
    if (!position_ && !start(response)) return false;
    const std::int64_t known = std::min(delivered_ - *position_, std::ssize(piece));
    *position_ += std::ssize(piece);
    piece.remove_prefix(static_cast<std::size_t>(known));
    delivered_ += std::ssize(piece);
    if (!piece.empty()) sink_(piece);
    return true;
  }

  void finish(HttpResponse& response) const {
    if (response.is_success() && position_.value_or(0) < delivered_) changed(response);
  }

 private:
  static bool changed(HttpResponse& response) {
    response.failure = "it changed while it was being read";
    response.is_lasting = true;
    return false;
  }

  bool start(HttpResponse& response) {
    const std::string version = response.header("etag") + response.header("last-modified");
    if (delivered_ == 0) version_ = version;
    const bool is_rest = response.header("content-range").starts_with(fmt::format("bytes {}-", delivered_));
    if (version != version_ || (response.status != kWhole && !is_rest)) return changed(response);
    position_ = response.status == kWhole ? 0 : delivered_;
    return true;
  }

  const text::Sink& sink_;
  std::string version_;
  std::int64_t delivered_ = 0;
  std::optional<std::int64_t> position_;  // Of this try, once its body has begun.
};

}  // namespace

HttpResponse exchange(const HttpRequest& request, const Reception& reception) {
  const int attempts = reception.is_tried_once ? 1 : base::network_attempts();
  Resumption resumption(reception.sink);
  const auto receive = [&](HttpResponse& response, std::string_view piece) {
    if (response.is_success() && reception.sink) return resumption.take(response, piece);
    const auto limit = static_cast<std::size_t>(response.is_success() ? reception.limit : kLongestComplaint);
    response.body += piece.substr(0, limit + 1 - response.body.size());
    return response.body.size() <= limit;
  };
  for (int tries = 1;; ++tries) {
    HttpRequest next = request;
    const std::int64_t before = resumption.delivered();
    resumption.prepare(next);
    HttpResponse response = curl().send(next, base::network_patience(), receive);
    if (request.stop.stop_requested()) fail(ErrorKind::Cancelled, "cancelled");
    resumption.finish(response);
    if (resumption.delivered() - before >= kProgressWorthAnotherStart) tries = 1;
    response.tries = tries;
    const bool is_passing = may_pass(response) || (reception.is_passing && reception.is_passing(response));
    if (!is_passing || tries == attempts || !resumption.is_possible()) return response;
    back_off(tries);
  }
}

std::string what_went_wrong(const HttpResponse& response, const std::string& detail) {
  const std::string cause = response.failure.empty() ? fmt::format("the server answered {}{}{}", response.status,
                                                                   detail.empty() ? "" : " ", detail)
                                                     : response.failure;
  return base::printable(cause) + (response.tries > 1 ? fmt::format(" (tried {} times)", response.tries) : "");
}

std::optional<HttpUrl> parse_url(const std::string& url, const std::string& reference) {
  return curl().parse(url, reference);
}

std::optional<std::int64_t> header_number(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < 0) return std::nullopt;
  return number;
}

std::int64_t header_date(std::string_view text) {
  const auto moment = text::parse_moment(text, text::TimeKind::Datetime, "%a, %d %b %Y %H:%M:%S GMT");
  return moment ? moment->micros : 0;
}

}  // namespace stipule::io
