// Parses the values of flags that take names. `a,b` must never silently become one name.
#pragma once

#include <string>
#include <vector>

namespace stipule::cli {

std::vector<std::string> split_on_commas(const std::string& text);
// Splits a list of names. Refuses an empty name, and a space beside a comma: "Acme, Inc" could be one name or two.
std::vector<std::string> parse_name_list(const std::string& flag, const std::string& text);
// Checks the value of a flag that takes one name: refuses `a,b`, and accepts "Acme, Inc".
void require_one_name(const std::string& flag, const std::string& text);

}  // namespace stipule::cli
