// Translates RE2's regular expressions to Java's, which Spark runs.
#pragma once

#include <string>
#include <string_view>

namespace stipule::spark {

// The pattern of `is_email`, in a form in which Java never backtracks.
constexpr std::string_view kEmailPattern = R"([^@\s]+@[^@\s][^@\s.]*\.[^@\s]+)";

// SQL for whether a valid RE2 pattern is found in the text. Throws UnsupportedOnSpark if Java could answer otherwise,
// or could run out of stack.
std::string regex_search_sql(const std::string& sql, std::string_view pattern);
// As `regex_search_sql`, but the pattern must match the whole text.
std::string regex_match_sql(const std::string& sql, std::string_view pattern);

}  // namespace stipule::spark
