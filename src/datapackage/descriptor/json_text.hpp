// Parses untrusted JSON and YAML under limits, and writes JSON back without rounding its numbers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/bounded_json.hpp"

namespace stipule::datapackage {

using base::Json;

using text::kMaxJsonDepth;
using text::kMaxJsonKeys;

// Parses JSON. A number that a double would round is kept as its digits, in a binary value. Errors name `name` and the
// line.
Json parse_document(std::string_view text, const std::string& name);
// `AsWritten` also keeps the digits of a number such as 1.10, which may be meant as text.
enum class YamlNumbers : std::uint8_t { AsValues, AsWritten };
Json parse_yaml_document(const std::string& text, const std::string& name, YamlNumbers numbers = YamlNumbers::AsValues);
// Returns nothing unless the text is JSON within the limits.
std::optional<Json> parse_cell(std::string_view text);
// Whether the text is well-formed JSON that is too deep or has too many keys.
bool is_past_json_limits(std::string_view text);

// Returns the same text for equal values: keys are sorted, and 1.0 is 1.
std::string canonical_json(const Json& value);
// Returns null if `object` is not an object, lacks the key, or holds null there.
const Json* member(const Json& object, std::string_view key);
// Returns an empty string if the member is absent or is not a string.
std::string text_member(const Json& object, std::string_view key);
// Returns a string's contents, and any other value as compact JSON.
std::string plain_text(const Json& value);
// Returns indented JSON with a final newline, for a file.
std::string document_text(const Json& value);

}  // namespace stipule::datapackage
