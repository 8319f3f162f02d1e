// Parsing and formatting of the dates, times and durations in a table's cells.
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

struct TemporalValue {
  std::int64_t micros = 0;  // Since 1970 or, for a time of day, since midnight. In UTC if it has a zone.
  std::int32_t picos = 0;   // The fraction of a microsecond.
  bool has_zone = false;

  bool operator==(const TemporalValue&) const = default;
};

// `format` is `default` for XML Schema's forms, `any` for any common form that is unambiguous, or a strptime pattern.
std::optional<TemporalValue> parse_temporal(std::string_view text, TimeKind kind, std::string_view format);
std::string format_temporal(const TemporalValue& temporal, TimeKind kind, std::string_view format);
// The common patterns other than the default.
std::vector<std::string> common_patterns(TimeKind kind);
bool has_time_of_day(std::string_view pattern);
// Why the format cannot be used, or empty if it can.
std::string time_format_error(std::string_view format);

struct IsoDuration {
  std::int64_t months = 0;
  std::int64_t micros = 0;
  std::int32_t picos = 0;
};

// Parses ISO 8601's `PnYnMnDTnHnMnS` or `PnW`.
std::optional<IsoDuration> parse_iso_duration(std::string_view text);

}  // namespace stipule::text
