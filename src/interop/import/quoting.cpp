#include "interop/import/quoting.hpp"

#include "base/strings.hpp"
#include "datapackage/descriptor/json_text.hpp"

namespace stipule::interop {
namespace {

// Escapes each character that YAML bars or takes for a line's end. CEL and YAML spell these escapes alike.
std::string without_controls(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, std::max<std::size_t>(base::first_characters(text, 1).size(), 1));
    text.remove_prefix(character.size());
    const auto first = static_cast<unsigned char>(character[0]);
    std::uint32_t code = character.size() == 1 ? first : first & (0x7fU >> character.size());
    for (const char byte : character.substr(1)) code = (code << 6U) | (static_cast<unsigned char>(byte) & 0x3fU);
    const bool is_barred = code < 0x20 || (code >= 0x7f && code <= 0x9f) ||
                           base::is_any_of(code, 0x2028U, 0x2029U, 0xfeffU, 0xfffeU, 0xffffU);
    safe += code == '\n' ? "\\n" : is_barred ? fmt::format("\\u{:04x}", code) : std::string(character);
  }
  return safe;
}

std::string enclosed(std::string_view text, char quote, char escape, std::string_view special) {
  std::string result(1, quote);
  for (const char c : text) {
    if (base::contains(special, c)) result += escape;
    result += c;
  }
  return result + quote;
}

std::string yaml_text(const std::string& text) {
  const auto is_plain = [](char c) { return base::is_word_char(c) || base::is_any_of(c, '/', '.', '-', ' '); };
  const bool is_keyword =
      base::is_any_of(base::lower(text), "true", "false", "null", "yes", "no", "on", "off", "y", "n");
  if (!text.empty() && base::is_letter(text[0]) && text.back() != ' ' && std::ranges::all_of(text, is_plain) &&
      !is_keyword)
    return text;
  if (text.find_first_of("\\\"") != std::string::npos && without_controls(text) == text)
    return enclosed(text, '\'', '\'', "'");
  return without_controls(enclosed(text, '"', '\\', "\\\""));
}

}  // namespace

std::string slug(std::string_view text) {
  std::string result;
  for (const char c : base::lower(text)) {
    if (base::is_letter(c) || base::is_digit(c)) {
      result += c;
    } else if (!result.empty() && result.back() != '_') {
      result += '_';
    }
  }
  if (result.ends_with('_')) result.pop_back();
  return result;
}

std::string cel_field(std::string_view column, std::string_view space) {
  const bool is_plain = !column.empty() && !base::is_digit(column[0]) &&
                        std::ranges::all_of(column, base::is_word_char) &&
                        !base::is_any_of(column, "in", "true", "false", "null");
  return fmt::format("{}.{}", space, is_plain ? std::string(column) : enclosed(column, '`', '`', "`"));
}

std::string cel_text(std::string_view text) { return without_controls(enclosed(text, '\'', '\\', "\\'")); }

std::string cel_matches(std::string_view value, std::string_view pattern) {
  const bool reads_better_raw =
      base::contains(pattern, '\\') && !base::contains(pattern, '"') && without_controls(pattern) == pattern;
  return fmt::format("{}.matches({})", value, reads_better_raw ? fmt::format("r\"{}\"", pattern) : cel_text(pattern));
}

std::string yaml_value(const base::Json& value) {
  if (value.is_string()) return yaml_text(value.get<std::string>());
  if (!value.is_structured()) return datapackage::plain_text(value);
  std::vector<std::string> parts;
  for (const auto& [key, each] : value.items())
    parts.push_back((value.is_object() ? yaml_text(key) + ": " : "") + yaml_value(each));
  return value.is_object() ? fmt::format("{{{}}}", fmt::join(parts, ", "))
                           : fmt::format("[{}]", fmt::join(parts, ", "));
}

std::string yaml_comment(std::string_view text) { return "# " + without_controls(base::printable(text)); }

}  // namespace stipule::interop
