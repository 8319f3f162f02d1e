// JSON that users wrote.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.hpp"

namespace stipule::datapackage {

using base::Json;

constexpr std::size_t kDeepestJson = 64;
constexpr std::size_t kMostJsonKeys = 10'000;

// A number that a double would round is kept as its digits, in a binary value. `name` is for errors, which give the
// line.
Json parse_document(std::string_view text, const std::string& name);
// `AsSpelt` also keeps the digits of a number such as 1.10, which may be meant as text.
enum class Numbers : std::uint8_t { AsValues, AsSpelt };
Json parse_yaml_document(const std::string& text, const std::string& name, Numbers numbers = Numbers::AsValues);
// Empty unless it is JSON within the limits.
std::optional<Json> parse_cell(std::string_view text);
// Whether it is well formed, but too deep or with too many keys.
bool is_past_json_limits(std::string_view text);

// The same for equal values: keys are sorted, and 1.0 is 1.
std::string canonical(const Json& value);
// Null if `object` is not one, or lacks the key, or holds null there.
const Json* member(const Json& object, std::string_view key);
// Empty if it is absent or not text.
std::string text_member(const Json& object, std::string_view key);
// A string as it is, and anything else as JSON.
std::string plain_text(const Json& value);
// Indented, for a file.
std::string document_text(const Json& value);

}  // namespace stipule::datapackage
