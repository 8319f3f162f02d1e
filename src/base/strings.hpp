// Small helpers for ranges, ASCII and UTF-8 text, and the quoting of names in messages.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stipule::base {

template <class T, class... Options>
constexpr bool is_any_of(const T& value, const Options&... options) {
  return ((value == options) || ...);
}

template <class Range, class T>
bool contains(const Range& range, const T& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

// Returns the first element whose member equals `value`, or null.
template <class Range, class Member, class T>
auto find_by(Range& range, Member member, const T& value) -> decltype(&*range.begin()) {
  for (auto& element : range) {
    if (element.*member == value) return &element;
  }
  return nullptr;
}

template <class Range, class Member>
std::vector<std::string> pluck(const Range& range, Member member) {
  std::vector<std::string> texts;
  texts.reserve(range.size());
  for (const auto& element : range) texts.emplace_back(element.*member);
  return texts;
}

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_word_char(char c) { return is_digit(c) || is_letter(c) || c == '_'; }
constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; }
constexpr bool is_continuation_byte(char c) { return (static_cast<unsigned char>(c) & 0xc0U) == 0x80; }

// These treat only ASCII letters and spaces specially.
std::string lower(std::string_view text);
std::string upper(std::string_view text);
std::string_view trim(std::string_view text);
std::string without_trailing_slashes(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
// An empty `old` is never found.
std::string replace_all(std::string_view text, std::string_view old, std::string_view replacement);

bool is_utf8(std::string_view text);
void append_utf8(std::string& out, char32_t code_point);
// These count code points, and need valid UTF-8.
std::size_t character_count(std::string_view text);
std::string_view first_characters(std::string_view text, std::size_t count);

// Escapes control characters and invalid UTF-8, so that a user's text cannot drive a terminal.
std::string printable(std::string_view text);
// Makes text printable, and truncates it to a length that suits a message.
std::string excerpt(std::string_view text);
// These put an excerpt in backquotes. The second joins several with commas.
std::string backquoted(std::string_view text);
std::string backquoted_list(const std::vector<std::string>& names);
// Gives UTF-8 as it is, and any other bytes as `printable` does.
inline std::string to_valid_utf8(std::string_view text) { return is_utf8(text) ? std::string(text) : printable(text); }
// A path is not cut short, since its end says most.
std::string backquoted_path(std::string_view path);
// Formats a count with its noun: "1 row", "2 rows".
std::string pluralize(long long count, std::string_view noun);

std::string hex(std::string_view bytes);
// Formats 16 bytes as a UUID is written.
std::string uuid_text(std::string_view bytes);
// The text must be a UUID.
std::string uuid_bytes(std::string text);
std::optional<std::string> unhex(std::string_view digits);
// Escapes all but letters, digits and `-_.`, so that the result is one path component.
std::string percent_encode(std::string_view text);
std::string percent_decode(std::string_view text);

// Returns "did you mean `x`?" for the candidate nearest to `word`, or an empty string if none is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);
// Returns the suggestion as a clause to append to a message.
std::string suggestion_clause(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace stipule::base
