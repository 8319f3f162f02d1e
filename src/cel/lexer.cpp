#include "cel/lexer.hpp"

#include <array>
#include <cctype>
#include <charconv>

#include <fmt/format.h>

#include "base/strings.hpp"

namespace stipule::cel {
namespace {

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  Token next() {
    skip_blanks_and_comments();
    start_ = at_;
    if (at_ == source_.size()) return token(TokenKind::End);
    if (base::is_digit(peek()) || (peek() == '.' && base::is_digit(peek(1)))) return number();
    if (take("`")) return quoted_name();
    while (base::is_word(peek())) ++at_;
    const std::string prefix = base::lower(taken());
    if (base::is_any_of(peek(), '\'', '"') && base::is_any_of(prefix, "", "r", "b", "rb", "br")) {
      return quoted(base::contains(prefix, 'r'), base::contains(prefix, 'b'));
    }
    return prefix.empty() ? symbol() : token(TokenKind::Name);
  }

 private:
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
  }
  [[nodiscard]] std::string_view taken() const { return source_.substr(start_, at_ - start_); }
  [[nodiscard]] Token token(TokenKind kind, Value value = {}, Kind literal_kind = Kind::Bool) const {
    return {kind, taken(), {start_, at_}, std::move(value), literal_kind};
  }
  [[noreturn]] void reject(const std::string& message, const std::string& help = {}) const {
    throw Fault{"Parse", message, help, {start_, std::max(at_, start_ + 1)}};
  }

  bool take(std::string_view text) {
    if (!source_.substr(at_).starts_with(text)) return false;
    at_ += text.size();
    return true;
  }

  void skip_blanks_and_comments() {
    while (true) {
      while (base::is_blank(peek())) ++at_;
      if (!take("//")) return;
      at_ = std::min(source_.find('\n', at_), source_.size());
    }
  }

  void skip_digits() {
    while (base::is_digit(peek())) ++at_;
  }

  Token number() {
    if (take("0x") || take("0X")) {
      while (std::isxdigit(static_cast<unsigned char>(peek())) != 0) ++at_;
      return whole_number(taken().substr(2), 16);
    }
    skip_digits();
    const std::size_t whole_end = at_;
    if (peek() == '.' && base::is_digit(peek(1))) {
      ++at_;
      skip_digits();
    }
    const std::size_t sign = base::is_any_of(peek(1), '+', '-') ? 1 : 0;
    if (base::is_any_of(peek(), 'e', 'E') && base::is_digit(peek(1 + sign))) {
      at_ += 1 + sign;
      skip_digits();
    }
    if (at_ == whole_end) return whole_number(taken(), 10);
    double value = 0;
    const std::string_view digits = taken();
    const bool fits = std::from_chars(digits.begin(), digits.end(), value).ec == std::errc();
    // A value too small to hold is zero, as in CEL.
    if (!fits && !base::contains(digits, '-')) reject("this number is too large for a double");
    return token(TokenKind::Literal, {value}, Kind::Double);
  }

  Token whole_number(std::string_view digits, int radix) {
    std::uint64_t value = 0;
    if (std::from_chars(digits.begin(), digits.end(), value, radix).ec != std::errc()) {
      reject("this is not a whole number of 64 bits");
    }
    const bool is_unsigned = take("u") || take("U");
    return token(TokenKind::Literal, {value}, is_unsigned ? Kind::Uint : Kind::Int);
  }

  Token quoted(bool raw, bool bytes) {
    const std::string quote(peek(1) == peek() && peek(2) == peek() ? 3 : 1, peek());
    at_ += quote.size();
    std::string value;
    while (!take(quote)) {
      if (at_ == source_.size() || (quote.size() == 1 && base::is_any_of(peek(), '\n', '\r'))) {
        reject("this string is never closed");
      }
      if (!raw && peek() == '\\') {
        escape(value, bytes);
      } else {
        value += source_[at_++];
      }
    }
    if (!bytes && !base::is_utf8(value)) reject("this string is not UTF-8");
    return token(TokenKind::Literal, {value}, bytes ? Kind::Bytes : Kind::String);
  }

  // For a column whose name is no identifier. A backquote inside it is written twice.
  Token quoted_name() {
    std::string name;
    while (!take("`") || peek() == '`') {
      if (at_ == source_.size()) reject("this name is never closed");
      name += source_[at_++];
    }
    return token(TokenKind::Name, {name}, Kind::String);
  }

  void escape(std::string& value, bool bytes) {
    constexpr std::string_view kLetters = "abfnrtv\\?\"'`";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\?\"'`";
    const std::size_t backslash = at_;
    const char letter = peek(1);
    if (const std::size_t index = kLetters.find(letter); index != std::string_view::npos) {
      value += kMeanings[index];
      at_ += 2;
      return;
    }
    const bool octal = letter >= '0' && letter <= '3';
    const bool one_byte = octal || base::is_any_of(letter, 'x', 'X');
    std::size_t count = one_byte ? 2 + static_cast<std::size_t>(octal) : 0;
    if (!bytes && base::is_any_of(letter, 'u', 'U')) count = letter == 'u' ? 4 : 8;
    at_ = std::min(at_ + (octal ? 1 : 2), source_.size());
    const std::string_view digits = source_.substr(at_, count);
    std::uint32_t code = 0;
    const auto parsed = std::from_chars(digits.begin(), digits.end(), code, octal ? 8 : 16);
    const bool is_character = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    if (count == 0 || digits.size() != count || parsed.ptr != digits.end() || !is_character) {
      start_ = backslash;
      reject("this is not an escape that CEL has", R"(write a pattern as a raw string, such as r'\d+')");
    }
    at_ += count;
    if (bytes) {
      value += static_cast<char>(code);
    } else {
      base::append_utf8(value, code);
    }
  }

  Token symbol() {
    if (take("<>")) reject("`<>` is not CEL", "write `!=`");
    static constexpr std::array kSymbols = {"&&", "||", "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/",
                                            "%",  "!",  "?",  ":",  ".",  ",",  "(", ")", "[", "]", "{", "}"};
    for (const char* text : kSymbols) {
      if (take(text)) return token(TokenKind::Symbol);
    }
    at_ += base::first_characters(source_.substr(at_), 1).size();
    const bool doubles = base::is_any_of(taken(), "=", "&", "|");
    reject(fmt::format("`{}` is not CEL", taken()), doubles ? fmt::format("write `{0}{0}`", taken()) : "");
  }

  std::string_view source_;
  std::size_t start_ = 0;
  std::size_t at_ = 0;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  Lexer lexer(source);
  std::vector<Token> tokens;
  do {
    tokens.push_back(lexer.next());
  } while (tokens.back().kind != TokenKind::End);
  return tokens;
}

}  // namespace stipule::cel
