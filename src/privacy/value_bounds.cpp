#include "privacy/value_bounds.hpp"

#include "base/strings.hpp"

namespace stipule::privacy {
namespace {

using namespace db;

constexpr ValueBounds kAlwaysNull{HUGE_VAL, -HUGE_VAL};

ValueBounds hull(ValueBounds a, ValueBounds b) { return {std::min(a.lower, b.lower), std::max(a.upper, b.upper)}; }

ValueBounds negated(ValueBounds a) { return {-a.upper, -a.lower}; }

ValueBounds product(ValueBounds a, ValueBounds b) {
  ValueBounds all = kAlwaysNull;
  for (const double x : {a.lower, a.upper}) {
    for (const double y : {b.lower, b.upper}) {
      const double corner = x == 0 || y == 0 ? 0 : x * y;
      all = hull(all, {corner, corner});
    }
  }
  return all;
}

ValueBounds bounds_of_unary(const std::string& name, ValueBounds a) {
  if (name == "+") return a;
  if (name == "-") return negated(a);
  if (base::is_any_of(name, "abs", "@")) return {std::max({a.lower, -a.upper, 0.0}), std::max(a.upper, -a.lower)};
  if (base::is_any_of(name, "round", "floor", "ceil", "ceiling", "trunc", "pg_rint"))
    return {std::floor(a.lower), std::ceil(a.upper)};
  if (name == "sqrt") return {std::sqrt(std::max(a.lower, 0.0)), std::sqrt(std::max(a.upper, 0.0))};
  if (name == "sign") return {-1, 1};
  return {};
}

ValueBounds bounds_of_binary(const std::string& name, ValueBounds a, ValueBounds b) {
  if (base::is_any_of(name, "+", "pg_add")) return {a.lower + b.lower, a.upper + b.upper};
  if (base::is_any_of(name, "-", "pg_subtract")) return {a.lower - b.upper, a.upper - b.lower};
  if (base::is_any_of(name, "*", "pg_multiply")) return product(a, b);
  if (base::is_any_of(name, "/", "//", "pg_divide") && (b.lower > 0 || b.upper < 0))
    return product(a, {1 / b.upper, 1 / b.lower});
  if (base::is_any_of(name, "%", "pg_modulo")) {
    const double size = std::max(b.upper, -b.lower);
    return {std::max(std::min(a.lower, 0.0), -size), std::min(std::max(a.upper, 0.0), size)};
  }
  if (name == "round" && b.lower >= 0) return bounds_of_unary(name, a);
  return {};
}

// `least` passes over a null, so only a constant is sure to cap it.
ValueBounds bounds_of_least(const duckdb::BoundFunctionExpression& call, const std::vector<ValueBounds>& arguments) {
  ValueBounds all = kAlwaysNull;
  double cap = HUGE_VAL;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    all = hull(all, arguments[i]);
    if (call.children[i]->IsFoldable() && arguments[i].lower <= arguments[i].upper)
      cap = std::min(cap, arguments[i].upper);
  }
  return {all.lower, std::min(all.upper, cap)};
}

ValueBounds bounds_of_call(const duckdb::BoundFunctionExpression& call, const ColumnBounds& of_column) {
  const std::string& name = call.function.name;
  std::vector<ValueBounds> arguments;
  for (const ExpressionPtr& child : call.children) arguments.push_back(bounds_of(*child, of_column));
  if (name == "least") return bounds_of_least(call, arguments);
  if (name == "greatest") {
    std::ranges::transform(arguments, arguments.begin(), negated);
    return negated(bounds_of_least(call, arguments));
  }
  if (std::ranges::any_of(arguments, [](ValueBounds each) { return each.lower > each.upper; })) return {};
  if (arguments.size() == 1) return bounds_of_unary(name, arguments[0]);
  return arguments.size() == 2 ? bounds_of_binary(name, arguments[0], arguments[1]) : ValueBounds();
}

ValueBounds bounds_of_number(const Expression& expression, const ColumnBounds& of_column) {
  using enum duckdb::ExpressionType;
  ValueBounds all = kAlwaysNull;
  switch (expression.GetExpressionType()) {
    case BOUND_COLUMN_REF: return of_column(expression.Cast<duckdb::BoundColumnRefExpression>());
    case OPERATOR_CAST: return bounds_of(*expression.Cast<duckdb::BoundCastExpression>().child, of_column);
    case BOUND_FUNCTION: return bounds_of_call(expression.Cast<duckdb::BoundFunctionExpression>(), of_column);
    case VALUE_CONSTANT: {
      const duckdb::Value& value = expression.Cast<duckdb::BoundConstantExpression>().value;
      return value.IsNull() ? kAlwaysNull : ValueBounds{value.GetValue<double>(), value.GetValue<double>()};
    }
    case CASE_EXPR: {
      const auto& case_when = expression.Cast<duckdb::BoundCaseExpression>();
      for (const duckdb::BoundCaseCheck& check : case_when.case_checks)
        all = hull(all, bounds_of(*check.then_expr, of_column));
      return hull(all, bounds_of(*case_when.else_expr, of_column));
    }
    case OPERATOR_COALESCE:
      for (const ExpressionPtr& child : expression.Cast<duckdb::BoundOperatorExpression>().children)
        all = hull(all, bounds_of(*child, of_column));
      return all;
    default: return {};
  }
}

}  // namespace

ValueBounds bounds_of(const Expression& expression, const ColumnBounds& of_column) {
  const LogicalType& type = expression.return_type;
  if (type.id() == LogicalTypeId::BOOLEAN) return {0, 1};
  if (!type.IsNumeric()) return {};
  const ValueBounds bounds = bounds_of_number(expression, of_column);
  if (std::isnan(bounds.lower) || std::isnan(bounds.upper)) return {};
  return type.IsIntegral() ? ValueBounds{std::floor(bounds.lower), std::ceil(bounds.upper)} : bounds;
}

}  // namespace stipule::privacy
