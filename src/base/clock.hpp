// The clock, and dates and instants as text. An instant is microseconds since 1970 in UTC, and a date is days since
// then.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace stipule::base {

constexpr std::int64_t kMicrosPerSecond = 1'000'000;
constexpr std::int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;
// The years 1 to 9999, which is CEL's range.
constexpr std::int64_t kMinInstant = -62'135'596'800 * kMicrosPerSecond;
constexpr std::int64_t kMaxInstant = (253'402'300'800 * kMicrosPerSecond) - 1;

template <class Signed>
  requires(Signed(-1) < 0)
constexpr auto floor_divide(Signed value, std::int64_t unit) {
  return (value / unit) - (value % unit < 0 ? 1 : 0);
}

inline std::chrono::year_month_day civil_date(std::int64_t days) {
  return std::chrono::sys_days(std::chrono::days(days));
}

std::int64_t now();
std::string format_date(std::int64_t days);
// Formats an instant in RFC 3339, with as many groups of three fractional digits as it needs.
std::string format_instant(std::int64_t micros, int extra_nanos = 0);

}  // namespace stipule::base
