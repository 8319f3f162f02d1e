#include <limits>
#include <map>

#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/lexer.hpp"
#include "text/numbers.hpp"

namespace stipule::cel {
namespace {

// Lowest precedence first.
const std::vector<std::vector<std::string_view>>& binary_levels() {
  static const std::vector<std::vector<std::string_view>> levels = {
      {"||"}, {"&&"}, {"==", "!=", "<", "<=", ">", ">=", "in"}, {"+", "-"}, {"*", "/", "%"}};
  return levels;
}

std::string sql_habit_help(std::string_view word) {
  static const std::map<std::string, std::string> kHabits = {{"and", "write `&&`"},
                                                             {"or", "write `||`"},
                                                             {"not", "write `!`, as in `!(x in list)`"},
                                                             {"is", "test for a value with `has(row.column)`"},
                                                             {"like", "use startsWith, endsWith, contains or matches"},
                                                             {"between", "write `x >= low && x <= high`"}};
  const auto habit = kHabits.find(base::lower(word));
  return habit == kHabits.end() ? "" : habit->second;
}

[[noreturn]] void outside(std::string_view what, Span span) {
  throw Fault{"OutsideProfile", fmt::format("{} cannot be used in a contract", what), "", span};
}

[[noreturn]] void too_deep(Span span) {
  throw Fault{"Parse", fmt::format("the expression is nested past the limit of {} levels", kDeepestExpression), "",
              span};
}

void add_argument(Syntax& node, Syntax argument) {
  node.depth = std::max(node.depth, argument.depth + 1);
  node.span = {std::min(node.span.begin, argument.span.begin), std::max(node.span.end, argument.span.end)};
  if (node.depth > kDeepestExpression) too_deep(node.name_span);
  node.args.push_back(std::move(argument));
}

Syntax start(Form form, const Token& token) {
  return {.form = form, .name = std::string(token.text), .span = token.span, .name_span = token.span};
}

class Parser {
 public:
  explicit Parser(std::string_view source) : tokens_(tokenize(source)) {}

  Syntax whole() {
    Syntax result = expression();
    if (peek().kind != TokenKind::End) unexpected("an operator or the end");
    return result;
  }

 private:
  [[nodiscard]] const Token& peek() const { return tokens_[at_]; }
  [[nodiscard]] bool sees(std::string_view text) const {
    return peek().kind != TokenKind::Literal && peek().text == text;
  }
  const Token& advance() { return tokens_[at_++]; }

  bool take(std::string_view text) {
    if (!sees(text)) return false;
    ++at_;
    return true;
  }

  const Token& expect(std::string_view text) {
    if (!sees(text)) unexpected(fmt::format("`{}`", text));
    return advance();
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    const std::string found = peek().kind == TokenKind::End ? "the end" : "`" + base::excerpt(peek().text) + "`";
    std::string help = sql_habit_help(peek().text);
    if (help.empty() && at_ > 0) help = sql_habit_help(tokens_[at_ - 1].text);
    throw Fault{"Parse", fmt::format("expected {}, found {}", wanted, found), help, peek().span};
  }

  Syntax expression() {
    if (++nesting_ > kDeepestExpression) too_deep(peek().span);
    Syntax result = binary(0);
    if (sees("?")) {
      Syntax choice = start(Form::Operator, advance());
      add_argument(choice, std::move(result));
      add_argument(choice, binary(0));
      expect(":");
      add_argument(choice, expression());
      result = std::move(choice);
    }
    --nesting_;
    return result;
  }

  Syntax binary(std::size_t level) {
    if (level == binary_levels().size()) return unary();
    Syntax left = binary(level + 1);
    while (peek().kind != TokenKind::Literal && base::contains(binary_levels()[level], peek().text)) {
      Syntax node = start(Form::Operator, advance());
      add_argument(node, std::move(left));
      // A run of `&&` or `||` is one node, so that a long one is not deep.
      do {
        add_argument(node, binary(level + 1));
      } while (level < 2 && take(node.name));
      left = std::move(node);
    }
    return left;
  }

