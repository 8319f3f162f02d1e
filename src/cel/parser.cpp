#include "cel/parser.hpp"

#include <map>

#include <fmt/format.h>

#include "base/strings.hpp"
#include "cel/lexer.hpp"
#include "text/numbers.hpp"

namespace stipule::cel {
namespace {

// The binary operators, lowest precedence first.
const std::vector<std::vector<std::string_view>>& precedence_levels() {
  static const std::vector<std::vector<std::string_view>> levels = {
      {"||"}, {"&&"}, {"==", "!=", "<", "<=", ">", ">=", "in"}, {"+", "-"}, {"*", "/", "%"}};
  return levels;
}

std::string sql_keyword_help(std::string_view keyword) {
  static const std::map<std::string, std::string> kHelpByKeyword = {
      {"and", "write `&&`"},
      {"or", "write `||`"},
      {"not", "write `!`, as in `!(x in list)`"},
      {"is", "test for a value with `has(row.column)`"},
      {"like", "use startsWith, endsWith, contains or matches"},
      {"between", "write `x >= low && x <= high`"}};
  const auto help = kHelpByKeyword.find(base::lower(keyword));
  return help == kHelpByKeyword.end() ? "" : help->second;
}

[[noreturn]] void fail_unsupported(std::string_view what, Span span) {
  throw ExprError{"OutsideProfile", fmt::format("{} cannot be used in a contract", what), "", span};
}

[[noreturn]] void fail_too_deep(Span span) {
  throw ExprError{"Parse", fmt::format("the expression is nested past the limit of {} levels", kMaxExpressionDepth), "",
                  span};
}

void add_argument(AstNode& node, AstNode argument) {
  node.depth = std::max(node.depth, argument.depth + 1);
  node.span = {std::min(node.span.begin, argument.span.begin), std::max(node.span.end, argument.span.end)};
  if (node.depth > kMaxExpressionDepth) fail_too_deep(node.name_span);
  node.args.push_back(std::move(argument));
}

AstNode start_node(AstKind kind, const Token& token) {
  return {.kind = kind, .name = std::string(token.text), .span = token.span, .name_span = token.span};
}

class ExprParser {
 public:
  explicit ExprParser(std::string_view source) : tokens_(tokenize(source)) {}

  AstNode parse_root() {
    AstNode result = expression();
    if (peek().kind != TokenKind::End) fail_unexpected("an operator or the end");
    return result;
  }

 private:
  [[nodiscard]] const Token& peek() const { return tokens_[position_]; }
  [[nodiscard]] bool peek_is(std::string_view text) const {
    return peek().kind != TokenKind::Literal && peek().text == text;
  }
  const Token& advance() { return tokens_[position_++]; }

  bool accept(std::string_view text) {
    if (!peek_is(text)) return false;
    ++position_;
    return true;
  }

  const Token& expect(std::string_view text) {
    if (!peek_is(text)) fail_unexpected(fmt::format("`{}`", text));
    return advance();
  }

  [[noreturn]] void fail_unexpected(std::string_view expected) const {
    const std::string found = peek().kind == TokenKind::End ? "the end" : "`" + base::excerpt(peek().text) + "`";
    std::string help = sql_keyword_help(peek().text);
    if (help.empty() && position_ > 0) help = sql_keyword_help(tokens_[position_ - 1].text);
    throw ExprError{"Parse", fmt::format("expected {}, found {}", expected, found), help, peek().span};
  }

  AstNode expression() {
    if (++nesting_ > kMaxExpressionDepth) fail_too_deep(peek().span);
    AstNode result = binary(0);
    if (peek_is("?")) {
      AstNode conditional = start_node(AstKind::Operator, advance());
      add_argument(conditional, std::move(result));
      add_argument(conditional, binary(0));
      expect(":");
      add_argument(conditional, expression());
      result = std::move(conditional);
    }
    --nesting_;
    return result;
  }

  AstNode binary(std::size_t level) {
    if (level == precedence_levels().size()) return unary();
    AstNode left = binary(level + 1);
    while (peek().kind != TokenKind::Literal && base::contains(precedence_levels()[level], peek().text)) {
      AstNode node = start_node(AstKind::Operator, advance());
      add_argument(node, std::move(left));
      // A run of `&&` or `||` is one node, so that a long run does not make a deep tree.
      do {
        add_argument(node, binary(level + 1));
      } while (level < 2 && accept(node.name));
      left = std::move(node);
    }
    return left;
  }

