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

// The first element whose member equals `value`, or null.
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
constexpr bool is_word(char c) { return is_digit(c) || is_letter(c) || c == '_'; }
constexpr bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; }
constexpr bool is_continuation_byte(char c) { return (static_cast<unsigned char>(c) & 0xc0U) == 0x80; }

// ASCII only.
std::string lower(std::string_view text);
std::string upper(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);

bool is_utf8(std::string_view text);
void append_utf8(std::string& out, char32_t code_point);
// These count code points, of valid UTF-8.
std::size_t character_count(std::string_view text);
std::string_view first_characters(std::string_view text, std::size_t count);

// With control characters spelled out, so that users' text cannot drive a terminal.
std::string printable(std::string_view text);
// Printable, and cut to a length that suits a message.
std::string excerpt(std::string_view text);
// An excerpt in backquotes; and several, with commas between them.
std::string shown(std::string_view text);
std::string listed(const std::vector<std::string>& names);
// "1 row", "2 rows".
std::string counted(long long count, std::string_view noun);

std::string hex(std::string_view bytes);
std::optional<std::string> unhex(std::string_view digits);
// Leaves letters, digits and `-_.` as they are, so the result is one path component.
std::string percent_encode(std::string_view text);
std::string percent_decode(std::string_view text);

// "did you mean `x`?" for the candidate nearest to `word`, or nothing when none is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);
// The same, as a clause to append to a message.
std::string suggestion_clause(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace stipule::base
