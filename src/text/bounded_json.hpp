// Parses untrusted JSON under limits, and can keep the digits of its numbers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.hpp"

namespace stipule::text {

constexpr std::size_t kMaxJsonDepth = 64;
constexpr std::size_t kMaxJsonKeys = 10'000;

// Which numbers, of those that are no 64-bit integer, are kept as their digits in a binary value: none, those that a
// double would round, or all.
enum class JsonNumbers : std::uint8_t { AsDoubles, LongAsDigits, AllAsDigits };

struct ParsedJson {
  std::optional<base::Json> value;
  std::string error;  // Why there is no value.
  bool is_past_limit = false;
};

ParsedJson parse_json(std::string_view text, JsonNumbers numbers);

// A string's contents, the digits that were kept of a number, or any other scalar as JSON.
std::string scalar_text(const base::Json& scalar);

}  // namespace stipule::text
