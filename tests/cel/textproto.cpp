#include "textproto.hpp"

#include <charconv>
#include <stdexcept>

#include "base/strings.hpp"

namespace stipule::test {
namespace {

class Reader {
 public:
  explicit Reader(std::string_view source) : rest_(source) {}

  std::vector<Proto> fields() {
    std::vector<Proto> all;
    while (peek() != '\0' && !accept('}')) {
      Proto& field = all.emplace_back(word());
      accept(':');
      if (accept('{')) {
        field.fields = fields();
      } else if (!at_quote()) {
        field.text = word();
      }
      while (at_quote()) field.text += quoted();
      accept(',');
    }
    return all;
  }

 private:
  char peek() {
    while ((rest_ = base::trim(rest_)).starts_with('#')) take(rest_.find('\n'));
    return rest_.empty() ? '\0' : rest_[0];
  }

  bool at_quote() { return base::is_any_of(peek(), '"', '\''); }

  bool accept(char symbol) { return peek() == symbol && !take(1).empty(); }

  std::string_view take(std::size_t count) {
    if (count == 0 || rest_.empty()) throw std::runtime_error("bad text at: " + base::excerpt(rest_));
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string word() { return std::string(take(rest_.find_first_of(" \n:{},"))); }

  std::string quoted() {
    const char quote = take(1)[0];
    std::string text;
    for (char c = take(1)[0]; c != quote; c = take(1)[0]) text += c == '\\' ? escaped() : std::string(1, c);
    return text;
  }

  char32_t number(std::size_t most_digits, int radix) {
    const std::string_view digits = rest_.substr(0, most_digits);
    unsigned value = 0;
    take(static_cast<std::size_t>(std::from_chars(digits.begin(), digits.end(), value, radix).ptr - digits.begin()));
    return value;
  }

  std::string escaped() {
    constexpr std::string_view kLetters = "abfnrtv";
    constexpr std::string_view kControls = "\a\b\f\n\r\t\v";
    if (base::is_digit(rest_.at(0))) return {static_cast<char>(number(3, 8))};
    const char letter = take(1)[0];
    if (letter == 'x') return {static_cast<char>(number(2, 16))};
    if (base::contains(kLetters, letter)) return {kControls[kLetters.find(letter)]};
    if (letter != 'u' && letter != 'U') return {letter};
    std::string text;
    base::append_utf8(text, number(letter == 'u' ? 4 : 8, 16));
    return text;
  }

  std::string_view rest_;
};

}  // namespace

const Proto* Proto::find(std::string_view field) const { return base::find_by(fields, &Proto::name, field); }

const Proto& Proto::at(std::string_view field) const {
  const Proto* found = find(field);
  if (found == nullptr) throw std::runtime_error("`" + name + "` has no field `" + std::string(field) + "`");
  return *found;
}

Proto parse_textproto(std::string_view source) { return {.fields = Reader(source).fields()}; }

}  // namespace stipule::test