  Syntax unary() {
    std::vector<const Token*> prefixes;
    while (sees("!") || sees("-")) prefixes.push_back(&advance());
    const Token* sign = nullptr;
    const bool number =
        peek().kind == TokenKind::Literal && base::is_any_of(peek().literal_kind, Kind::Int, Kind::Double);
    if (number && !prefixes.empty() && prefixes.back()->text == "-") {
      sign = prefixes.back();
      prefixes.pop_back();
    }
    Syntax result = selections(peek().kind == TokenKind::Literal ? literal(sign) : primary());
    for (; !prefixes.empty(); prefixes.pop_back()) {
      Syntax node = start(Form::Operator, *prefixes.back());
      add_argument(node, std::move(result));
      result = std::move(node);
    }
    return result;
  }

  Syntax literal(const Token* sign) {
    const Token& token = advance();
    Syntax node = start(Form::Literal, token);
    node.value = token.value;
    node.kind = token.literal_kind;
    const bool negative = sign != nullptr;
    if (negative) node.span.begin = sign->span.begin;
    if (node.kind == Kind::Double && negative) node.value = {-std::get<double>(token.value.data)};
    if (node.kind == Kind::Double) {
      const auto written = text::Decimal::parse((negative ? "-" : "") + std::string(token.text));
      const auto kept = text::Decimal::parse(fmt::format("{}", std::get<double>(node.value.data)));
      if (written && written != kept) node.exact_digits = written->text();
    }
    if (node.kind == Kind::Int) {
      const auto magnitude = std::get<std::uint64_t>(token.value.data);
      if (magnitude > std::uint64_t{std::numeric_limits<std::int64_t>::max()} + (negative ? 1 : 0)) {
        throw Fault{"Parse", "this number is too large for an int", "a uint ends in `u`", node.span};
      }
      node.value = {static_cast<std::int64_t>(negative ? 0 - magnitude : magnitude)};
    }
    return node;
  }

  Syntax selections(Syntax operand) {
    while (true) {
      if (sees("[")) outside("indexing", peek().span);
      if (sees("{")) outside("a message literal", peek().span);
      if (!take(".")) return operand;
      if (sees("?")) outside("optional selection", peek().span);
      if (peek().kind != TokenKind::Name) unexpected("a field name");
      const Token& field = advance();
      Syntax node = start(Form::Select, field);
      if (!field.value.is_null()) node.name = field.value.text();
      add_argument(node, std::move(operand));
      if (take("(")) {
        node.form = Form::Method;
        arguments(node, ")");
      }
      operand = std::move(node);
    }
  }

  void arguments(Syntax& node, std::string_view closer) {
    while (!sees(closer)) {
      add_argument(node, expression());
      if (!take(",")) break;
    }
    node.span.end = expect(closer).span.end;
  }

  Syntax primary() {
    if (sees("{")) outside("a map literal", peek().span);
    if (sees("(")) {
      const std::size_t begin = advance().span.begin;
      Syntax inner = expression();
      inner.span = {begin, expect(")").span.end};
      return inner;
    }
    if (sees("[")) {
      Syntax list = start(Form::List, advance());
      arguments(list, "]");
      if (list.args.empty()) outside("an empty list", list.span);
      return list;
    }
    if (peek().kind != TokenKind::Name || sees("in")) unexpected("a value");
    Syntax node = start(Form::Name, advance());
    if (node.name == "null") node.form = Form::Null;
    if (node.name == "true" || node.name == "false") {
      node.form = Form::Literal;
      node.value = {node.name == "true"};
    }
    if (node.form == Form::Name && take("(")) {
      node.form = Form::Function;
      arguments(node, ")");
    }
    return node;
  }

  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  int nesting_ = 0;
};

}  // namespace

Syntax parse(std::string_view source) {
  if (source.size() > kLongestExpression) {
    throw Fault{"Parse", fmt::format("the expression is past the limit of {} KiB", kLongestExpression >> 10U), "", {}};
  }
  return Parser(source).whole();
}

}  // namespace stipule::cel
