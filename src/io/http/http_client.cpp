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

constexpr std::int64_t kMaxErrorBodyBytes = 64 << 10;
constexpr std::int64_t kProgressThatResetsAttempts = 4 << 20;
constexpr int kHttpOk = 200;

const CurlPlugin& curl() {
  static const auto* const plugin = static_cast<const CurlPlugin*>(base::load_plugin("curl"));
  return *plugin;
}

bool is_transient(const HttpResponse& response) {
  if (!response.failure.empty()) return !response.is_permanent;
  return base::is_any_of(response.status, 408, 429, 500, 502, 503, 504);
}

// Resumes a response body where an earlier attempt was cut off, provided that the resource has not changed.
class ResumableBody {
 public:
  explicit ResumableBody(const text::TextSink& sink) : sink_(sink) {}

  [[nodiscard]] std::int64_t delivered() const { return delivered_; }
  [[nodiscard]] bool can_resume() const { return delivered_ == 0 || !validator_.empty(); }

  void prepare(HttpRequest& request) {
    position_.reset();
    if (delivered_ > 0) request.headers["range"] = fmt::format("bytes={}-", delivered_);
  }

  bool receive(HttpResponse& response, std::string_view chunk) {
    if (!position_ && !start(response)) return false;
    const std::int64_t already_delivered = std::min(delivered_ - *position_, std::ssize(chunk));
    *position_ += std::ssize(chunk);
    chunk.remove_prefix(static_cast<std::size_t>(already_delivered));
    delivered_ += std::ssize(chunk);
    if (!chunk.empty()) sink_(chunk);
    return true;
  }

  void finish(HttpResponse& response) const {
    if (response.is_success() && position_.value_or(0) < delivered_) mark_changed(response);
  }

 private:
  static bool mark_changed(HttpResponse& response) {
    response.failure = "it changed while it was being read";
    response.is_permanent = true;
    return false;
  }

  bool start(HttpResponse& response) {
    const std::string validator = response.validator();
    if (delivered_ == 0) validator_ = validator;
    const bool is_remainder = response.header("content-range").starts_with(fmt::format("bytes {}-", delivered_));
    if (validator != validator_ || (response.status != kHttpOk && !is_remainder)) return mark_changed(response);
    position_ = response.status == kHttpOk ? 0 : delivered_;
    return true;
  }

  const text::TextSink& sink_;
  std::string validator_;
  std::int64_t delivered_ = 0;
  std::optional<std::int64_t> position_;  // This attempt's offset, once its body has begun.
};

}  // namespace

HttpResponse send_request(const HttpRequest& request, const ResponseOptions& response_options) {
  const int max_attempts = response_options.disable_retries ? 1 : base::max_network_attempts();
  ResumableBody resumable(response_options.sink);
  const auto receive = [&](HttpResponse& response, std::string_view chunk) {
    if (response.is_success() && response_options.sink) return resumable.receive(response, chunk);
    const auto limit = static_cast<std::size_t>(response.is_success() ? response_options.limit : kMaxErrorBodyBytes);
    if (response.body.empty())
      response.body.reserve(std::min<std::size_t>(limit, header_number(response.header("content-length")).value_or(0)));
    response.body += chunk.substr(0, limit + 1 - response.body.size());
    return response.body.size() <= limit;
  };
  for (int attempts = 1;; ++attempts) {
    HttpRequest next = request;
    const std::int64_t before = resumable.delivered();
    resumable.prepare(next);
    HttpResponse response = curl().send(next, base::network_timeout(), receive);
    if (request.stop.stop_requested()) fail_for_caller(ErrorCode::Cancelled, "cancelled");
    resumable.finish(response);
    if (resumable.delivered() - before >= kProgressThatResetsAttempts) attempts = 1;
    response.attempts = attempts;
    const bool is_retryable =
        is_transient(response) || (response_options.is_retryable && response_options.is_retryable(response));
    if (!is_retryable || attempts == max_attempts || !resumable.can_resume()) return response;
    sleep_before_retry(attempts);
  }
}

void sleep_before_retry(int attempts) {
  const double max_seconds = std::min(20.0, 0.2 * (1U << static_cast<unsigned>(std::min(attempts, 10))));
  const double jitter = 0.25 + (0.75 * static_cast<unsigned char>(base::random_bytes(1)[0]) / 255);
  std::this_thread::sleep_for(std::chrono::duration<double>(max_seconds * jitter));
}

std::string describe_failure(const HttpResponse& response, const std::string& detail) {
  const std::string cause = response.failure.empty() ? fmt::format("the server answered {}{}{}", response.status,
                                                                   detail.empty() ? "" : " ", detail)
                                                     : response.failure;
  return base::printable(cause) + (response.attempts > 1 ? fmt::format(" (tried {} times)", response.attempts) : "");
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
  const auto moment = text::parse_temporal(text, text::TimeKind::Datetime, "%a, %d %b %Y %H:%M:%S GMT");
  return moment ? moment->micros : 0;
}

}  // namespace stipule::io