  AstNode unary() {
    std::vector<const Token*> prefixes;
    while (peek_is("!") || peek_is("-")) prefixes.push_back(&advance());
    const Token* sign = nullptr;
    const bool number = peek().kind == TokenKind::Literal &&
                        base::is_any_of(peek().literal_kind, TypeKind::Int, TypeKind::Double, TypeKind::Decimal);
    if (number && !prefixes.empty() && prefixes.back()->text == "-") {
      sign = prefixes.back();
      prefixes.pop_back();
    }
    AstNode result = postfix(peek().kind == TokenKind::Literal ? literal(sign) : primary());
    for (; !prefixes.empty(); prefixes.pop_back()) {
      AstNode node = start_node(AstKind::Operator, *prefixes.back());
      add_argument(node, std::move(result));
      result = std::move(node);
    }
    return result;
  }

  AstNode literal(const Token* sign) {
    const Token& token = advance();
    AstNode node = start_node(AstKind::Literal, token);
    node.value = token.value;
    node.literal_kind = token.literal_kind;
    const bool negative = sign != nullptr;
    if (negative) node.span.begin = sign->span.begin;
    if (node.literal_kind == TypeKind::Double && negative) node.value = {-std::get<double>(token.value.data)};
    if (node.literal_kind == TypeKind::Double) {
      const auto written = text::BigDecimal::parse((negative ? "-" : "") + std::string(token.text));
      const auto rounded = text::BigDecimal::parse(fmt::format("{}", std::get<double>(node.value.data)));
      if (written && written != rounded) node.exact_digits = written->text();
    }
    if (base::is_any_of(node.literal_kind, TypeKind::Int, TypeKind::Decimal)) {
      const Int128 magnitude =
          node.literal_kind == TypeKind::Int ? std::get<std::uint64_t>(token.value.data) : token.value.unscaled();
      const Int128 number = negative ? -magnitude : magnitude;
      // A whole number that is too large for an int is a decimal.
      const bool fits = number == static_cast<std::int64_t>(number);
      node.literal_kind = fits ? TypeKind::Int : TypeKind::Decimal;
      node.value = fits ? Value{static_cast<std::int64_t>(number)} : Value{number};
    }
    return node;
  }

  AstNode postfix(AstNode operand) {
    while (true) {
      if (peek_is("[")) {
        operand = indexed(std::move(operand));
        continue;
      }
      if (peek_is("{")) fail_unsupported("a message literal", peek().span);
      if (!accept(".")) return operand;
      if (peek_is("?")) fail_unsupported("optional selection", peek().span);
      if (peek().kind != TokenKind::Name) fail_unexpected("a field name");
      const Token& field = advance();
      AstNode node = start_node(AstKind::Select, field);
      if (!field.value.is_null()) node.name = field.value.text();
      add_argument(node, std::move(operand));
      if (accept("(")) {
        node.kind = AstKind::Method;
        arguments(node, ")");
      }
      operand = std::move(node);
    }
  }

  AstNode indexed(AstNode operand) {
    AstNode node = start_node(AstKind::Index, advance());
    if (peek_is("?")) fail_unsupported("optional indexing", peek().span);
    add_argument(node, std::move(operand));
    add_argument(node, expression());
    node.span.end = expect("]").span.end;
    return node;
  }

  void arguments(AstNode& node, std::string_view closer) {
    while (!peek_is(closer)) {
      add_argument(node, expression());
      if (!accept(",")) break;
    }
    node.span.end = expect(closer).span.end;
  }

  AstNode primary() {
    if (peek_is("{")) fail_unsupported("a map literal", peek().span);
    if (peek_is("(")) {
      const std::size_t begin = advance().span.begin;
      AstNode inner = expression();
      inner.span = {begin, expect(")").span.end};
      return inner;
    }
    if (peek_is("[")) {
      AstNode list = start_node(AstKind::List, advance());
      arguments(list, "]");
      if (list.args.empty()) fail_unsupported("an empty list", list.span);
      return list;
    }
    if (peek().kind != TokenKind::Name || peek_is("in")) fail_unexpected("a value");
    AstNode node = start_node(AstKind::Name, advance());
    if (node.name == "null") node.kind = AstKind::Null;
    if (node.name == "true" || node.name == "false") {
      node.kind = AstKind::Literal;
      node.value = {node.name == "true"};
    }
    if (node.kind == AstKind::Name && accept("(")) {
      node.kind = AstKind::Function;
      arguments(node, ")");
    }
    return node;
  }

  std::vector<Token> tokens_;
  std::size_t position_ = 0;
  int nesting_ = 0;
};

}  // namespace

AstNode parse(std::string_view source) {
  if (source.size() > kMaxExpressionBytes) {
    throw ExprError{
        "Parse", fmt::format("the expression is past the limit of {} KiB", kMaxExpressionBytes >> 10U), "", {}};
  }
  return ExprParser(source).parse_root();
}

}  // namespace stipule::cel
