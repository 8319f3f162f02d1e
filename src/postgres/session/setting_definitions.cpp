#include "postgres/session/setting_definitions.hpp"

#include <charconv>
#include <cmath>

#include "base/strings.hpp"
#include "postgres/request.hpp"
#include "postgres/session/session_errors.hpp"
#include "postgres/values/time_zone.hpp"

namespace stipule::postgres::session {
namespace {

using Normalized = std::optional<std::string>;

// From the largest, in milliseconds.
constexpr std::array<std::pair<std::string_view, double>, 6> kTimeUnits = {
    {{"d", 86'400'000}, {"h", 3'600'000}, {"min", 60'000}, {"s", 1000}, {"ms", 1}, {"us", 0.001}}};

// Takes a finite number off the front of the text.
std::optional<double> take_setting_number(std::string_view& text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double number = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (fault != std::errc() || !std::isfinite(number)) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return number;
}

std::optional<double> whole_setting_number(std::string_view text) {
  const std::optional<double> number = take_setting_number(text);
  return text.empty() ? number : std::nullopt;
}

Normalized as_boolean(std::string_view text) {
  const std::optional<bool> value = parse_boolean(text);
  return value ? Normalized(*value ? "on" : "off") : std::nullopt;
}

// A client may ask to write, as some do on connecting. Its writes fail all the same.
Normalized as_read_only(std::string_view text) { return parse_boolean(text) ? Normalized("on") : std::nullopt; }

Normalized as_duration(std::string_view text) {
  const auto duration = parse_duration(text);
  if (!duration) return std::nullopt;
  if (duration->count() == 0) return "0";
  const auto& [unit, size] = *std::ranges::find_if(
      kTimeUnits, [&](const auto& each) { return duration->count() % static_cast<std::int64_t>(each.second) == 0; });
  return fmt::format("{}{}", duration->count() / static_cast<std::int64_t>(size), unit);
}

Normalized as_application_name(std::string_view text) {
  constexpr std::size_t kLongest = 63;
  return base::printable(base::first_characters(text, kLongest));
}

Normalized as_search_path(std::string_view text) { return parse_name_list(text) ? Normalized(text) : std::nullopt; }

Normalized as_encoding(std::string_view text) { return supported_encoding(text); }

Normalized as_float_digits(std::string_view text) {
  const std::optional<double> digits = whole_setting_number(base::trim(text));
  if (!digits || *digits < -15 || *digits > 3) return std::nullopt;
  if (*digits < 1) fail_unsupported("extra_float_digits must be 1 or more, since floats are never rounded");
  return std::to_string(std::lround(*digits));
}

Normalized as_date_style(std::string_view text) {
  const auto words = parse_name_list(text);
  if (!words) return std::nullopt;
  const auto is_default = [](const std::string& word) {
    return base::is_any_of(base::lower(word), "iso", "mdy", "us", "noneuro", "noneuropean", "default");
  };
  return std::string(std::ranges::all_of(*words, is_default) ? "ISO, MDY" : text);
}

Normalized as_isolation_level(std::string_view text) {
  const std::string level = base::lower(text);
  if (level == "serializable" || level == "repeatable read") fail_isolation_level();
  return level == "read committed" || level == "read uncommitted" ? Normalized("read committed") : std::nullopt;
}

Normalized as_no_user(std::string_view /*text*/) {
  fail_unsupported("the token alone decides the caller, so a session cannot take another role or user");
}

Normalized as_no_role(std::string_view text) { return text == "none" ? Normalized(text) : as_no_user(text); }

Normalized as_plain_locale(std::string_view text) {
  return std::string(base::is_any_of(base::lower(text), "posix", "c.utf-8", "c.utf8") ? "C" : text);
}

// The hours east of Greenwich, from a number or from `INTERVAL '+05:30'`.
std::optional<double> hours_east(std::string_view text) {
  constexpr std::string_view kInterval = "interval '";
  if (!base::lower(text).starts_with(kInterval) || !text.substr(kInterval.size()).ends_with('\''))
    return whole_setting_number(text);
  const auto parts = base::split(text.substr(kInterval.size(), text.size() - kInterval.size() - 1), ':');
  if (parts.size() != 2) return std::nullopt;
  const std::optional<double> hours = whole_setting_number(parts[0]);
  const std::optional<double> minutes = whole_setting_number(parts[1]);
  if (!hours || !minutes || *minutes < 0 || *minutes >= 60) return std::nullopt;
  return *hours + std::copysign(*minutes / 60, *hours);
}

Normalized as_time_zone(std::string_view text) {
  const std::optional<double> hours = hours_east(text);
  if (!hours) return TimeZone::named(text).name();
  constexpr double kHoursInWeek = 168;
  if (std::abs(*hours) >= kHoursInWeek) return std::nullopt;
  const std::int64_t seconds = std::lround(std::abs(*hours) * 3600);
  std::string offset = fmt::format("{:02}", seconds / 3600);
  if (seconds % 3600 != 0) offset += fmt::format(":{:02}", seconds / 60 % 60);
  if (seconds % 60 != 0) offset += fmt::format(":{:02}", seconds % 60);
  // A POSIX zone counts hours to the west, so its sign is the opposite of its label's.
  return TimeZone::named(fmt::format("<{0}{2}>{1}{2}", *hours < 0 ? '-' : '+', *hours < 0 ? '+' : '-', offset)).name();
}

constexpr bool kReported = true;

constexpr auto kSettingDefinitions = [] {
  using enum SettingKind;
  return std::to_array<SettingDefinition>({
      {"application_name", Honoured, "", as_application_name, kReported},
      {"client_encoding", Honoured, "UTF8", as_encoding, kReported},
      {"extra_float_digits", Honoured, "1", as_float_digits},
      {"search_path", Honoured, "\"$user\", public", as_search_path, kReported},
      {"statement_timeout", Honoured, "0", as_duration},
      {"TimeZone", Honoured, "UTC", as_time_zone, kReported},

      {"array_nulls", Fixed, "on", as_boolean},
      {"backslash_quote", Fixed, "safe_encoding"},
      {"bytea_output", Fixed, "hex"},
      {"DateStyle", Fixed, "ISO, MDY", as_date_style, kReported},
      {"default_transaction_isolation", Fixed, "read committed", as_isolation_level},
      {"default_transaction_read_only", Fixed, "on", as_read_only, kReported},
      {"IntervalStyle", Fixed, "postgres", nullptr, kReported},
      {"lc_monetary", Fixed, "C", as_plain_locale},
      {"lc_numeric", Fixed, "C", as_plain_locale},
      {"lc_time", Fixed, "C", as_plain_locale},
      {"quote_all_identifiers", Fixed, "off", as_boolean},
      {"role", Fixed, "none", as_no_role},
      {"row_security", Fixed, "on", as_boolean},
      {"session_authorization", Fixed, "", as_no_user, kReported},
      {"standard_conforming_strings", Fixed, "on", as_boolean, kReported},
      {"timezone_abbreviations", Fixed, "Default"},
      {"transaction_isolation", Fixed, "read committed", as_isolation_level},
      {"transaction_read_only", Fixed, "on", as_read_only},
      {"transform_null_equals", Fixed, "off", as_boolean},

      {"check_function_bodies", Ignored, "on", as_boolean},
      {"client_connection_check_interval", Ignored, "0", as_duration},
      {"client_min_messages", Ignored, "notice"},
      {"cursor_tuple_fraction", Ignored, "0.1"},
      {"default_table_access_method", Ignored, "heap"},
      {"default_tablespace", Ignored, ""},
      {"default_transaction_deferrable", Ignored, "off", as_boolean},
      {"effective_cache_size", Ignored, "4GB"},
      {"enable_bitmapscan", Ignored, "on", as_boolean},
      {"enable_hashagg", Ignored, "on", as_boolean},
      {"enable_hashjoin", Ignored, "on", as_boolean},
      {"enable_indexonlyscan", Ignored, "on", as_boolean},
      {"enable_indexscan", Ignored, "on", as_boolean},
      {"enable_material", Ignored, "on", as_boolean},
      {"enable_mergejoin", Ignored, "on", as_boolean},
      {"enable_nestloop", Ignored, "on", as_boolean},
      {"enable_seqscan", Ignored, "on", as_boolean},
      {"enable_sort", Ignored, "on", as_boolean},
      {"escape_string_warning", Ignored, "on", as_boolean},
      {"from_collapse_limit", Ignored, "8"},
      {"geqo", Ignored, "on", as_boolean},
      {"idle_in_transaction_session_timeout", Ignored, "0", as_duration},
      {"idle_session_timeout", Ignored, "0", as_duration},
      {"jit", Ignored, "off", as_boolean},
      {"join_collapse_limit", Ignored, "8"},
      {"lc_messages", Ignored, "C"},
      {"lock_timeout", Ignored, "0", as_duration},
      {"maintenance_work_mem", Ignored, "64MB"},
      {"max_parallel_workers_per_gather", Ignored, "2"},
      {"plan_cache_mode", Ignored, "auto"},
      {"random_page_cost", Ignored, "4"},
      {"seq_page_cost", Ignored, "1"},
      {"synchronize_seqscans", Ignored, "on", as_boolean},
      {"synchronous_commit", Ignored, "on"},
      {"tcp_keepalives_count", Ignored, "0"},
      {"tcp_keepalives_idle", Ignored, "0"},
      {"tcp_keepalives_interval", Ignored, "0"},
      {"temp_buffers", Ignored, "8MB"},
      {"transaction_deferrable", Ignored, "off", as_boolean},
      {"transaction_timeout", Ignored, "0", as_duration},
      {"work_mem", Ignored, "4MB"},
      {"xmloption", Ignored, "content"},

      {"block_size", ReadOnly, "8192"},
      {"in_hot_standby", ReadOnly, "off", nullptr, kReported},
      {"integer_datetimes", ReadOnly, "on", nullptr, kReported},
      {"is_superuser", ReadOnly, "off", nullptr, kReported},
      {"lc_collate", ReadOnly, "C"},
      {"lc_ctype", ReadOnly, "C.UTF-8"},
      {"max_function_args", ReadOnly, "100"},
      {"max_identifier_length", ReadOnly, "63"},
      {"max_index_keys", ReadOnly, "32"},
      {"max_prepared_transactions", ReadOnly, "0"},
      {"server_encoding", ReadOnly, "UTF8", nullptr, kReported},
      {"server_version", ReadOnly, kServerVersion, nullptr, kReported},
      {"server_version_num", ReadOnly, "180000"},
  });
}();
static_assert(kServerVersion == "18.0", "server_version_num must agree");

// Takes a name in double quotes off the front of the text.
std::optional<std::string> take_quoted_name(std::string_view& text) {
  std::string name;
  while (true) {
    const std::size_t end = text.find('"', 1);
    if (end == std::string_view::npos) return std::nullopt;
    name += text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    if (!text.starts_with('"')) return name;
    name += '"';
  }
}

std::optional<std::string> take_bare_name(std::string_view& text) {
  const std::string_view name = text.substr(0, text.find_first_of(", \t\n\r\f\v"));
  text.remove_prefix(name.size());
  return name.empty() ? std::nullopt : std::optional(base::lower(name));
}

}  // namespace

std::string SettingDefinition::accept(std::string_view value) const {
  if (kind == SettingKind::ReadOnly)
    fail_sql(sqlstate::kCannotChangeParameter, "parameter \"{}\" cannot be changed", name);
  const Normalized normalized = normalize == nullptr ? Normalized(value) : normalize(value);
  if (!normalized)
    fail_sql(sqlstate::kInvalidParameterValue, R"(invalid value for parameter "{}": "{}")", name, base::excerpt(value));
  if (kind != SettingKind::Fixed) return *normalized;
  if (base::lower(*normalized) != base::lower(default_value))
    fail_unsupported(R"(parameter "{}" can only be "{}" on this server)", name, default_value);
  return std::string(default_value);
}

std::span<const SettingDefinition> setting_definitions() { return kSettingDefinitions; }

std::map<std::string, std::string> with_defaults(std::map<std::string, std::string> settings) {
  for (const SettingDefinition& definition : setting_definitions())
    settings.emplace(definition.name, definition.default_value);
  return settings;
}

const SettingDefinition* find_setting(std::string_view name) {
  static const auto by_name = [] {
    std::map<std::string, const SettingDefinition*> index;
    for (const SettingDefinition& definition : kSettingDefinitions) index[base::lower(definition.name)] = &definition;
    return index;
  }();
  const auto found = by_name.find(base::lower(name));
  return found == by_name.end() ? nullptr : found->second;
}

std::optional<bool> parse_boolean(std::string_view text) {
  const std::string word = base::lower(text);
  const auto abbreviates = [&](std::string_view whole) { return !word.empty() && whole.starts_with(word); };
  if (abbreviates("true") || abbreviates("yes") || word == "on" || word == "1") return true;
  if (abbreviates("false") || abbreviates("no") || word == "off" || word == "of" || word == "0") return false;
  return std::nullopt;
}

std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  text = base::trim(text);
  const std::optional<double> number = take_setting_number(text);
  const std::string_view unit_name = text.empty() ? "ms" : base::trim(text);
  const auto* unit = base::find_by(kTimeUnits, &std::pair<std::string_view, double>::first, unit_name);
  if (!number || unit == nullptr || *number < 0 || *number * unit->second > INT32_MAX) return std::nullopt;
  return std::chrono::milliseconds(std::llrint(*number * unit->second));
}

std::optional<std::vector<std::string>> parse_name_list(std::string_view text) {
  std::vector<std::string> names;
  text = base::trim(text);
  if (text.empty()) return names;
  while (true) {
    std::optional<std::string> name = text.starts_with('"') ? take_quoted_name(text) : take_bare_name(text);
    if (!name) return std::nullopt;
    names.push_back(std::move(*name));
    text = base::trim(text);
    if (text.empty()) return names;
    if (text[0] != ',') return std::nullopt;
    text = base::trim(text.substr(1));
  }
}

std::string supported_encoding(std::string_view name) {
  std::string key = base::lower(name);
  std::erase_if(key, [](char c) { return !base::is_letter(c) && !base::is_digit(c); });
  if (key == "utf8" || key == "unicode") return "UTF8";
  // This asks for no conversion.
  if (key == "sqlascii") return "SQL_ASCII";
  fail_unsupported("the encoding \"{}\" is not supported; use UTF8", base::excerpt(name));
}

void fail_isolation_level() {
  fail_unsupported("only READ COMMITTED is supported, since each statement reads the latest commit");
}

std::string quote_name(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string quote_name_if_needed(std::string_view name) {
  const bool is_plain = !name.empty() && !base::is_digit(name[0]) && std::ranges::all_of(name, base::is_word_char) &&
                        name == base::lower(name);
  return is_plain ? std::string(name) : quote_name(name);
}

}  // namespace stipule::postgres::session
