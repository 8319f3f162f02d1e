// Users' names and values, written into CEL and YAML so that they stay text.
#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"

namespace stipule::interop {

// The text in lower case, with `_` for each run of characters that are not ASCII letters or digits, and none at the
// ends.
std::string slug(std::string_view text);

// `row.x`, or with another `space` such as `dataset`.
std::string cel_field(std::string_view column, std::string_view space = "row");
std::string cel_text(std::string_view text);
// A test of whether the pattern is found in `value`.
std::string cel_matches(std::string_view value, std::string_view pattern);

// The value on one line, in YAML's flow style.
std::string yaml_value(const base::Json& value);
std::string yaml_comment(std::string_view text);

}  // namespace stipule::interop
