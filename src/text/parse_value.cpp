#include "text/parse_value.hpp"

#include <array>
#include <cctype>
#include <charconv>
#include <limits>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "text/scanner.hpp"

namespace stipule::text {
namespace {

constexpr std::size_t kDateSize = 10;

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value{};
  const auto [end, code] = std::from_chars(text.begin(), text.end(), value);
  if (code != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<std::int64_t> take_date(TextScanner& in) {
  const std::string_view date = in.rest().substr(0, kDateSize);
  return in.take(date) ? parse_date(date) : std::nullopt;
}

std::optional<int> take_offset_minutes(TextScanner& in, bool strict) {
  if (in.take("Z") || in.take("z")) return 0;
  if (!strict && in.at_end()) return 0;
  const int sign = in.sign();
  int hours = 0;
  int minutes = 0;
  if (sign == 0 || !in.fixed_digits(2, 23, hours)) return std::nullopt;
  if (!strict && in.at_end()) return sign * hours * 60;
  if ((!in.take(":") && strict) || !in.fixed_digits(2, 59, minutes)) return std::nullopt;
  return sign * ((hours * 60) + minutes);
}

std::optional<Instant> parse_instant(std::string_view text, bool strict) {
  TextScanner in(text);
  const auto days = take_date(in);
  if (!days) return std::nullopt;
  if (!strict && in.at_end()) return Instant{.micros = *days * base::kMicrosPerDay};
  int hour = 0;
  int minute = 0;
  int second = 0;
  int nanos = 0;
  if (!in.take("T") && !in.take("t") && !in.take(" ")) return std::nullopt;
  if (!in.fixed_digits(2, 23, hour) || !in.take(":") || !in.fixed_digits(2, 59, minute)) return std::nullopt;
  const bool has_seconds = in.take(":");
  if (has_seconds ? !in.fixed_digits(2, 59, second) : strict) return std::nullopt;
  if (has_seconds && in.take(".")) {
    const std::string_view fraction = in.digits(9);
    if (fraction.empty()) return std::nullopt;
    for (std::size_t i = 0; i < 9; ++i) nanos = (nanos * 10) + (i < fraction.size() ? fraction[i] - '0' : 0);
  }
  const auto offset = take_offset_minutes(in, strict);
  if (!offset || !in.at_end()) return std::nullopt;
  const std::int64_t seconds = (((hour * 60) + minute - *offset) * 60) + second;
  const std::int64_t micros = (*days * base::kMicrosPerDay) + (seconds * base::kMicrosPerSecond) + (nanos / 1000);
  if (micros < base::kMinInstant || micros > base::kMaxInstant) return std::nullopt;
  return Instant{.micros = micros, .extra_nanos = nanos % 1000};
}

std::int64_t take_unit_nanos(TextScanner& in) {
  static constexpr std::array<std::pair<std::string_view, std::int64_t>, 8> kUnits = {{{"ns", 1},
                                                                                       {"us", 1'000},
                                                                                       {"µs", 1'000},
                                                                                       {"μs", 1'000},
                                                                                       {"ms", 1'000'000},
                                                                                       {"s", 1'000'000'000},
                                                                                       {"m", 60'000'000'000},
                                                                                       {"h", 3'600'000'000'000}}};
  for (const auto& [name, nanos] : kUnits) {
    if (in.take(name)) return nanos;
  }
  return 0;
}

}  // namespace

std::optional<bool> parse_bool(std::string_view text) {
  if (base::is_any_of(text, "true", "True", "TRUE")) return true;
  if (base::is_any_of(text, "false", "False", "FALSE")) return false;
  return std::nullopt;
}

std::optional<std::int64_t> parse_int(std::string_view text) { return parse_number<std::int64_t>(text); }

std::optional<std::uint64_t> parse_uint(std::string_view text) { return parse_number<std::uint64_t>(text); }

std::optional<double> parse_double(std::string_view text) {
  // from_chars also reads `nan(anything)`.
  return text.ends_with(')') ? std::nullopt : parse_number<double>(text);
}

std::optional<__int128> parse_decimal(std::string_view text, int precision, int scale) {
  TextScanner in(text);
  const int sign = in.sign();
  std::string_view integer = in.digits();
  std::string_view fraction = in.take(".") ? in.digits() : std::string_view();
  if (integer.empty() && fraction.empty()) return std::nullopt;
  // Java and Python write small decimals with an exponent, such as `0E-9`.
  std::int64_t exponent = 0;
  if (in.take("e") || in.take("E")) {
    const int direction = in.sign() < 0 ? -1 : 1;
    const std::string_view digits = in.digits();
    if (digits.empty() || digits.size() > 4) return std::nullopt;
    exponent = direction * parse_int(digits).value();
  }
  if (!in.at_end()) return std::nullopt;
  while (fraction.ends_with('0')) fraction.remove_suffix(1);
  exponent += scale - std::ssize(fraction);
  for (; fraction.empty() && integer.ends_with('0'); ++exponent) integer.remove_suffix(1);
  while (integer.starts_with('0')) integer.remove_prefix(1);
  while (integer.empty() && fraction.starts_with('0')) fraction.remove_prefix(1);
  if (integer.empty() && fraction.empty()) return 0;
  if (exponent < 0 || std::ssize(integer) + std::ssize(fraction) + exponent > precision) return std::nullopt;
  __int128 value = 0;
  for (const std::string_view part : {integer, fraction}) {
    for (const char digit : part) value = (value * 10) + (digit - '0');
  }
  for (; exponent > 0; --exponent) value *= 10;
  return sign < 0 ? -value : value;
}

std::string format_decimal(__int128 unscaled, int scale) {
  std::string digits = fmt::to_string(unscaled).substr(unscaled < 0 ? 1 : 0);
  const auto places = static_cast<std::size_t>(scale);
  if (digits.size() <= places) digits.insert(0, places + 1 - digits.size(), '0');
  if (places > 0) digits.insert(digits.size() - places, ".");
  return (unscaled < 0 ? "-" : "") + digits;
}

bool is_uuid(std::string_view text) {
  constexpr std::string_view kPattern = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::equal(text, kPattern, [](char c, char wanted) {
    return wanted == '-' ? c == '-' : std::isxdigit(static_cast<unsigned char>(c)) != 0;
  });
}

std::optional<std::int64_t> parse_time_of_day(std::string_view text) {
  if (text.find_first_not_of("0123456789:.") != std::string_view::npos) return std::nullopt;
  const auto instant = parse_timestamp("1970-01-01T" + std::string(text));
  return instant && instant->extra_nanos == 0 ? std::optional(instant->micros) : std::nullopt;
}

std::string format_time_of_day(std::int64_t micros) {
  const std::string instant = base::format_instant(micros);
  return instant.substr(kDateSize + 1, instant.size() - kDateSize - 2);
}

std::optional<std::int64_t> parse_date(std::string_view text) {
  if (text.size() != kDateSize || text[4] != '-' || text[7] != '-') return std::nullopt;
  const auto are_digits = [&](auto... at) { return (base::is_digit(text[at]) && ...); };
  if (!are_digits(0, 1, 2, 3, 5, 6, 8, 9)) return std::nullopt;
  const auto pair_at = [&](std::size_t at) { return ((text[at] - '0') * 10) + (text[at + 1] - '0'); };
  const int year = (pair_at(0) * 100) + pair_at(2);
  const std::chrono::year_month_day date = std::chrono::year(year) / pair_at(5) / pair_at(8);
  if (year == 0 || !date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

std::optional<Instant> parse_rfc3339(std::string_view text) { return parse_instant(text, true); }

std::optional<Instant> parse_timestamp(std::string_view text) { return parse_instant(text, false); }

std::optional<Instant> parse_zoneless(std::string_view text) {
  return text.find_first_of("Zz+-", kDateSize) == std::string_view::npos ? parse_timestamp(text) : std::nullopt;
}

std::optional<std::int64_t> parse_duration_nanos(std::string_view text) {
  TextScanner in(text);
  const int sign = in.sign();
  __int128 total = 0;
  do {
    const std::string_view integer = in.digits(19);
    const std::string_view fraction = in.take(".") ? in.digits(18) : std::string_view();
    const std::int64_t unit = take_unit_nanos(in);
    if (unit == 0 || (integer.empty() && fraction.empty())) return std::nullopt;
    __int128 divisor = 1;
    for (std::size_t i = 0; i < fraction.size(); ++i) divisor *= 10;
    total += static_cast<__int128>(parse_uint(integer).value_or(0)) * unit;
    total += ((static_cast<__int128>(parse_uint(fraction).value_or(0)) * unit) + (divisor / 2)) / divisor;
    if (total > std::numeric_limits<std::int64_t>::max()) return std::nullopt;
  } while (!in.at_end());
  return static_cast<std::int64_t>(sign < 0 ? -total : total);
}

}  // namespace stipule::text
