// Dates, times and durations as tables spell them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stipule::text {

// The most digits that a time may have after the point.
constexpr std::size_t kPicoDigits = 12;

enum class TimeKind : std::uint8_t { Date, Time, Datetime };

struct Moment {
  std::int64_t micros = 0;  // Since 1970 or, for a time of day, since midnight. In UTC if it has a zone.
  std::int32_t picos = 0;   // What is finer than a microsecond.
  bool has_zone = false;

  bool operator==(const Moment&) const = default;
};

// `format` is `default` for XML Schema's forms, `any` for whatever common form has only one reading, or a pattern of
// strptime.
std::optional<Moment> parse_moment(std::string_view text, TimeKind kind, std::string_view format);
std::string format_moment(const Moment& moment, TimeKind kind, std::string_view format);
// Other spellings than the default that are often met.
std::vector<std::string> common_patterns(TimeKind kind);
// Whether a pattern has a time of day in it.
bool has_clock(std::string_view pattern);
// Why the format cannot be used; empty if it can.
std::string format_fault(std::string_view format);

struct Period {
  std::int64_t months = 0;
  std::int64_t micros = 0;
  std::int32_t picos = 0;
};

// `PnYnMnDTnHnMnS`, or `PnW`.
std::optional<Period> parse_period(std::string_view text);

}  // namespace stipule::text
