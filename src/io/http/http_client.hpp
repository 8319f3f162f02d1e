// HTTP requests that are tried again while their failure may pass, and that end within a bounded time.
#pragma once

#include <cstdint>

#include "base/plugins/curl.hpp"
#include "text/stream.hpp"

namespace stipule::io {

struct Reception {
  // Gets each byte of a successful answer once, in order, also across tries. Without it the body is kept.
  text::Sink sink;
  // A kept body that is longer is cut one byte past this.
  std::int64_t limit = std::int64_t{64} << 20U;
  // Says which answers to try again, besides those that HTTP itself calls passing.
  std::function<bool(const HttpResponse&)> is_passing;
  bool is_tried_once = false;
};

// Gives the last try's answer, good or bad.
HttpResponse exchange(const HttpRequest& request, const Reception& reception = {});

// The clause that says what went wrong. `detail` is the server's own word on it.
std::string what_went_wrong(const HttpResponse& response, const std::string& detail = "");

std::optional<HttpUrl> parse_url(const std::string& url, const std::string& reference = "");
// Empty unless the text is all digits.
std::optional<std::int64_t> header_number(std::string_view text);
// As an instant; 0 if it is no date.
std::int64_t header_date(std::string_view text);

}  // namespace stipule::io
