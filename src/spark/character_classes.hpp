// Character classes: finds the code points that a class matches in RE2, and writes them as a class for Java.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace stipule::spark {

// Ranges of code points, in order, with both ends inside.
using CodePointRanges = std::vector<std::pair<char32_t, char32_t>>;

// It stands for a backslash in a pattern for Java, since a Spark setting decides how a literal's backslashes are read.
constexpr char kBackslash = '~';

// `source` is a pattern of one character. RE2 is asked, as Java's tables and its case folding are not the same.
CodePointRanges matched_by(const std::string& source);
CodePointRanges union_of(CodePointRanges first, const CodePointRanges& second);
bool overlap(const CodePointRanges& first, const CodePointRanges& second);
std::string java_class(const CodePointRanges& characters);

}  // namespace stipule::spark
