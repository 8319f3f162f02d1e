// Sets of characters: what RE2 takes a class to hold, and how Java is told so.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace stipule::spark {

// Ranges of code points, in order, with both ends inside.
using Characters = std::vector<std::pair<char32_t, char32_t>>;

// Stands for a backslash in a pattern for Java, since Spark reads those by a setting.
constexpr char kBackslash = '~';

// `source` is a pattern of one character. RE2 is asked, as Java's tables and its case folding are not the same.
Characters matched_by(const std::string& source);
Characters united(Characters first, const Characters& second);
bool overlap(const Characters& first, const Characters& second);
std::string java_class(const Characters& characters);

}  // namespace stipule::spark
