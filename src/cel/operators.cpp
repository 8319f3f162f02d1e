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

[[noreturn]] void mismatch(const std::string& message, Span span, const std::string& help = {}) {
  throw Fault{"TypeMismatch", message, help, span};
}

bool is_number(Kind kind) { return base::is_any_of(kind, Kind::Int, Kind::Uint, Kind::Double, Kind::Decimal); }

[[noreturn]] void bad_operands(const Syntax& syntax, const Type& left, const Type& right) {
  std::string help;
  if (is_number(left.kind) && is_number(right.kind) && left != right) {
    help = left.kind == Kind::Decimal || right.kind == Kind::Decimal
               ? "both sides need one scale, and a literal must be exact at it; or convert with double()"
               : "convert one side with int(), uint() or double()";
  } else if (left.kind == Kind::Date || right.kind == Kind::Date) {
    help = "write a date as date('2030-01-31'), and convert with date() or timestamp()";
  } else if (left.kind == Kind::Timestamp && right.kind == Kind::String) {
    help = "write an instant as timestamp('2030-01-31T00:00:00Z')";
  }
  mismatch(
      fmt::format("`{}` cannot take {} and {}", syntax.name == "?" ? "?:" : syntax.name, left.name(), right.name()),
      syntax.name_span, help);
}

bool is_literal(const Tree& tree, Kind kind) {
  return tree->op == Op::Literal && tree->type.kind == kind && !tree->value.is_null();
}

// The value of an int or double literal, as it was written.
std::string plain_digits(const Tree& tree) {
  if (!tree->name.empty()) return tree->name;
  if (tree->type.kind == Kind::Int) return std::to_string(tree->value.integer());
  std::array<char, 400> buffer{};
  const double value = std::get<double>(tree->value.data);
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::fixed).ptr};
}

// A number literal as `target`, where that is exact. Anything else comes back as it was.
Tree adapt(const Tree& tree, const Type& target) {
  if (target.kind == Kind::Decimal && (is_literal(tree, Kind::Int) || is_literal(tree, Kind::Double))) {
    const auto unscaled = text::parse_decimal(plain_digits(tree), kDecimalDigits, target.size);
    return unscaled ? literal(target, {static_cast<std::int64_t>(*unscaled)}) : tree;
  }
  if (!is_literal(tree, Kind::Int)) return tree;
  const std::int64_t value = tree->value.integer();
  if (target.kind == Kind::Uint && value >= 0) return literal(target, {static_cast<std::uint64_t>(value)});
  const auto nearest = static_cast<double>(value);
  if (target.kind == Kind::Double && static_cast<__int128>(nearest) == value) return literal(target, {nearest});
  return tree;
}

void unify(Tree& left, Tree& right) {
  left = adapt(left, right->type);
  right = adapt(right, left->type);
}

Tree comparison(const Syntax& syntax, Tree left, Tree right) {
  unify(left, right);
  const std::string& op = syntax.name;
  if (left->type != right->type) bad_operands(syntax, left->type, right->type);
  if (!left->type.is_scalar()) {
    if (op != "==" && op != "!=") bad_operands(syntax, left->type, right->type);
    throw Fault{"OutsideProfile", "lists cannot be compared in a contract", "", syntax.name_span};
  }
  if (left->type.kind != Kind::Double) {
    static const std::map<std::string, std::string> kSql = {{"==", "="}, {"!=", "<>"}};
    return make(Op::Compare, Kind::Bool, {left, right}, kSql.contains(op) ? kSql.at(op) : op);
  }
  if (op == "==" || op == "!=") {
    const Tree equal = kernel("equal_double", Kind::Bool, {left, right});
    return op == "==" ? equal : negation(equal);
  }
  if (op[0] == '>') std::swap(left, right);
  return kernel(op.size() == 1 ? "less_double" : "less_equal_double", Kind::Bool, {left, right});
}

Tree membership(const Syntax& syntax, Tree needle, const Tree& list) {
  if (list->type.kind != Kind::List) bad_operands(syntax, needle->type, list->type);
  needle = adapt(needle, list->type.element());
  if (needle->type != list->type.element()) bad_operands(syntax, needle->type, list->type);
  if (!needle->type.is_scalar()) {
    throw Fault{"OutsideProfile", "lists cannot be compared in a contract", "", syntax.name_span};
  }
  Tree found = make(Op::In, Kind::Bool, {needle, list});
  if (needle->type.kind != Kind::Double) return found;
  // SQL finds NaN in a list that holds one; CEL does not.
  return make(Op::Choose, Kind::Bool,
              {kernel("equal_double", Kind::Bool, {needle, needle}), found,
               guard(literal(Kind::Bool, {false}), {present(needle), present(list)})});
}

Tree decimal_product(const Syntax& syntax, Tree left, Tree right) {
  if (left->type.kind != Kind::Decimal) std::swap(left, right);
  if (is_literal(right, Kind::Double)) {
    const std::string digits = plain_digits(right);
    const auto scale = static_cast<int>(digits.size() - std::min(digits.find('.'), digits.size() - 1) - 1);
    right = adapt(right, Type(Kind::Decimal, std::min(scale, kDecimalDigits)));
  }
  if (!base::is_any_of(right->type.kind, Kind::Int, Kind::Decimal)) bad_operands(syntax, left->type, right->type);
  const int scale = left->type.size + right->type.size;
  if (scale > kDecimalDigits) {
    mismatch(fmt::format("this product has scale {}, past the limit of {}", scale, kDecimalDigits), syntax.span);
  }
  return in_range(Type(Kind::Decimal, scale), kernel("multiply_int", Kind::Int, {left, right}));
}

