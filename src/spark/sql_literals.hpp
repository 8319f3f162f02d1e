// Names, types and values in Spark SQL. Each means the same whatever the session's ANSI mode, time zone, string
// escapes and variables are.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "cel/types.hpp"

namespace stipule::spark {

using Names = std::vector<std::string>;

// Something that Spark cannot do exactly.
struct Beyond : Error {
  explicit Beyond(const std::string& cause) : Error(ErrorKind::Refused, cause) {}
};

// Says in a refusal what the work was for.
template <class Work>
auto about(const std::string& what, const ErrorDetails& details, const Work& work) {
  try {
    return work();
  } catch (const Beyond& beyond) {
    throw Error(ErrorKind::Refused, fmt::format("Spark cannot enforce {}: {}", what, beyond.what()), details);
  }
}

std::string quote_name(std::string_view name);
std::string text_literal(std::string_view text);
std::string double_literal(double value);
std::string decimal_literal(__int128 unscaled, int scale);
// Of the type that `held_type` gives.
std::string value_literal(const cel::Type& type, const cel::Value& value);
// A value as a partition's folder spells it, of the type that `stored_type` gives.
std::string stored_literal(const cel::ColumnType& type, const std::optional<std::string>& text);

std::string cast(std::string_view sql, std::string_view type);
// `sql` where the condition is true, and otherwise null.
std::string when(std::string_view condition, std::string_view sql);
std::string all_of(const Names& conditions);
// For a body that uses a value several times. Pasting a long one would double the text at each level.
std::string with(const std::string& sql, const std::function<std::string(const std::string&)>& body);

// Whether Spark can read such a column at all.
bool has_type(const cel::ColumnType& type);
// What Spark reads from Parquet. Durations, and timestamps in nanoseconds, are counts of their unit.
std::string stored_type(const cel::ColumnType& type);
std::string held_type(const cel::Type& type);

// From how a column is stored to how rules hold it.
std::string widen(const std::string& sql, const cel::ColumnType& type);
// From how rules hold a value to how a caller sees it. One that does not fit is null.
std::string narrow(const std::string& sql, const cel::ColumnType& type);
std::string expose_stored(const std::string& sql, const cel::ColumnType& stored, const cel::ColumnType& declared);

// Rounds down. `unit` is positive.
std::string floor_divide(const std::string& sql, std::int64_t unit);

}  // namespace stipule::spark
