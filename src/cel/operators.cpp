#include "cel/operators.hpp"

#include <map>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "cel/conversions.hpp"
#include "cel/nested.hpp"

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
               ? "a decimal goes with decimals, integers and literals of up to 38 digits; or convert with double()"
               : "convert one side with int(), uint() or double()";
  } else if (left.kind == TypeKind::Date || right.kind == TypeKind::Date) {
    help = "write a date as date('2030-01-31'), and convert with date() or timestamp()";
  } else if (left.kind == TypeKind::Timestamp && right.kind == TypeKind::String) {
    help = "write an instant as timestamp('2030-01-31T00:00:00Z')";
  } else if (left.kind == TypeKind::Time && right.kind == TypeKind::String) {
    help = "write a time of day as time('09:30:00')";
  } else if (left.kind == TypeKind::Uuid || right.kind == TypeKind::Uuid) {
    help = "write a UUID as '123e4567-e89b-12d3-a456-426614174000', or convert it with string()";
  }
  fail_type_mismatch(
      fmt::format("`{}` cannot take {} and {}", ast.name == "?" ? "?:" : ast.name, left.name(), right.name()),
      ast.name_span, help);
}

void unify(ExprTree& left, ExprTree& right) {
  left = coerce_literal(left, right->type);
  right = coerce_literal(right, left->type);
}

// If either side is a decimal, makes both so, and returns true.
bool unify_decimals(const AstNode& ast, ExprTree& left, ExprTree& right) {
  if (left->type.kind != TypeKind::Decimal && right->type.kind != TypeKind::Decimal) return false;
  const ExprTree first = as_decimal(left);
  const ExprTree second = as_decimal(right);
  if (!first || !second) fail_bad_operands(ast, left->type, right->type);
  std::tie(left, right) = std::pair(first, second);
  return true;
}

[[noreturn]] void fail_not_comparable(const AstNode& ast, const Type& type) {
  const char* const kind = type.kind == TypeKind::Struct ? "structs" : type.kind == TypeKind::Map ? "maps" : "lists";
  throw ExprError{"OutsideProfile", fmt::format("{} cannot be compared in a contract", kind), "", ast.name_span};
}

ExprTree make_comparison(const AstNode& ast, ExprTree left, ExprTree right) {
  static const std::map<std::string, std::string> kSql = {{"==", "="}, {"!=", "<>"}};
  const std::string& op = ast.name;
  const std::string& sql_op = kSql.contains(op) ? kSql.at(op) : op;
  unify(left, right);
  if (unify_decimals(ast, left, right)) return compare_decimals(sql_op, left, right);
  if (base::is_any_of(op, "==", "!=") && right->type.kind == TypeKind::Uuid && left->type.kind == TypeKind::String)
    std::swap(left, right);
  if (base::is_any_of(op, "==", "!=") && left->type.kind == TypeKind::Uuid && right->type.kind == TypeKind::String &&
      right->op != ExprOp::Literal) {
    // Text that spells no UUID differs from every one.
    return make_node(
        ExprOp::Conditional, TypeKind::Bool,
        {kernel("spells_uuid", TypeKind::Bool, {right}), make_comparison(ast, left, coerce(right, left->type)),
         guard(literal(TypeKind::Bool, {op == "!="}), {is_not_null(left), is_not_null(right)})});
  }
  if (left->type.kind == TypeKind::Uuid) right = coerce(right, left->type);
  if (right->type.kind == TypeKind::Uuid) left = coerce(left, right->type);
  if (left->type != right->type) fail_bad_operands(ast, left->type, right->type);
  if (!left->type.is_scalar()) {
    if (op != "==" && op != "!=") fail_bad_operands(ast, left->type, right->type);
    fail_not_comparable(ast, left->type);
  }
  if (compare_in_nanoseconds({left, right}))
    return compare_decimals(sql_op, exact_microseconds(left), exact_microseconds(right));
  if (left->type.kind != TypeKind::Double) return make_node(ExprOp::Compare, TypeKind::Bool, {left, right}, sql_op);
  if (op == "==" || op == "!=") {
    const ExprTree equal = kernel("equal_double", TypeKind::Bool, {left, right});
    return op == "==" ? equal : negation(equal);
  }
  if (op[0] == '>') std::swap(left, right);
  return kernel(op.size() == 1 ? "less_double" : "less_equal_double", TypeKind::Bool, {left, right});
}

// Converts the list's elements to `type`, if they convert. One that then does not fit is null, which `in` skips.
ExprTree with_elements_as(const ExprTree& list, const Type& type) {
  const ExprTree element = coerce(variable(list->type.element(), 0), type);
  return element->type == type ? bind_variable(ExprOp::Map, Type::list_of(type), list, element, 0) : list;
}

ExprTree make_list_membership(const AstNode& ast, ExprTree needle, ExprTree list) {
  if (list->type.kind != TypeKind::List) fail_bad_operands(ast, needle->type, list->type);
  // A UUID is never compared as text, in which it has two spellings.
  if (needle->type.kind != TypeKind::Uuid) needle = coerce(needle, list->type.element());
  if (needle->type != list->type.element() && needle->type.kind != TypeKind::String)
    list = with_elements_as(list, needle->type);
  if (needle->type != list->type.element()) fail_bad_operands(ast, needle->type, list->type);
  if (!needle->type.is_scalar()) fail_not_comparable(ast, needle->type);
  ExprTree found = make_node(ExprOp::In, TypeKind::Bool, {needle, list});
  if (needle->type.kind != TypeKind::Double) return found;
  // SQL finds NaN in a list that holds one; CEL does not.
  return make_node(ExprOp::Conditional, TypeKind::Bool,
                   {kernel("equal_double", TypeKind::Bool, {needle, needle}), found,
                    guard(literal(TypeKind::Bool, {false}), {is_not_null(needle), is_not_null(list)})});
}

