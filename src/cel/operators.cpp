#include "cel/operators.hpp"

#include <array>
#include <charconv>
#include <map>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "text/parse_value.hpp"

namespace stipule::cel {
namespace {

[[noreturn]] void fail_type_mismatch(const std::string& message, Span span, const std::string& help = {}) {
  throw ExprError{"TypeMismatch", message, help, span};
}

bool is_numeric(TypeKind kind) {
  return base::is_any_of(kind, TypeKind::Int, TypeKind::Uint, TypeKind::Double, TypeKind::Decimal);
}

[[noreturn]] void fail_bad_operands(const AstNode& ast, const Type& left, const Type& right) {
  std::string help;
  if (is_numeric(left.kind) && is_numeric(right.kind) && left != right) {
    help = left.kind == TypeKind::Decimal || right.kind == TypeKind::Decimal
               ? "both sides need one scale, and a literal must be exact at it; or convert with double()"
               : "convert one side with int(), uint() or double()";
  } else if (left.kind == TypeKind::Date || right.kind == TypeKind::Date) {
    help = "write a date as date('2030-01-31'), and convert with date() or timestamp()";
  } else if (left.kind == TypeKind::Timestamp && right.kind == TypeKind::String) {
    help = "write an instant as timestamp('2030-01-31T00:00:00Z')";
  }
  fail_type_mismatch(
      fmt::format("`{}` cannot take {} and {}", ast.name == "?" ? "?:" : ast.name, left.name(), right.name()),
      ast.name_span, help);
}

bool is_literal(const ExprTree& tree, TypeKind kind) {
  return tree->op == ExprOp::Literal && tree->type.kind == kind && !tree->value.is_null();
}

// The digits of an int or double literal, as they were written.
std::string literal_digits(const ExprTree& tree) {
  if (!tree->name.empty()) return tree->name;
  if (tree->type.kind == TypeKind::Int) return std::to_string(tree->value.integer());
  std::array<char, 400> buffer{};
  const double value = std::get<double>(tree->value.data);
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::fixed).ptr};
}

// Converts a number literal to `target`, if that is exact. Any other tree is returned unchanged.
ExprTree coerce_literal(const ExprTree& tree, const Type& target) {
  if (target.kind == TypeKind::Decimal && (is_literal(tree, TypeKind::Int) || is_literal(tree, TypeKind::Double))) {
    const auto unscaled = text::parse_decimal(literal_digits(tree), kMaxDecimalDigits, target.size);
    return unscaled ? literal(target, {static_cast<std::int64_t>(*unscaled)}) : tree;
  }
  if (!is_literal(tree, TypeKind::Int)) return tree;
  const std::int64_t value = tree->value.integer();
  if (target.kind == TypeKind::Uint && value >= 0) return literal(target, {static_cast<std::uint64_t>(value)});
  const auto nearest = static_cast<double>(value);
  if (target.kind == TypeKind::Double && static_cast<__int128>(nearest) == value) return literal(target, {nearest});
  return tree;
}

void unify(ExprTree& left, ExprTree& right) {
  left = coerce_literal(left, right->type);
  right = coerce_literal(right, left->type);
}

ExprTree make_comparison(const AstNode& ast, ExprTree left, ExprTree right) {
  unify(left, right);
  const std::string& op = ast.name;
  if (left->type != right->type) fail_bad_operands(ast, left->type, right->type);
  if (!left->type.is_scalar()) {
    if (op != "==" && op != "!=") fail_bad_operands(ast, left->type, right->type);
    throw ExprError{"OutsideProfile", "lists cannot be compared in a contract", "", ast.name_span};
  }
  if (left->type.kind != TypeKind::Double) {
    static const std::map<std::string, std::string> kSql = {{"==", "="}, {"!=", "<>"}};
    return make_node(ExprOp::Compare, TypeKind::Bool, {left, right}, kSql.contains(op) ? kSql.at(op) : op);
  }
  if (op == "==" || op == "!=") {
    const ExprTree equal = kernel("equal_double", TypeKind::Bool, {left, right});
    return op == "==" ? equal : negation(equal);
  }
  if (op[0] == '>') std::swap(left, right);
  return kernel(op.size() == 1 ? "less_double" : "less_equal_double", TypeKind::Bool, {left, right});
}

