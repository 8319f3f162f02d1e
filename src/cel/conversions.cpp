#include "cel/conversions.hpp"

#include <array>
#include <charconv>

#include "base/strings.hpp"
#include "text/parse_value.hpp"

namespace stipule::cel {
namespace {

bool is_literal_of(const ExprTree& tree, TypeKind kind) {
  return tree->op == ExprOp::Literal && tree->type.kind == kind && !tree->value.is_null();
}

// The digits of a number literal, as they were written. Empty for any other tree.
std::string literal_digits(const ExprTree& tree) {
  if (is_literal_of(tree, TypeKind::Int)) return std::to_string(tree->value.integer());
  if (is_literal_of(tree, TypeKind::Decimal)) return text::format_decimal(tree->value.unscaled(), tree->type.size);
  if (!is_literal_of(tree, TypeKind::Double)) return {};
  if (!tree->name.empty()) return tree->name;
  std::array<char, 400> buffer{};
  const double value = std::get<double>(tree->value.data);
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::fixed).ptr};
}

ExprTree at_scale(const ExprTree& decimal, int scale) {
  const Type target(TypeKind::Decimal, scale);
  ExprTree constant = coerce_literal(decimal, target);
  if (constant->type == target) return constant;
  return kernel("multiply_decimal", target, {decimal, decimal_unit(scale - decimal->type.size)});
}

bool has_nanoseconds(const ExprTree& timestamp) {
  if (timestamp->type.kind != TypeKind::Timestamp) return false;
  // A literal's name holds the nanoseconds past its microsecond.
  return timestamp->op == ExprOp::Literal ? !timestamp->name.empty()
                                          : timestamp->is_stored_form() && timestamp->column_type.scale == 9;
}

// Whether it may be computed from nanoseconds, which arithmetic, lists and `ctx` hold in whole microseconds.
bool drops_nanoseconds(const ExprTree& timestamp) {
  bool reads_any = false;
  const auto is_in_nanoseconds = [](const ColumnType& type) {
    return type.kind == ColumnKind::Timestamp && type.scale == 9;
  };
  // A macro's element does not say which list it comes from.
  walk(timestamp, [&](const ExprTree& node) {
    reads_any = reads_any || has_nanoseconds(node) || node->op == ExprOp::Variable ||
                node->column_type.contains(is_in_nanoseconds);
  });
  return reads_any && !has_nanoseconds(timestamp);
}

}  // namespace

ExprTree decimal_unit(int digits) { return literal(TypeKind::Decimal, {power_of_ten<Int128>(digits)}); }

ExprTree coerce_literal(const ExprTree& tree, const Type& target) {
  if (target.kind == TypeKind::Decimal) {
    const auto unscaled = text::parse_decimal(literal_digits(tree), kMaxDecimalDigits, target.size);
    return unscaled ? literal(target, {*unscaled}) : tree;
  }
  if (target.kind == TypeKind::Uuid && is_literal_of(tree, TypeKind::String) && text::is_uuid(tree->value.text()))
    return literal(target, {base::lower(tree->value.text())});
  if (!is_literal_of(tree, TypeKind::Int)) return tree;
  const std::int64_t value = tree->value.integer();
  if (target.kind == TypeKind::Uint && value >= 0) return literal(target, {static_cast<std::uint64_t>(value)});
  const auto nearest = static_cast<double>(value);
  if (target.kind == TypeKind::Double && static_cast<Int128>(nearest) == value) return literal(target, {nearest});
  return tree;
}

ExprTree coerce(const ExprTree& tree, const Type& target) {
  ExprTree constant = coerce_literal(tree, target);
  if (constant->type == target) return constant;
  const TypeKind from = tree->type.kind;
  if (from == TypeKind::Uuid && target.kind == TypeKind::String) return make_node(ExprOp::Cast, target, {tree});
  // Text that is written in the rule is known not to be a UUID, which is better said at once.
  if (from == TypeKind::String && target.kind == TypeKind::Uuid && tree->op != ExprOp::Literal) {
    const ExprTree canonical =
        guard(kernel("lower_ascii", from, {tree}), {kernel("spells_uuid", TypeKind::Bool, {tree})});
    return make_node(ExprOp::Cast, target, {canonical});
  }
  const ExprTree decimal = target.kind == TypeKind::Decimal && tree->op != ExprOp::Literal ? as_decimal(tree) : nullptr;
  return decimal && decimal->type.size <= target.size ? at_scale(decimal, target.size) : tree;
}

ExprTree as_decimal(const ExprTree& tree) {
  const TypeKind kind = tree->type.kind;
  if (kind == TypeKind::Decimal) return tree;
  if (const std::string digits = literal_digits(tree); !digits.empty()) {
    const std::size_t point = digits.find('.');
    const int scale = point == std::string::npos ? 0 : static_cast<int>(digits.size() - point - 1);
    const ExprTree decimal = scale > kMaxDecimalDigits ? tree : coerce_literal(tree, Type(TypeKind::Decimal, scale));
    return decimal->type.kind == TypeKind::Decimal ? decimal : nullptr;
  }
  if (kind != TypeKind::Int && kind != TypeKind::Uint) return nullptr;
  return kernel("decimal_of_" + tree->type.name(), TypeKind::Decimal, {tree});
}

void align_scales(ExprTree& left, ExprTree& right) {
  const int scale = std::max(left->type.size, right->type.size);
  left = at_scale(left, scale);
  right = at_scale(right, scale);
}

ExprTree compare_decimals(const std::string& op, const ExprTree& left, const ExprTree& right) {
  const int shift = right->type.size - left->type.size;
  if (shift == 0) return make_node(ExprOp::Compare, TypeKind::Bool, {left, right}, op);
  const ExprTree unit = decimal_unit(std::abs(shift));
  const ExprTree sign = kernel("compare_decimals", TypeKind::Int,
                               shift > 0 ? std::vector{left, unit, right} : std::vector{right, unit, left});
  const ExprTree zero = int_literal(0);
  return make_node(ExprOp::Compare, TypeKind::Bool, shift > 0 ? std::vector{sign, zero} : std::vector{zero, sign}, op);
}

ExprTree round_decimal(const ExprTree& decimal, int scale) {
  if (scale >= decimal->type.size) return at_scale(decimal, scale);
  return kernel("round_decimal", Type(TypeKind::Decimal, scale), {decimal, decimal_unit(decimal->type.size - scale)});
}

bool compare_in_nanoseconds(const std::vector<ExprTree>& operands) {
  const auto is_exact = [](const ExprTree& each) {
    return each->type.kind == TypeKind::Timestamp && !drops_nanoseconds(each);
  };
  return std::ranges::any_of(operands, has_nanoseconds) && std::ranges::all_of(operands, is_exact);
}

ExprTree exact_microseconds(const ExprTree& timestamp) {
  if (!has_nanoseconds(timestamp)) return kernel("decimal_of_int", TypeKind::Decimal, {timestamp});
  const Type type(TypeKind::Decimal, 3);
  if (timestamp->op == ExprOp::Literal)
    return literal(type, {(Int128{timestamp->value.integer()} * 1000) + std::stoi(timestamp->name)});
  return kernel("decimal_of_int", type, {make_node(ExprOp::Nanoseconds, TypeKind::Int, {timestamp})});
}

}  // namespace stipule::cel
