#include "text/times.hpp"

#include <array>
#include <span>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "text/parse_value.hpp"
#include "text/scanner.hpp"

namespace stipule::text {
namespace {

constexpr std::string_view kDirectives = "YymdHIMSfpzZbBaAjxX%";
constexpr std::int64_t kPicosPerMicro = 1'000'000;
constexpr std::int64_t kMicrosPerMinute = 60 * base::kMicrosPerSecond;
constexpr std::array<std::string_view, 12> kMonths = {"January",   "February", "March",    "April",
                                                      "May",       "June",     "July",     "August",
                                                      "September", "October",  "November", "December"};
constexpr std::array<std::string_view, 7> kWeekdays = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                                       "Thursday", "Friday", "Saturday"};

struct TimeFields {
  int year = 1900;
  int month = 1;
  int day = 1;
  int day_of_year = 0;
  int weekday = -1;
  int hour = 0;
  int minute = 0;
  int second = 0;
  std::int64_t picos = 0;
  bool is_12_hour = false;
  bool is_afternoon = false;
  std::optional<int> offset_minutes;
};

std::optional<TemporalValue> to_temporal(const TimeFields& fields, TimeKind kind) {
  namespace chrono = std::chrono;
  const chrono::year_month_day date = chrono::year(fields.year) / fields.month / fields.day;
  const chrono::sys_days day = fields.day_of_year == 0
                                   ? chrono::sys_days(date)
                                   : chrono::sys_days(date.year() / 1 / 1) + chrono::days(fields.day_of_year - 1);
  if (fields.year == 0 || !date.ok() || chrono::year_month_day(day).year() != date.year()) return std::nullopt;
  const bool is_dated = kind != TimeKind::Time;
  if (is_dated && fields.weekday >= 0 && chrono::weekday(day) != chrono::weekday(fields.weekday)) return std::nullopt;
  const std::int64_t midnight = is_dated ? day.time_since_epoch().count() * base::kMicrosPerDay : 0;
  if (kind == TimeKind::Date) return TemporalValue{.micros = midnight};
  const int hour = fields.is_12_hour ? (fields.hour % 12) + (fields.is_afternoon ? 12 : 0) : fields.hour;
  const std::int64_t seconds = (((hour * 60) + fields.minute - fields.offset_minutes.value_or(0)) * 60) + fields.second;
  return TemporalValue{.micros = midnight + (seconds * base::kMicrosPerSecond) + (fields.picos / kPicosPerMicro),
                       .picos = static_cast<std::int32_t>(fields.picos % kPicosPerMicro),
                       .has_zone = fields.offset_minutes.has_value()};
}

bool take_fraction(TextScanner& in, std::int64_t& picos) {
  const std::string_view digits = in.digits(kPicoDigits);
  picos = 0;
  for (std::size_t i = 0; i < kPicoDigits; ++i) picos = (picos * 10) + (i < digits.size() ? digits[i] - '0' : 0);
  return !digits.empty();
}

bool take_offset(TextScanner& in, TimeFields& fields) {
  int hours = 0;
  int minutes = 0;
  const int sign = in.sign();
  if (sign == 0 ? !in.take("Z") : !in.fixed_digits(2, 23, hours)) return false;
  const bool has_minutes = sign != 0 && (in.take(":") || (!in.at_end() && base::is_digit(in.rest()[0])));
  if (has_minutes && !in.fixed_digits(2, 59, minutes)) return false;
  fields.offset_minutes = sign * ((hours * 60) + minutes);
  return true;
}

bool take_iso_date(TextScanner& in, TimeFields& fields) {
  return in.fixed_digits(4, 9999, fields.year) && in.take("-") && in.fixed_digits(2, 12, fields.month) &&
         in.take("-") && in.fixed_digits(2, 31, fields.day);
}

bool take_iso_time(TextScanner& in, TimeFields& fields) {
  return in.fixed_digits(2, 23, fields.hour) && in.take(":") && in.fixed_digits(2, 59, fields.minute) && in.take(":") &&
         in.fixed_digits(2, 59, fields.second) && (!in.take(".") || take_fraction(in, fields.picos)) &&
         (in.at_end() || take_offset(in, fields));
}

std::optional<TemporalValue> parse_default(std::string_view text, TimeKind kind) {
  TextScanner in(text);
  TimeFields fields;
  if (kind != TimeKind::Time && !take_iso_date(in, fields)) return std::nullopt;
  if (kind == TimeKind::Datetime && !in.take("T")) return std::nullopt;
  if (kind != TimeKind::Date && !take_iso_time(in, fields)) return std::nullopt;
  return in.at_end() ? to_temporal(fields, kind) : std::nullopt;
}

bool take_number(TextScanner& in, std::size_t width, int min, int max, int& value) {
  const auto number = parse_int(in.digits(width));
  value = static_cast<int>(number.value_or(-1));
  return value >= min && value <= max;
}

bool take_ignoring_case(TextScanner& in, std::string_view word) {
  const std::string_view start = in.rest().substr(0, word.size());
  return base::lower(start) == base::lower(word) && in.take(start);
}

bool take_name(TextScanner& in, std::span<const std::string_view> names, bool is_short, int first, int& value) {
  const auto found = std::ranges::find_if(
      names, [&](auto name) { return take_ignoring_case(in, is_short ? name.substr(0, 3) : name); });
  value = first + static_cast<int>(found - names.begin());
  return found != names.end();
}

bool take_pattern(TextScanner& in, std::string_view pattern, TimeFields& fields);

bool take_directive(TextScanner& in, char directive, TimeFields& fields) {
  switch (directive) {
    case 'Y': return in.fixed_digits(4, 9999, fields.year);
    case 'y':
      if (!in.fixed_digits(2, 99, fields.year)) return false;
      fields.year += fields.year < 69 ? 2000 : 1900;
      return true;
    case 'm': return take_number(in, 2, 1, 12, fields.month);
    case 'd': return take_number(in, 2, 1, 31, fields.day);
    case 'j': return take_number(in, 3, 1, 366, fields.day_of_year);
    case 'H': return take_number(in, 2, 0, 23, fields.hour);
    case 'I': fields.is_12_hour = true; return take_number(in, 2, 1, 12, fields.hour);
    case 'M': return take_number(in, 2, 0, 59, fields.minute);
    case 'S': return take_number(in, 2, 0, 59, fields.second);
    case 'f': return take_fraction(in, fields.picos);
    case 'p':
      fields.is_afternoon = take_ignoring_case(in, "PM");
      return fields.is_afternoon || take_ignoring_case(in, "AM");
    case 'z': return take_offset(in, fields);
    case 'Z':
      fields.offset_minutes = fields.offset_minutes.value_or(0);
      return take_ignoring_case(in, "UTC") || take_ignoring_case(in, "GMT");
    case 'b':
    case 'B': return take_name(in, kMonths, directive == 'b', 1, fields.month);
    case 'a':
    case 'A': return take_name(in, kWeekdays, directive == 'a', 0, fields.weekday);
    case 'x': return take_pattern(in, "%m/%d/%y", fields);
    case 'X': return take_pattern(in, "%H:%M:%S", fields);
    default: return in.take("%");
  }
}

bool take_pattern(TextScanner& in, std::string_view pattern, TimeFields& fields) {
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const bool is_directive = pattern[i] == '%' && i + 1 < pattern.size();
    if (is_directive ? !take_directive(in, pattern[++i], fields) : !in.take(pattern.substr(i, 1))) return false;
    if (pattern[i] != ' ' || pattern.substr(i + 1).starts_with(' ')) continue;
    while (in.take(" ")) continue;
  }
  return true;
}

