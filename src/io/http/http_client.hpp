// An HTTP client that retries transient failures. Every request ends within a bounded time.
#pragma once

#include <cstdint>

#include "base/plugins/curl.hpp"
#include "text/byte_stream.hpp"

namespace stipule::io {

struct ResponseOptions {
  // Receives each byte of a successful response once and in order, even across retries. Without a sink the body is
  // buffered.
  text::TextSink sink;
  // A buffered body that exceeds this limit is truncated one byte past it.
  std::int64_t limit = std::int64_t{64} << 20U;
  // Selects responses to retry, besides those that HTTP itself defines as transient.
  std::function<bool(const HttpResponse&)> is_retryable;
  bool disable_retries = false;
};

// Returns the last attempt's response, whether or not it succeeded.
HttpResponse send_request(const HttpRequest& request, const ResponseOptions& response_options = {});

// Exponential backoff with jitter, so that clients which failed together do not retry together.
void sleep_before_retry(int attempts);

// Describes a failed response, as a clause of a message. `detail` is the server's own explanation.
std::string describe_failure(const HttpResponse& response, const std::string& detail = "");

std::optional<HttpUrl> parse_url(const std::string& url, const std::string& reference = "");
// Returns nothing unless the text is all digits.
std::optional<std::int64_t> header_number(std::string_view text);
// Parses an HTTP date as an instant, or returns 0.
std::int64_t header_date(std::string_view text);

}  // namespace stipule::io
