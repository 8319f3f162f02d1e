// From RE2's patterns to Java's, which Spark runs.
#pragma once

#include <string>
#include <string_view>

namespace stipule::spark {

// What `is_email` takes, in a form that leaves Java no choice to go back on.
constexpr std::string_view kEmailPattern = R"([^@\s]+@[^@\s][^@\s.]*\.[^@\s]+)";

// SQL for whether a sound RE2 pattern is found in the text. Throws Beyond if Java could answer otherwise, or could run
// out of stack.
std::string finds(const std::string& sql, std::string_view pattern);
// The same, for the whole of the text.
std::string matches_whole(const std::string& sql, std::string_view pattern);

}  // namespace stipule::spark