ExprTree make_list_membership(const AstNode& ast, ExprTree needle, const ExprTree& list) {
  if (list->type.kind != TypeKind::List) fail_bad_operands(ast, needle->type, list->type);
  needle = coerce_literal(needle, list->type.element());
  if (needle->type != list->type.element()) fail_bad_operands(ast, needle->type, list->type);
  if (!needle->type.is_scalar()) {
    throw ExprError{"OutsideProfile", "lists cannot be compared in a contract", "", ast.name_span};
  }
  ExprTree found = make_node(ExprOp::In, TypeKind::Bool, {needle, list});
  if (needle->type.kind != TypeKind::Double) return found;
  // SQL finds NaN in a list that holds one; CEL does not.
  return make_node(ExprOp::Conditional, TypeKind::Bool,
                   {kernel("equal_double", TypeKind::Bool, {needle, needle}), found,
                    guard(literal(TypeKind::Bool, {false}), {is_not_null(needle), is_not_null(list)})});
}

ExprTree make_decimal_product(const AstNode& ast, ExprTree left, ExprTree right) {
  if (left->type.kind != TypeKind::Decimal) std::swap(left, right);
  if (is_literal(right, TypeKind::Double)) {
    const std::string digits = literal_digits(right);
    const auto scale = static_cast<int>(digits.size() - std::min(digits.find('.'), digits.size() - 1) - 1);
    right = coerce_literal(right, Type(TypeKind::Decimal, std::min(scale, kMaxDecimalDigits)));
  }
  if (!base::is_any_of(right->type.kind, TypeKind::Int, TypeKind::Decimal))
    fail_bad_operands(ast, left->type, right->type);
  const int scale = left->type.size + right->type.size;
  if (scale > kMaxDecimalDigits) {
    fail_type_mismatch(fmt::format("this product has scale {}, past the limit of {}", scale, kMaxDecimalDigits),
                       ast.span);
  }
  return range_checked(Type(TypeKind::Decimal, scale), kernel("multiply_int", TypeKind::Int, {left, right}));
}

// The type of a sum or difference of times, if there is one.
std::optional<Type> time_result_type(const std::string& op, TypeKind left, TypeKind right) {
  if (right == TypeKind::Duration && base::is_any_of(left, TypeKind::Duration, TypeKind::Timestamp)) return left;
  if (op == "+" && left == TypeKind::Duration && right == TypeKind::Timestamp) return TypeKind::Timestamp;
  if (op == "-" && left == TypeKind::Timestamp && right == TypeKind::Timestamp) return TypeKind::Duration;
  return std::nullopt;
}

ExprTree make_arithmetic(const AstNode& ast, ExprTree left, ExprTree right) {
  static const std::map<std::string, std::string> kVerbs = {
      {"+", "add"}, {"-", "subtract"}, {"*", "multiply"}, {"/", "divide"}, {"%", "remainder"}};
  const std::string& op = ast.name;
  const std::string& verb = kVerbs.at(op);
  const bool additive = op == "+" || op == "-";
  if (!additive && (left->type.kind == TypeKind::Decimal || right->type.kind == TypeKind::Decimal)) {
    if (op == "*") return make_decimal_product(ast, left, right);
    throw ExprError{"OutsideProfile", fmt::format("`{}` cannot be used on decimals", op), "convert with double()",
                    ast.name_span};
  }
  unify(left, right);
  const Type type = left->type;
  if (const auto time = time_result_type(op, type.kind, right->type.kind); time && additive) {
    return range_checked(*time, kernel(verb + "_int", TypeKind::Int, {left, right}));
  }
  if (op == "+" && type.kind == TypeKind::List && right->type.kind == TypeKind::List) {
    throw ExprError{"OutsideProfile", "lists cannot be joined in a contract", "", ast.name_span};
  }
  if (type != right->type) fail_bad_operands(ast, type, right->type);
  if (type.kind == TypeKind::Decimal) return range_checked(type, kernel(verb + "_int", TypeKind::Int, {left, right}));
  if (type.kind == TypeKind::String && op == "+") return kernel("concat", type, {left, right});
  if (!is_numeric(type.kind) || (type.kind == TypeKind::Double && op == "%")) fail_bad_operands(ast, type, type);
  return kernel(verb + "_" + type.name(), type, {left, right});
}

