// The functions of dates, times and intervals. DuckDB runs in UTC, whatever the session's zone, because a contract's
// rules run in the same plan. So each use of the zone is written out here.
#include <map>

#include "base/plugins/regex.hpp"
#include "base/strings.hpp"
#include "postgres/translate/casts.hpp"
#include "postgres/translate/functions.hpp"

namespace stipule::postgres {
namespace {

Term instant_at(std::int64_t micros) {
  return term_of(TypeId::Timestamptz, "pg_instant(make_timestamp(CAST({} AS BIGINT)), 'UTC')", micros);
}

template <TypeId Result>
Term transaction_time(Context& context, const Terms& arguments) {
  const auto digits = arguments.empty() ? -1 : arguments[0].integer_constant().value_or(-1);
  return cast(context, instant_at(context.request.session.transaction_start),
              Type{Result, false, static_cast<std::int32_t>(std::min<std::int64_t>(digits, 6))});
}

std::string unit_of(const std::string& written) {
  static const std::map<std::string, std::string> kSpellings = {{"y", "year"},           {"yr", "year"},
                                                                {"qtr", "quarter"},      {"mon", "month"},
                                                                {"w", "week"},           {"d", "day"},
                                                                {"h", "hour"},           {"hr", "hour"},
                                                                {"m", "minute"},         {"min", "minute"},
                                                                {"", "second"},          {"sec", "second"},
                                                                {"centurie", "century"}, {"millennia", "millennium"},
                                                                {"msec", "millisecond"}, {"usec", "microsecond"}};
  std::string unit = base::lower(written);
  if (unit == "ms" || unit == "us") return unit == "ms" ? "millisecond" : "microsecond";
  if (unit.empty()) return unit;
  if (unit.ends_with('s')) unit.pop_back();
  return kSpellings.contains(unit) ? kSpellings.at(unit) : unit;
}

Term whole_number(const std::string& sql, int digits) {
  return decimal_term(fmt::format("CAST({} AS DECIMAL({},0))", sql, digits), {digits, 0});
}

// A count of microseconds, in a unit that is 10 to the power of `scale` of them.
Term scaled_micros(const std::string& sql, int scale) {
  constexpr int kDigits = 19;
  if (scale == 0) return whole_number(sql, kDigits);
  return decimal_term(fmt::format("({} * 0.{:0>{}})", whole_number(sql, kDigits).sql, 1, scale),
                      {kDigits - scale, scale});
}

Term extract(Context& context, const Terms& arguments) {
  const Term& value = arguments[1];
  if (value.is(TypeId::Interval)) return term_of(TypeId::Numeric, "pg_interval_part({})", joined_sql(arguments));
  const auto field = constant_of(arguments[0], "the field to extract");
  if (!field) return null_term({TypeId::Numeric});
  const std::string unit = unit_of(*field);
  const std::string local = value.is(TypeId::Timestamptz) ? cast(context, value, TypeId::Timestamp).sql : value.sql;
  constexpr int kFieldDigits = 9;
  if (unit == "epoch" && value.is(TypeId::Date)) return whole_number(fmt::format("epoch_us({}) // 1000000", local), 18);
  if (unit == "epoch") return scaled_micros(fmt::format("epoch_us({})", value.sql), 6);
  const bool is_calendar_unit =
      base::is_any_of(unit, "millennium", "century", "quarter", "month", "week", "day", "dow", "isodow", "doy");
  // DuckDB has a year 0, which is 1 BC.
  if (base::is_any_of(unit, "year", "isoyear") && !value.is(TypeId::Time))
    return whole_number(fmt::format("{0}({1}) - CAST({0}({1}) < 1 AS BIGINT)", unit, local), kFieldDigits);
  if (unit == "decade" && !value.is(TypeId::Time))
    return whole_number(fmt::format("floor(year({}) * 0.1)", local), kFieldDigits);
  if ((is_calendar_unit && !value.is(TypeId::Time)) ||
      (base::is_any_of(unit, "hour", "minute") && !value.is(TypeId::Date)))
    return whole_number(fmt::format("date_part('{}', {})", unit, local), kFieldDigits);
  if (base::is_any_of(unit, "second", "millisecond", "microsecond") && !value.is(TypeId::Date))
    return scaled_micros(fmt::format("microsecond({})", local), unit == "second" ? 6 : unit == "millisecond" ? 3 : 0);
  if (base::is_any_of(unit, "timezone", "timezone_hour", "timezone_minute") && value.is(TypeId::Timestamptz)) {
    const char* part = unit == "timezone" ? "" : unit == "timezone_hour" ? " // 3600" : " // 60 % 60";
    return whole_number(fmt::format("(epoch_us({}) - epoch_us({})) // 1000000{}", local, value.sql, part),
                        kFieldDigits);
  }
  fail_unsupported("unit \"{}\" not supported for type {}", base::excerpt(*field), value.type.name());
}

Term date_part(Context& context, const Terms& arguments) {
  const Term value = arguments[1].is(TypeId::Date) ? cast(context, arguments[1], TypeId::Timestamp) : arguments[1];
  return cast(context, extract(context, {arguments[0], value}), TypeId::Float8);
}

Term date_trunc(Context& context, const Terms& arguments) {
  const Term& value = arguments[1];
  const std::string unit = unit_of(arguments[0].constant.value_or(""));
  // DuckDB's own is faster. Its centuries start a year early.
  const bool is_plain = base::is_any_of(unit, "year", "quarter", "month", "week", "day", "hour", "minute", "second");
  if (value.is(TypeId::Timestamptz) && !(is_plain && context.is_utc))
    return value.with_sql(fmt::format("pg_trunc_instant({}, {})", joined_sql(arguments), context.zone_sql));
  if (!is_plain)
    return value.with_sql(fmt::format("pg_local_time(pg_trunc_instant({}, pg_instant({}, 'UTC'), 'UTC'), 'UTC')",
                                      arguments[0].sql, value.sql));
  const Term local = term_of(TypeId::Timestamp, "CAST(date_trunc('{}', {}) AS TIMESTAMP)", unit,
                             cast(context, value, TypeId::Timestamp).sql);
  return cast(context, local, value.type.id);
}

Term date_bin(Context& /*context*/, const Terms& arguments) {
  const std::string start = fmt::format(
      "make_timestamp(epoch_us({1}) - ((epoch_us({1}) - epoch_us({2})) % {3} + {3}) % {3})", arguments[0].sql,
      arguments[1].sql, arguments[2].sql,
      fmt::format(
          "CASE WHEN year({0}) <> 0 OR month({0}) <> 0 OR epoch_us({0}) <= 0 THEN pg_fail('0A000', 'a stride must be "
          "positive, and have no months or years') ELSE epoch_us({0}) END",
          arguments[0].sql));
  return arguments[1].with_sql(arguments[1].is(TypeId::Timestamp) ? start
                                                                  : fmt::format("pg_instant({}, 'UTC')", start));
}

// Here an abbreviation is one fixed offset, and a bare number counts westwards.
Term at_time_zone(Context& /*context*/, const Terms& arguments) {
  static const std::map<std::string, std::string> kAbbreviations = {
      {"AEDT", "-11"}, {"AEST", "-10"}, {"AKDT", "8"}, {"AKST", "9"},  {"BST", "-1"}, {"CDT", "5"}, {"CEST", "-2"},
      {"CET", "-1"},   {"CST", "6"},    {"EDT", "4"},  {"EEST", "-3"}, {"EET", "-2"}, {"EST", "5"}, {"HST", "10"},
      {"JST", "-9"},   {"MDT", "6"},    {"MST", "7"},  {"PDT", "7"},   {"PST", "8"},  {"WET", "0"}, {"Z", "0"}};
  std::string name = base::upper(arguments[0].constant.value_or(""));
  if (kAbbreviations.contains(name)) name = kAbbreviations.at(name);
  const bool is_offset = !name.empty() && name.find_first_not_of("+-0123456789") == std::string::npos;
  const std::string zone = is_offset ? string_sql("UTC" + name) : arguments[0].sql;
  if (arguments[1].is(TypeId::Timestamp))
    return term_of(TypeId::Timestamptz, "pg_instant({}, {})", arguments[1].sql, zone);
  return term_of(TypeId::Timestamp, "pg_local_time({}, {})", arguments[1].sql, zone);
}

Term at_offset(Context& /*context*/, const Terms& arguments) {
  const std::string offset = fmt::format(
      "CASE WHEN year({0}) = 0 AND month({0}) = 0 AND day({0}) = 0 THEN to_seconds(epoch_us({0}) // 1000000) WHEN {0} "
      "IS "
      "NOT NULL THEN to_days(pg_fail('22023', 'a time zone cannot have months or days')) END",
      arguments[0].sql);
  if (arguments[1].is(TypeId::Timestamp))
    return term_of(TypeId::Timestamptz, "pg_instant({} - {}, 'UTC')", arguments[1].sql, offset);
  return term_of(TypeId::Timestamp, "(pg_local_time({}, 'UTC') + {})", arguments[1].sql, offset);
}

Term time_to_char(Context& /*context*/, const Terms& arguments) {
  static const auto kTimePatterns = compile_regex("(HH24|HH12|HH|MI|SS|MS|US|AM|PM|am|pm|FM|[ :.,-])*");
  if (!kTimePatterns->matches_whole(constant_of(arguments[1], "the format of a time").value_or("")))
    fail_unsupported("the format of a time may have only hours, minutes and seconds");
  return term_of(TypeId::Text, "pg_to_char(DATE '2000-01-01' + {})", joined_sql(arguments));
}

Term age_today(Context& context, const Terms& arguments) {
  const Term today = cast(context, transaction_time<TypeId::Date>(context, {}), arguments[0].type.id);
  return call_function(context, "age", {today, arguments[0]});
}

// PostgreSQL adds the step again and again, as DuckDB does. Days and months are those of the session's zone.
Term instant_series(Context& context, const Terms& arguments) {
  const std::string steps = fmt::format(
      "CASE WHEN year({0}) = 0 AND month({0}) = 0 AND day({0}) = 0 THEN 'UTC' WHEN hour({0}) = 0 AND minute({0}) = 0 "
      "AND microsecond({0}) = 0 THEN {1} ELSE "
      "CAST(pg_fail('0A000', 'outside UTC, a step cannot have both days and a time') AS VARCHAR) END",
      arguments[2].sql, context.zone_sql);
  const std::string zone = context.is_utc ? "'UTC'" : steps;
  return arguments[0].array(
      fmt::format("list_transform(generate_series(pg_local_time({0}, {3}), pg_local_time({1}, {3}), {2}), lambda _e: "
                  "pg_instant(_e, {3}))",
                  arguments[0].sql, arguments[1].sql, arguments[2].sql, zone));
}

}  // namespace

Overloads datetime_functions() {
  Overloads all = {
      {"now current_timestamp transaction_timestamp", "", transaction_time<TypeId::Timestamptz>},
      {"current_timestamp", "int4", transaction_time<TypeId::Timestamptz>},
      {"localtimestamp", "", transaction_time<TypeId::Timestamp>},
      {"localtimestamp", "int4", transaction_time<TypeId::Timestamp>},
      {"current_date", "", transaction_time<TypeId::Date>},
      {"localtime", "", transaction_time<TypeId::Time>},
      {"statement_timestamp clock_timestamp", "",
       [](Context& context, const Terms&) { return instant_at(context.request.session.statement_start); }},

      {"+", "date int4", "date", "{0} + {1}"},
      {"+", "int4 date", "date", "{1} + {0}"},
      {"-", "date int4", "date", "{0} - {1}"},
      {"-", "date date", "int4", "{0} - {1}"},
      {"+", "date time", "timestamp", "{0} + {1}"},
      {"+", "time date", "timestamp", "{1} + {0}"},
      {"+", "date interval", "timestamp", "{0} + {1}"},
      {"+", "interval date", "timestamp", "{1} + {0}"},
      {"-", "date interval", "timestamp", "{0} - {1}"},
      {"+", "timestamp interval", "timestamp", "{0} + {1}"},
      {"+", "interval timestamp", "timestamp", "{1} + {0}"},
      {"-", "timestamp interval", "timestamp", "{0} - {1}"},
      {"-", "timestamp timestamp", "interval", "{0} - {1}"},
      {"+", "timestamptz interval", "timestamptz", "pg_add_interval({0}, {1}, {zone})"},
      {"+", "interval timestamptz", "timestamptz", "pg_add_interval({1}, {0}, {zone})"},
      {"-", "timestamptz interval", "timestamptz", "pg_add_interval({0}, - {1}, {zone})"},
      {"-", "timestamptz timestamptz", "interval", "pg_local_time({0}, 'UTC') - pg_local_time({1}, 'UTC')"},
      {"+", "time interval", "time", "{0} + {1}"},
      {"+", "interval time", "time", "{1} + {0}"},
      {"-", "time interval", "time", "{0} - {1}"},
      {"-", "time time", "interval", "to_microseconds(epoch_us({0}) - epoch_us({1}))"},
      {"+", "interval interval", "interval", "{0} + {1}"},
      {"-", "interval interval", "interval", "{0} - {1}"},
      {"*", "interval float8", "interval", "pg_interval_multiply({0}, {1})"},
      {"*", "float8 interval", "interval", "pg_interval_multiply({1}, {0})"},
      {"/", "interval float8", "interval", "pg_interval_divide({0}, {1})"},

      {"date_trunc", "text timestamp", date_trunc},
      {"date_trunc", "text timestamptz", date_trunc},
      {"date_trunc", "text timestamptz text", "timestamptz", "pg_trunc_instant({0}, {1}, {2})"},
      {"date_trunc", "text interval", "interval", "pg_trunc_interval({0}, {1})"},
      {"date_bin", "interval timestamp timestamp", date_bin},
      {"date_bin", "interval timestamptz timestamptz", date_bin},
      {"timezone", "text timestamptz", at_time_zone},
      {"timezone", "text timestamp", at_time_zone},
      {"timezone", "interval timestamptz", at_offset},
      {"timezone", "interval timestamp", at_offset},
      {"make_interval", "int4 int4 int4 int4 int4 int4 float8", "interval",
       "to_years({0}) + to_months({1}) + to_weeks({2}) + to_days({3}) + to_hours({4}) + to_minutes({5}) + "
       "to_microseconds(CAST({6} * 1000000 AS BIGINT))"},
      {"age", "timestamp timestamp", "interval", "pg_age({0}, {1})"},
      {"age", "timestamptz timestamptz", "interval", "pg_age(pg_local_time({0}, {zone}), pg_local_time({1}, {zone}))"},
      {"age", "timestamp", age_today},
      {"age", "timestamptz", age_today},
      {"justify_days", "interval", "interval", "pg_justify('days', {0})"},
      {"justify_hours", "interval", "interval", "pg_justify('hours', {0})"},
      {"justify_interval", "interval", "interval", "pg_justify('interval', {0})"},
      {"isfinite", "date", "bool", "isfinite({0})"},
      {"isfinite", "timestamp", "bool", "isfinite({0})"},
      {"isfinite", "timestamptz", "bool", "isfinite({0})"},
      {"make_date", "int4 int4 int4", "date",
       "make_date(CASE WHEN {0} < 1 THEN pg_fail('22008', 'a year must be positive') ELSE {0} END, {1}, {2})"},
      {"make_time", "int4 int4 float8", "time", "make_time({0}, {1}, {2})"},
      {"make_timestamp", "int4 int4 int4 int4 int4 float8", "timestamp",
       "make_timestamp(CASE WHEN {0} < 1 THEN pg_fail('22008', 'a year must be positive') ELSE {0} END, {1}, {2}, {3}, "
       "{4}, {5})"},
      {"make_timestamptz", "int4 int4 int4 int4 int4 float8",
       [](Context& context, const Terms& x) {
         return cast(context, call_function(context, "make_timestamp", x), TypeId::Timestamptz);
       }},
      {"to_timestamp", "float8", "timestamptz",
       "pg_instant(make_timestamp(CAST(({0} - 946684800) * 1000000 AS BIGINT) + 946684800000000), 'UTC')"},
      {"to_timestamp", "text text", "timestamptz", "pg_to_timestamp({0}, {1}, {zone})"},
      {"to_date", "text text", "date", "pg_to_date({0}, {1})"},
      {"to_char", "timestamp text", "text", "pg_to_char({0}, {1})"},
      {"to_char", "timestamptz text", "text", "pg_to_char({0}, {1}, {zone})"},
      {"to_char", "time text", time_to_char},
      {"to_char", "numeric text", "text", "pg_to_char({0}, {1})"},
      {"to_char", "int4 text", "text", "pg_to_char(CAST({0} AS VARCHAR), {1})"},
      {"to_char", "int8 text", "text", "pg_to_char(CAST({0} AS VARCHAR), {1})"},
      {"to_char", "float4 text", "text", "pg_to_char(CAST({0} AS DOUBLE), {1}, 6)"},
      {"to_char", "float8 text", "text", "pg_to_char({0}, {1}, 15)"},
      {"setof:generate_series", "timestamp timestamp interval", "_timestamp", "generate_series({0}, {1}, {2})"},
      {"setof:generate_series", "timestamptz timestamptz interval", instant_series},
  };
  for (const std::string_view types :
       {"text date", "text time", "text timestamp", "text timestamptz", "text interval"}) {
    all.emplace_back("extract", types, extract);
    all.emplace_back("date_part", types, date_part);
  }
  return all;
}

}  // namespace stipule::postgres
