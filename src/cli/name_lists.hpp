// Flags that take names, where `a,b` must never silently become one name.
#pragma once

#include <string>
#include <vector>

namespace stipule::cli {

std::vector<std::string> split_names(const std::string& text);
// The same, but it refuses an empty name, and a space beside a comma: "Acme, Inc" could be one name or two.
std::vector<std::string> names_in(const std::string& flag, const std::string& text);
// For a flag that takes one name. It refuses `a,b`, and takes "Acme, Inc".
void require_one_name(const std::string& flag, const std::string& text);

}  // namespace stipule::cli