ExprTree make_unary_minus(const AstNode& ast, const ExprTree& operand) {
  const Type& type = operand->type;
  if (type.kind == TypeKind::Double) return kernel("multiply_double", type, {operand, literal(type, {-1.0})});
  if (!base::is_any_of(type.kind, TypeKind::Int, TypeKind::Duration, TypeKind::Decimal)) {
    fail_type_mismatch(fmt::format("`-` cannot take {}", type.name()), ast.name_span);
  }
  return kernel("subtract_int", type, {int_literal(0), operand});
}

ExprTree make_conditional(const AstNode& ast, const ExprTree& condition, ExprTree first, ExprTree second) {
  require_bool(condition, ast.args[0].span);
  if (first->type.kind == TypeKind::Decimal || second->type.kind == TypeKind::Decimal) unify(first, second);
  if (first->type != second->type) fail_bad_operands(ast, first->type, second->type);
  return make_node(ExprOp::Conditional, first->type, {condition, first, second});
}

}  // namespace

void require_bool(const ExprTree& tree, Span span) {
  if (tree->type.kind != TypeKind::Bool)
    fail_type_mismatch(fmt::format("this is {}, not bool", tree->type.name()), span);
}

ExprTree range_checked(const Type& type, ExprTree value) {
  std::int64_t max = type.kind == TypeKind::Duration ? kMaxDurationMicros : power_of_ten(kMaxDecimalDigits) - 1;
  std::int64_t min = -max;
  if (type.kind == TypeKind::Timestamp || type.kind == TypeKind::Date) {
    const std::int64_t unit = type.kind == TypeKind::Date ? base::kMicrosPerDay : 1;
    min = base::kMinInstant / unit;
    max = base::kMaxInstant / unit;
  }
  return kernel("within", type, {std::move(value), int_literal(min), int_literal(max)});
}

ExprTree apply_operator(const AstNode& ast, const std::vector<ExprTree>& args) {
  const std::string& op = ast.name;
  if (op == "?") return make_conditional(ast, args[0], args[1], args[2]);
  if (base::is_any_of(op, "!", "&&", "||")) {
    for (std::size_t i = 0; i < args.size(); ++i) require_bool(args[i], ast.args[i].span);
    return op == "!" ? negation(args[0]) : make_node(op == "&&" ? ExprOp::And : ExprOp::Or, TypeKind::Bool, args);
  }
  if (args.size() == 1) return make_unary_minus(ast, args[0]);
  if (op == "in") return make_list_membership(ast, args[0], args[1]);
  if (base::is_any_of(op, "+", "-", "*", "/", "%")) return make_arithmetic(ast, args[0], args[1]);
  return make_comparison(ast, args[0], args[1]);
}

ExprTree make_list(const AstNode& ast, const std::vector<ExprTree>& elements,
                   const std::vector<ExprTree>& no_error_tests) {
  const Type& type = elements[0]->type;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (elements[i]->type != type) {
      fail_type_mismatch(fmt::format("this list mixes {} and {}", type.name(), elements[i]->type.name()),
                         ast.args[i].span);
    }
  }
  return guard(make_node(ExprOp::List, Type::list_of(type), elements), no_error_tests);
}

ExprTree make_membership(const AstNode& ast, ExprTree needle, std::vector<ExprTree> elements,
                         const std::vector<ExprTree>& no_error_tests) {
  for (const ExprTree& element : elements) needle = coerce_literal(needle, element->type);
  for (ExprTree& element : elements) {
    element = coerce_literal(element, needle->type);
    if (element->type != needle->type) fail_bad_operands(ast, needle->type, element->type);
  }
  return make_list_membership(ast, needle, make_list(ast.args[1], elements, no_error_tests));
}

}  // namespace stipule::cel
