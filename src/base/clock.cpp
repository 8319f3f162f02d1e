#include "base/clock.hpp"

#include <fmt/format.h>

namespace stipule::base {

std::int64_t now() {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(since_epoch).count();
}

std::string format_date(std::int64_t days) {
  const auto date = civil_date(days);
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()));
}

std::string format_instant(std::int64_t micros, int extra_nanos) {
  const std::int64_t days = floor_divide(micros, kMicrosPerDay);
  const std::int64_t in_day = micros - (days * kMicrosPerDay);
  const std::int64_t seconds = in_day / kMicrosPerSecond;
  std::string fraction = fmt::format(".{:06}{:03}", in_day % kMicrosPerSecond, extra_nanos);
  while (fraction.ends_with("000")) fraction.resize(fraction.size() - 3);
  return fmt::format("{}T{:02}:{:02}:{:02}{}Z", format_date(days), seconds / 3600, seconds / 60 % 60, seconds % 60,
                     fraction == "." ? "" : fraction);
}

}  // namespace stipule::base
