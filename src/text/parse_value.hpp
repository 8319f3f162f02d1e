// Strict parsers of one value. Each consumes all of the text or fails: nothing is rounded, trimmed or guessed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stipule::text {

std::optional<bool> parse_bool(std::string_view text);
std::optional<std::int64_t> parse_int(std::string_view text);
std::optional<std::uint64_t> parse_uint(std::string_view text);
// Takes decimal or exponent notation, `NaN`, `inf` and `Infinity`. A value past the range of doubles is refused.
std::optional<double> parse_double(std::string_view text);

// Gives the unscaled value. Fails if a digit other than 0 lies past `scale`, or the number exceeds `precision`.
std::optional<__int128> parse_decimal(std::string_view text, int precision, int scale);
std::string format_decimal(__int128 unscaled, int scale);

// Whether the text is 32 hex digits, in groups of 8, 4, 4, 4 and 12.
bool is_uuid(std::string_view text);

// Parses HH:MM, with optional seconds and up to six digits of their fraction, as microseconds since midnight.
std::optional<std::int64_t> parse_time_of_day(std::string_view text);
std::string format_time_of_day(std::int64_t micros);

// Parses YYYY-MM-DD, as days since 1970.
std::optional<std::int64_t> parse_date(std::string_view text);

struct Instant {
  std::int64_t micros = 0;
  int extra_nanos = 0;
};

// Parses RFC 3339, which requires an offset.
std::optional<Instant> parse_rfc3339(std::string_view text);
// Parses RFC 3339, and also a space for the `T`, no seconds, a date alone, and no offset, which means UTC.
std::optional<Instant> parse_timestamp(std::string_view text);

// As `parse_timestamp`, but refuses an offset.
std::optional<Instant> parse_zoneless(std::string_view text);

// Parses a sign, then pairs of a number and a unit (h, m, s, ms, us, µs, ns).
std::optional<std::int64_t> parse_duration_nanos(std::string_view text);

}  // namespace stipule::text