// The type of a sum or difference of times, if there is one.
std::optional<Type> time_result(const std::string& op, Kind left, Kind right) {
  if (right == Kind::Duration && base::is_any_of(left, Kind::Duration, Kind::Timestamp)) return left;
  if (op == "+" && left == Kind::Duration && right == Kind::Timestamp) return Kind::Timestamp;
  if (op == "-" && left == Kind::Timestamp && right == Kind::Timestamp) return Kind::Duration;
  return std::nullopt;
}

Tree arithmetic(const Syntax& syntax, Tree left, Tree right) {
  static const std::map<std::string, std::string> kVerbs = {
      {"+", "add"}, {"-", "subtract"}, {"*", "multiply"}, {"/", "divide"}, {"%", "remainder"}};
  const std::string& op = syntax.name;
  const std::string& verb = kVerbs.at(op);
  const bool additive = op == "+" || op == "-";
  if (!additive && (left->type.kind == Kind::Decimal || right->type.kind == Kind::Decimal)) {
    if (op == "*") return decimal_product(syntax, left, right);
    throw Fault{"OutsideProfile", fmt::format("`{}` cannot be used on decimals", op), "convert with double()",
                syntax.name_span};
  }
  unify(left, right);
  const Type type = left->type;
  if (const auto time = time_result(op, type.kind, right->type.kind); time && additive) {
    return in_range(*time, kernel(verb + "_int", Kind::Int, {left, right}));
  }
  if (op == "+" && type.kind == Kind::List && right->type.kind == Kind::List) {
    throw Fault{"OutsideProfile", "lists cannot be joined in a contract", "", syntax.name_span};
  }
  if (type != right->type) bad_operands(syntax, type, right->type);
  if (type.kind == Kind::Decimal) return in_range(type, kernel(verb + "_int", Kind::Int, {left, right}));
  if (type.kind == Kind::String && op == "+") return kernel("concat", type, {left, right});
  if (!is_number(type.kind) || (type.kind == Kind::Double && op == "%")) bad_operands(syntax, type, type);
  return kernel(verb + "_" + type.name(), type, {left, right});
}

Tree minus(const Syntax& syntax, const Tree& operand) {
  const Type& type = operand->type;
  if (type.kind == Kind::Double) return kernel("multiply_double", type, {operand, literal(type, {-1.0})});
  if (!base::is_any_of(type.kind, Kind::Int, Kind::Duration, Kind::Decimal)) {
    mismatch(fmt::format("`-` cannot take {}", type.name()), syntax.name_span);
  }
  return kernel("subtract_int", type, {int_literal(0), operand});
}

Tree choice(const Syntax& syntax, const Tree& condition, Tree first, Tree second) {
  require_bool(condition, syntax.args[0].span);
  if (first->type.kind == Kind::Decimal || second->type.kind == Kind::Decimal) unify(first, second);
  if (first->type != second->type) bad_operands(syntax, first->type, second->type);
  return make(Op::Choose, first->type, {condition, first, second});
}

}  // namespace

void require_bool(const Tree& tree, Span span) {
  if (tree->type.kind != Kind::Bool) mismatch(fmt::format("this is {}, not bool", tree->type.name()), span);
}

Tree in_range(const Type& type, Tree value) {
  std::int64_t most = type.kind == Kind::Duration ? kLongestDuration : power_of_ten(kDecimalDigits) - 1;
  std::int64_t least = -most;
  if (type.kind == Kind::Timestamp || type.kind == Kind::Date) {
    const std::int64_t unit = type.kind == Kind::Date ? base::kMicrosPerDay : 1;
    least = base::kFirstInstant / unit;
    most = base::kLastInstant / unit;
  }
  return kernel("within", type, {std::move(value), int_literal(least), int_literal(most)});
}

Tree apply_operator(const Syntax& syntax, const std::vector<Tree>& args) {
  const std::string& op = syntax.name;
  if (op == "?") return choice(syntax, args[0], args[1], args[2]);
  if (base::is_any_of(op, "!", "&&", "||")) {
    for (std::size_t i = 0; i < args.size(); ++i) require_bool(args[i], syntax.args[i].span);
    return op == "!" ? negation(args[0]) : make(op == "&&" ? Op::And : Op::Or, Kind::Bool, args);
  }
  if (args.size() == 1) return minus(syntax, args[0]);
  if (op == "in") return membership(syntax, args[0], args[1]);
  if (base::is_any_of(op, "+", "-", "*", "/", "%")) return arithmetic(syntax, args[0], args[1]);
  return comparison(syntax, args[0], args[1]);
}

Tree make_list(const Syntax& syntax, const std::vector<Tree>& elements, const std::vector<Tree>& sound) {
  const Type& type = elements[0]->type;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (elements[i]->type != type) {
      mismatch(fmt::format("this list mixes {} and {}", type.name(), elements[i]->type.name()), syntax.args[i].span);
    }
  }
  return guard(make(Op::List, Type::list_of(type), elements), sound);
}

Tree make_membership(const Syntax& syntax, Tree needle, std::vector<Tree> elements, const std::vector<Tree>& sound) {
  for (const Tree& element : elements) needle = adapt(needle, element->type);
  for (Tree& element : elements) {
    element = adapt(element, needle->type);
    if (element->type != needle->type) bad_operands(syntax, needle->type, element->type);
  }
  return membership(syntax, needle, make_list(syntax.args[1], elements, sound));
}

}  // namespace stipule::cel
