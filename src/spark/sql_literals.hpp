// Names, types and values in Spark SQL. Each means the same whatever the session's ANSI mode, time zone, string
// escapes and variables are.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "cel/sql_types.hpp"

namespace stipule::spark {

using StringList = std::vector<std::string>;

// Thrown for something that Spark cannot do exactly.
struct UnsupportedOnSpark : Error {
  explicit UnsupportedOnSpark(const std::string& cause) : Error(ErrorCode::Refused, cause) {}
};

[[noreturn]] inline void fail_unsupported(const std::string& what, const ErrorDetails& details,
                                          std::string_view cause) {
  throw Error(ErrorCode::Refused, fmt::format("Spark cannot enforce {}: {}", what, cause), details);
}

// Runs the work, and turns an UnsupportedOnSpark into a refusal that names `what`.
template <class Work>
auto with_refusal_context(const std::string& what, const ErrorDetails& details, const Work& work) {
  try {
    return work();
  } catch (const UnsupportedOnSpark& unsupported) {
    fail_unsupported(what, details, unsupported.what());
  }
}

std::string quote_name(std::string_view name);
std::string text_literal(std::string_view text);
std::string double_literal(double value);
std::string decimal_literal(__int128 unscaled, int scale);
// A literal of the type that `rule_value_type` gives.
std::string value_literal(const cel::Type& type, const cel::Value& value);
// A value as a partition's folder spells it, of the type that `stored_type` gives.
std::string stored_literal(const cel::ColumnType& type, const std::optional<std::string>& text);

std::string cast(std::string_view sql, std::string_view type);
// `sql` where the condition is true, and otherwise null.
std::string case_when(std::string_view condition, std::string_view sql);
std::string all_of(const StringList& conditions);
// Binds a value for a body that uses it several times. Pasting a long one would double the text at each level.
std::string let_bind(const std::string& sql, const std::function<std::string(const std::string&)>& body);

// Whether Spark can read such a column at all.
bool has_spark_type(const cel::ColumnType& type);
// Throws UnsupportedOnSpark if it cannot.
void require_spark_type(const cel::ColumnType& type);
// The type that Spark reads from Parquet. Durations, and timestamps in nanoseconds, are counts of their unit.
std::string stored_type(const cel::ColumnType& type);
std::string rule_value_type(const cel::Type& type);

// Converts a stored column to the type in which rules hold it.
std::string widen(const std::string& sql, const cel::ColumnType& type);
// Converts a rule's value to the type that a caller sees. A value that does not fit is null.
std::string narrow(const std::string& sql, const cel::ColumnType& type, cel::ValueForm form);
// As cel::convert_stored_sql and cel::struct_sql.
std::string convert_stored(const std::string& sql, const cel::ColumnType& stored, const cel::ColumnType& declared,
                           cel::ValueForm form);
std::string struct_of(const std::string& sql, const cel::ColumnType& type,
                      const std::function<std::string(const cel::Field&)>& field_sql);

constexpr std::string_view kZonelessEpoch = "TIMESTAMP_NTZ '1970-01-01 00:00:00'";
std::string micros_of_interval(const std::string& sql);

// Rounds down. `unit` is positive.
std::string floor_divide(const std::string& sql, std::int64_t unit);

}  // namespace stipule::spark