ExprTree make_decimal_arithmetic(const AstNode& ast, const std::string& verb, ExprTree left, ExprTree right) {
  if (verb == "divide" || verb == "remainder") {
    throw ExprError{"OutsideProfile", fmt::format("`{}` cannot be used on decimals", ast.name),
                    "multiply by the reciprocal, or convert with double()", ast.name_span};
  }
  if (verb != "multiply") align_scales(left, right);
  const int scale = left->type.size + (verb == "multiply" ? right->type.size : 0);
  if (scale > kMaxDecimalDigits) {
    fail_type_mismatch(fmt::format("this product has scale {}, past the limit of {}", scale, kMaxDecimalDigits),
                       ast.span, "take digits off one side with round(x, n)");
  }
  return kernel(verb + "_decimal", Type(TypeKind::Decimal, scale), {left, right});
}

// The type of a sum or difference of times, if there is one.
std::optional<Type> time_result_type(const std::string& op, TypeKind left, TypeKind right) {
  if (right == TypeKind::Duration && base::is_any_of(left, TypeKind::Duration, TypeKind::Timestamp)) return left;
  if (op == "+" && left == TypeKind::Duration && right == TypeKind::Timestamp) return TypeKind::Timestamp;
  if (op == "-" && left == right && base::is_any_of(left, TypeKind::Timestamp, TypeKind::Time))
    return TypeKind::Duration;
  return std::nullopt;
}

ExprTree make_arithmetic(const AstNode& ast, ExprTree left, ExprTree right) {
  static const std::map<std::string, std::string> kVerbs = {
      {"+", "add"}, {"-", "subtract"}, {"*", "multiply"}, {"/", "divide"}, {"%", "remainder"}};
  const std::string& op = ast.name;
  const std::string& verb = kVerbs.at(op);
  const bool additive = op == "+" || op == "-";
  if (unify_decimals(ast, left, right)) return make_decimal_arithmetic(ast, verb, left, right);
  unify(left, right);
  if (op == "+" && left->type.kind == TypeKind::String) right = coerce(right, left->type);
  if (op == "+" && right->type.kind == TypeKind::String) left = coerce(left, right->type);
  const Type type = left->type;
  if (const auto time = time_result_type(op, type.kind, right->type.kind); time && additive) {
    return range_checked(*time, kernel(verb + "_int", TypeKind::Int, {left, right}));
  }
  if (op == "+" && type.kind == TypeKind::List && right->type.kind == TypeKind::List) {
    throw ExprError{"OutsideProfile", "lists cannot be joined in a contract", "", ast.name_span};
  }
  if (type != right->type) fail_bad_operands(ast, type, right->type);

  if (type.kind == TypeKind::String && op == "+") return kernel("concat", type, {left, right});
  if (!is_numeric(type.kind) || (type.kind == TypeKind::Double && op == "%")) fail_bad_operands(ast, type, type);
  return kernel(verb + "_" + type.name(), type, {left, right});
}

ExprTree make_unary_minus(const AstNode& ast, const ExprTree& operand) {
  const Type& type = operand->type;
  if (type.kind == TypeKind::Double) return kernel("multiply_double", type, {operand, literal(type, {-1.0})});
  if (type.kind == TypeKind::Decimal) return kernel("subtract_decimal", type, {literal(type, {Int128{0}}), operand});
  if (!base::is_any_of(type.kind, TypeKind::Int, TypeKind::Duration)) {
    fail_type_mismatch(fmt::format("`-` cannot take {}", type.name()), ast.name_span);
  }
  return kernel("subtract_int", type, {int_literal(0), operand});
}

ExprTree make_conditional(const AstNode& ast, const ExprTree& condition, ExprTree first, ExprTree second) {
  require_bool(condition, ast.args[0].span);
  if (unify_decimals(ast, first, second)) align_scales(first, second);
  if (first->type.kind == TypeKind::Uuid || second->type.kind == TypeKind::Uuid) {
    unify(first, second);
    first = second->type.kind == TypeKind::String ? coerce(first, TypeKind::String) : first;
    second = first->type.kind == TypeKind::String ? coerce(second, TypeKind::String) : second;
  }
  if (first->type != second->type) fail_bad_operands(ast, first->type, second->type);
  return make_node(ExprOp::Conditional, first->type, {condition, first, second});
}

}  // namespace

void require_bool(const ExprTree& tree, Span span) {
  if (tree->type.kind != TypeKind::Bool)
    fail_type_mismatch(fmt::format("this is {}, not bool", tree->type.name()), span);
}

ExprTree range_checked(const Type& type, ExprTree value) {
  std::int64_t max = kMaxDurationMicros;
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
  if (op == "in") return make_list_membership(ast, args[0], keys_if_map(args[1]));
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
  std::vector<ExprTree> operands = elements;
  operands.push_back(needle);
  if (compare_in_nanoseconds(operands)) {
    needle = exact_microseconds(needle);
    std::ranges::transform(elements, elements.begin(), exact_microseconds);
  }
  for (const ExprTree& element : elements) needle = coerce_literal(needle, element->type);
  for (const ExprTree& element : elements) {
    const ExprTree decimal = needle->type.kind == TypeKind::Decimal ? as_decimal(element) : nullptr;
    if (decimal) needle = coerce(needle, decimal->type);
  }
  for (ExprTree& element : elements) {
    element = coerce(element, needle->type);
    if (element->type != needle->type) fail_bad_operands(ast, needle->type, element->type);
  }
  return make_list_membership(ast, needle, make_list(ast.args[1], elements, no_error_tests));
}

}  // namespace stipule::cel