std::optional<TemporalValue> parse_any_time(TextScanner after_date, const TimeFields& date, TimeKind kind) {
  if (kind != TimeKind::Time && after_date.at_end()) return to_temporal(date, kind);
  if (kind == TimeKind::Date) return std::nullopt;
  if (kind == TimeKind::Datetime && !after_date.take("T") && !after_date.take(" ")) return std::nullopt;
  for (const std::string_view pattern : {"%X.%f", "%X", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%I:%M%p", "%H%M%S"}) {
    for (const std::string_view zone : {"", "%z", " %z", " %Z"}) {
      TextScanner in = after_date;
      TimeFields fields = date;
      if (take_pattern(in, pattern, fields) && take_pattern(in, zone, fields) && in.at_end())
        return to_temporal(fields, kind);
    }
  }
  return std::nullopt;
}

// An ambiguous date, such as `01/02/2024`, is refused.
std::optional<TemporalValue> parse_any(std::string_view text, TimeKind kind) {
  if (const auto iso = parse_default(text, kind)) return iso;
  if (kind == TimeKind::Time) return parse_any_time(TextScanner(text), {}, kind);
  std::optional<TemporalValue> found;
  for (const std::string_view pattern :
       {"%Y-%m-%d",  "%Y/%m/%d",  "%Y.%m.%d", "%Y%m%d",   "%Y-%m",    "%Y",       "%d/%m/%Y",
        "%m/%d/%Y",  "%d-%m-%Y",  "%m-%d-%Y", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y",
        "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%b %Y",    "%B %Y"}) {
    TextScanner in(text);
    TimeFields fields;
    if (!take_pattern(in, pattern, fields) || (pattern == "%Y%m%d" && text.size() - in.rest().size() != 8)) continue;
    const auto candidate = parse_any_time(in, fields, kind);
    if (candidate && found && *candidate != *found) return std::nullopt;
    if (candidate) found = candidate;
    if (found && pattern.starts_with("%Y")) break;
  }
  return found;
}

std::string fraction_text(const TemporalValue& temporal, std::int64_t micros_of_second) {
  const std::string digits = fmt::format("{:06}{:06}", micros_of_second, temporal.picos);
  return digits.substr(0, std::max<std::size_t>(digits.find_last_not_of('0') + 1, 1));
}

// The smallest UTC offset that puts a time within the day. 00:30+01:00 is a day before 23:30Z, and must print
// otherwise.
std::int64_t minutes_into_day(std::int64_t micros) {
  constexpr std::int64_t kLastMinute = (24 * 60) - 1;
  const std::int64_t minute = base::floor_divide(micros, kMicrosPerMinute);
  return std::clamp<std::int64_t>(minute, 0, kLastMinute) - minute;
}

std::string directive_text(const TemporalValue& temporal, char directive) {
  const std::int64_t days = base::floor_divide(temporal.micros, base::kMicrosPerDay);
  const std::int64_t micros = temporal.micros - (days * base::kMicrosPerDay);
  const std::int64_t seconds = micros / base::kMicrosPerSecond;
  const auto date = base::civil_date(days);
  const auto two = [](std::int64_t value) { return fmt::format("{:02}", value); };
  const std::size_t letters = base::is_any_of(directive, 'a', 'b') ? 3 : std::string_view::npos;
  switch (directive) {
    case 'Y': return fmt::format("{:04}", static_cast<int>(date.year()));
    case 'y': return two(static_cast<int>(date.year()) % 100);
    case 'm': return two(static_cast<unsigned>(date.month()));
    case 'd': return two(static_cast<unsigned>(date.day()));
    case 'j':
      return fmt::format("{:03}", days + 1 - std::chrono::sys_days(date.year() / 1 / 1).time_since_epoch().count());
    case 'H': return two(seconds / 3600);
    case 'I': return two((((seconds / 3600) + 11) % 12) + 1);
    case 'M': return two(seconds / 60 % 60);
    case 'S': return two(seconds % 60);
    case 'f': return fraction_text(temporal, micros % base::kMicrosPerSecond);
    case 'p': return seconds < std::int64_t{12} * 3600 ? "AM" : "PM";
    case 'z': return "+0000";
    case 'Z': return "UTC";
    case 'b':
    case 'B': return std::string(kMonths.at(static_cast<unsigned>(date.month()) - 1).substr(0, letters));
    case 'a':
    case 'A': return std::string(kWeekdays.at(std::chrono::weekday(date).c_encoding()).substr(0, letters));
    case 'x': return format_temporal(temporal, TimeKind::Date, "%m/%d/%y");
    case 'X': return format_temporal(temporal, TimeKind::Time, "%H:%M:%S");
    default: return "%";
  }
}

}  // namespace

