#include "cel/lexer.hpp"

#include <array>
#include <cctype>
#include <charconv>

#include <fmt/format.h>

#include "base/strings.hpp"
#include "text/parse_value.hpp"

namespace stipule::cel {
namespace {

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  Token next() {
    skip_blanks_and_comments();
    start_ = position_;
    if (position_ == source_.size()) return token(TokenKind::End);
    if (base::is_digit(peek()) || (peek() == '.' && base::is_digit(peek(1)))) return number();
    if (accept("`")) return quoted_name();
    while (base::is_word_char(peek())) ++position_;
    const std::string prefix = base::lower(lexeme());
    if (base::is_any_of(peek(), '\'', '"') && base::is_any_of(prefix, "", "r", "b", "rb", "br")) {
      return string_literal(base::contains(prefix, 'r'), base::contains(prefix, 'b'));
    }
    return prefix.empty() ? symbol() : token(TokenKind::Name);
  }

 private:
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return position_ + ahead < source_.size() ? source_[position_ + ahead] : '\0';
  }
  [[nodiscard]] std::string_view lexeme() const { return source_.substr(start_, position_ - start_); }
  [[nodiscard]] Token token(TokenKind kind, Value value = {}, TypeKind literal_kind = TypeKind::Bool) const {
    return {kind, lexeme(), {start_, position_}, std::move(value), literal_kind};
  }
  [[noreturn]] void fail_here(const std::string& message, const std::string& help = {}) const {
    throw ExprError{"Parse", message, help, {start_, std::max(position_, start_ + 1)}};
  }

  bool accept(std::string_view text) {
    if (!source_.substr(position_).starts_with(text)) return false;
    position_ += text.size();
    return true;
  }

  void skip_blanks_and_comments() {
    while (true) {
      while (base::is_space(peek())) ++position_;
      if (!accept("//")) return;
      position_ = std::min(source_.find('\n', position_), source_.size());
    }
  }

  void skip_digits() {
    while (base::is_digit(peek())) ++position_;
  }

  Token number() {
    if (accept("0x") || accept("0X")) {
      while (std::isxdigit(static_cast<unsigned char>(peek())) != 0) ++position_;
      return integer(lexeme().substr(2), 16);
    }
    skip_digits();
    const std::size_t integer_end = position_;
    if (peek() == '.' && base::is_digit(peek(1))) {
      ++position_;
      skip_digits();
    }
    const std::size_t sign = base::is_any_of(peek(1), '+', '-') ? 1 : 0;
    if (base::is_any_of(peek(), 'e', 'E') && base::is_digit(peek(1 + sign))) {
      position_ += 1 + sign;
      skip_digits();
    }
    if (position_ == integer_end) return integer(lexeme(), 10);
    double value = 0;
    const std::string_view digits = lexeme();
    const bool fits = std::from_chars(digits.begin(), digits.end(), value).ec == std::errc();
    // A value too small to hold is zero, as in CEL.
    if (!fits && !base::contains(digits, '-')) fail_here("this number is too large for a double");
    return token(TokenKind::Literal, {value}, TypeKind::Double);
  }

  Token integer(std::string_view digits, int radix) {
    std::uint64_t value = 0;
    const bool fits = std::from_chars(digits.begin(), digits.end(), value, radix).ec == std::errc();
    const bool is_unsigned = accept("u") || accept("U");
    if (!fits && (radix != 10 || is_unsigned)) fail_here("this is not a whole number of 64 bits");
    if (!fits) {
      const auto wide = text::parse_decimal(digits, kMaxDecimalDigits, 0);
      if (!wide) fail_here(fmt::format("this number is past the limit of {} digits", kMaxDecimalDigits));
      return token(TokenKind::Literal, {wide.value_or(0)}, TypeKind::Decimal);
    }
    return token(TokenKind::Literal, {value}, is_unsigned ? TypeKind::Uint : TypeKind::Int);
  }

  Token string_literal(bool raw, bool bytes) {
    const std::string quote(peek(1) == peek() && peek(2) == peek() ? 3 : 1, peek());
    position_ += quote.size();
    std::string value;
    while (!accept(quote)) {
      if (position_ == source_.size() || (quote.size() == 1 && base::is_any_of(peek(), '\n', '\r'))) {
        fail_here("this string is never closed");
      }
      if (!raw && peek() == '\\') {
        escape(value, bytes);
      } else {
        value += source_[position_++];
      }
    }
    if (!bytes && !base::is_utf8(value)) fail_here("this string is not UTF-8");
    return token(TokenKind::Literal, {value}, bytes ? TypeKind::Bytes : TypeKind::String);
  }

  // Reads a name in backquotes, for a column whose name is no identifier. A backquote inside it is doubled.
  Token quoted_name() {
    std::string name;
    while (!accept("`") || peek() == '`') {
      if (position_ == source_.size()) fail_here("this name is never closed");
      name += source_[position_++];
    }
    return token(TokenKind::Name, {name}, TypeKind::String);
  }

  void escape(std::string& value, bool bytes) {
    constexpr std::string_view kLetters = "abfnrtv\\?\"'`";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\?\"'`";
    const std::size_t backslash = position_;
    const char letter = peek(1);
    if (const std::size_t index = kLetters.find(letter); index != std::string_view::npos) {
      value += kMeanings[index];
      position_ += 2;
      return;
    }
    const bool octal = letter >= '0' && letter <= '3';
    const bool one_byte = octal || base::is_any_of(letter, 'x', 'X');
    std::size_t count = one_byte ? 2 + static_cast<std::size_t>(octal) : 0;
    if (!bytes && base::is_any_of(letter, 'u', 'U')) count = letter == 'u' ? 4 : 8;
    position_ = std::min(position_ + (octal ? 1 : 2), source_.size());
    const std::string_view digits = source_.substr(position_, count);
    std::uint32_t code = 0;
    const auto parsed = std::from_chars(digits.begin(), digits.end(), code, octal ? 8 : 16);
    const bool is_character = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    if (count == 0 || digits.size() != count || parsed.ptr != digits.end() || !is_character) {
      start_ = backslash;
      fail_here("this is not an escape that CEL has", R"(write a pattern as a raw string, such as r'\d+')");
    }
    position_ += count;
    if (bytes) {
      value += static_cast<char>(code);
    } else {
      base::append_utf8(value, code);
    }
  }

  Token symbol() {
    if (accept("<>")) fail_here("`<>` is not CEL", "write `!=`");
    static constexpr std::array kSymbols = {"&&", "||", "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/",
                                            "%",  "!",  "?",  ":",  ".",  ",",  "(", ")", "[", "]", "{", "}"};
    for (const char* text : kSymbols) {
      if (accept(text)) return token(TokenKind::Symbol);
    }
    position_ += base::first_characters(source_.substr(position_), 1).size();
    const bool is_half_operator = base::is_any_of(lexeme(), "=", "&", "|");
    fail_here(fmt::format("`{}` is not CEL", lexeme()),
              is_half_operator ? fmt::format("write `{0}{0}`", lexeme()) : "");
  }

  std::string_view source_;
  std::size_t start_ = 0;
  std::size_t position_ = 0;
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
