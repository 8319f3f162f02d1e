#include "base/json_cursor.hpp"

#include <charconv>

#include "base/json.hpp"
#include "base/strings.hpp"

namespace stipule::base {

void JsonCursor::fail() const { fail_damaged(path_, "it is not the JSON that was written"); }

char JsonCursor::peek() {
  while (!rest_.empty() && is_space(rest_[0])) rest_.remove_prefix(1);
  if (rest_.empty()) fail();
  return rest_[0];
}

bool JsonCursor::next(char opener, char closer) {
  const char mark = peek();
  if (!is_any_of(mark, opener, closer, ',')) fail();
  rest_.remove_prefix(1);
  if (mark != opener || peek() != closer) return mark != closer;
  rest_.remove_prefix(1);
  return false;
}

bool JsonCursor::next_member(std::string& name) {
  if (!next('{', '}')) return false;
  read(name);
  if (peek() != ':') fail();
  rest_.remove_prefix(1);
  return true;
}

std::size_t JsonCursor::lines_left() const {
  std::size_t lines = 0;
  for (std::size_t at = rest_.find('\n'); at != std::string_view::npos; at = rest_.find('\n', at + 1)) ++lines;
  return lines;
}

bool JsonCursor::is_at_text() { return peek() == '"'; }

bool JsonCursor::take_null() { return peek() == 'n' && skip() == "null"; }

std::string_view JsonCursor::quoted() {
  if (!is_at_text()) fail();
  std::size_t end = 0;
  do {
    end = rest_.find('"', end + 1);
    if (end == std::string_view::npos) fail();
    // A quote is escaped if an odd number of backslashes come before it.
  } while (rest_[end - 1] == '\\' && (end - rest_.find_last_not_of('\\', end - 1)) % 2 == 0);
  const std::string_view json = rest_.substr(0, end + 1);
  rest_.remove_prefix(json.size());
  return json;
}

void JsonCursor::read(std::string& text) {
  const std::string_view json = quoted();
  if (json.find('\\') == std::string_view::npos) {
    text.assign(json.substr(1, json.size() - 2));
  } else {
    decode_checked(path_, [&] { Json::parse(json).get_to(text); });
  }
}

std::string JsonCursor::text() {
  std::string text;
  read(text);
  return text;
}

template <class Number>
Number JsonCursor::number() {
  peek();
  Number value{};
  const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
  if (error != std::errc()) fail();
  rest_ = {end, rest_.end()};
  return value;
}

std::int64_t JsonCursor::integer() { return number<std::int64_t>(); }

double JsonCursor::real() { return number<double>(); }

std::string_view JsonCursor::skip() {
  peek();
  const char* const start = rest_.data();
  for (std::size_t depth = 0; !rest_.empty() && (depth > 0 || !is_any_of(rest_[0], ',', ']', '}', '\n'));) {
    if (rest_[0] == '"') {
      quoted();
      continue;
    }
    if (is_any_of(rest_[0], '[', '{')) ++depth;
    if (is_any_of(rest_[0], ']', '}')) --depth;
    rest_.remove_prefix(1);
  }
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the end is given.
  return {start, rest_.data()};
}

}  // namespace stipule::base