std::optional<TemporalValue> parse_temporal(std::string_view text, TimeKind kind, std::string_view format) {
  if (format == "default") return parse_default(text, kind);
  if (format == "any") return parse_any(text, kind);
  TextScanner in(text);
  TimeFields fields;
  return take_pattern(in, format, fields) && in.at_end() ? to_temporal(fields, kind) : std::nullopt;
}

std::string format_temporal(const TemporalValue& temporal, TimeKind kind, std::string_view format) {
  if (base::is_any_of(format, "default", "any")) {
    if (kind == TimeKind::Date) return format_temporal(temporal, kind, "%Y-%m-%d");
    const bool has_fraction = temporal.micros % base::kMicrosPerSecond != 0 || temporal.picos != 0;
    const std::int64_t offset = kind == TimeKind::Time && temporal.has_zone ? minutes_into_day(temporal.micros) : 0;
    const std::string zone = offset == 0 ? "Z"
                                         : fmt::format("{}{:02}:{:02}", offset < 0 ? '-' : '+', std::abs(offset) / 60,
                                                       std::abs(offset) % 60);
    return format_temporal({temporal.micros + (offset * kMicrosPerMinute), temporal.picos}, kind,
                           fmt::format("{}%X{}{}", kind == TimeKind::Time ? "" : "%Y-%m-%dT", has_fraction ? ".%f" : "",
                                       temporal.has_zone ? zone : ""));
  }
  std::string text;
  for (std::size_t i = 0; i < format.size(); ++i) {
    text +=
        format[i] == '%' && i + 1 < format.size() ? directive_text(temporal, format[++i]) : std::string(1, format[i]);
  }
  return text;
}

std::vector<std::string> common_patterns(TimeKind kind) {
  if (kind == TimeKind::Time) return {"%H:%M", "%I:%M %p", "%I:%M:%S %p"};
  std::vector<std::string> dates = {"%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y",
                                    "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"};
  if (kind == TimeKind::Date) return dates;
  std::vector<std::string> patterns = {"%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%d %H:%M:%S%z",
                                       "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M"};
  for (const std::string& date : dates) patterns.insert(patterns.end(), {date + " %H:%M:%S", date + " %H:%M"});
  return patterns;
}

bool has_time_of_day(std::string_view pattern) {
  return std::ranges::any_of(std::array{"%H", "%I", "%X"},
                             [&](auto hour) { return pattern.find(hour) != std::string_view::npos; });
}

std::string time_format_error(std::string_view format) {
  if (base::is_any_of(format, "default", "any")) return {};
  if (!base::contains(format, '%')) return "it must be `default`, `any`, or a pattern such as %d/%m/%Y";
  for (std::size_t at = format.find('%'); at != std::string_view::npos; at = format.find('%', at + 2)) {
    if (at + 1 == format.size() || !base::contains(kDirectives, format[at + 1])) {
      return fmt::format("`{}` is not a directive that stipule knows", base::printable(format.substr(at, 2)));
    }
  }
  return {};
}

std::optional<IsoDuration> parse_iso_duration(std::string_view text) {
  constexpr std::size_t kMaxDigits = 18;
  TextScanner in(text);
  const int sign = in.take("-") ? -1 : 1;
  if (!in.take("P") || in.at_end() || text.ends_with('T')) return std::nullopt;
  // Consumes the number before `unit`, or gives 0 if that unit is not next.
  const auto count = [&](std::string_view unit) -> __int128 {
    TextScanner ahead = in;
    const auto number = parse_int(ahead.digits(kMaxDigits));
    if (!number || !ahead.take(unit)) return 0;
    in = ahead;
    return *number;
  };
  __int128 months = 12 * count("Y");
  months += count("M");
  __int128 seconds = 7 * count("W");
  seconds = (seconds + count("D")) * 86'400;
  std::int64_t picos = 0;
  if (in.take("T")) {
    seconds += 3600 * count("H");
    seconds += 60 * count("M");
    if (!in.at_end()) {
      const auto integer = parse_int(in.digits(kMaxDigits));
      if (!integer || (in.take(".") && !take_fraction(in, picos)) || !in.take("S")) return std::nullopt;
      seconds += *integer;
    }
  }
  // A longer duration would leave the calendar's range.
  constexpr int kMaxYears = 10'000;
  if (!in.at_end() || months > __int128{12} * kMaxYears || seconds > __int128{366} * 86'400 * kMaxYears)
    return std::nullopt;
  const std::int64_t micros = (static_cast<std::int64_t>(seconds) * base::kMicrosPerSecond) + (picos / kPicosPerMicro);
  return IsoDuration{sign * static_cast<std::int64_t>(months), sign * micros,
                     sign * static_cast<std::int32_t>(picos % kPicosPerMicro)};
}

}  // namespace stipule::text
