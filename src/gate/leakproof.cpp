// A filter crosses the gate only if it can raise no error, whatever the row, and has no effect but its answer.
#include "base/strings.hpp"
#include "duckdb/workarounds/depth_limits.hpp"
#include "gate/steps.hpp"

namespace stipule::gate {
namespace {

using duckdb::ExpressionClass;
using duckdb::ExpressionType;

// How many digits a signed integer or decimal type may have on each side of the point.
struct DecimalDigits {
  int whole = 0;
  int fraction = 0;
};

std::optional<DecimalDigits> digits_of(const LogicalType& type) {
  std::uint8_t width = 0;
  std::uint8_t scale = 0;
  const bool exact = type.IsIntegral() || type.id() == LogicalTypeId::DECIMAL;
  if (!exact || !type.GetDecimalProperties(width, scale)) return std::nullopt;
  // DuckDB reports 38 for the widest integers, which have 39.
  const bool widest = base::is_any_of(type.id(), LogicalTypeId::HUGEINT, LogicalTypeId::UHUGEINT);
  return DecimalDigits{.whole = width - scale + (widest ? 1 : 0), .fraction = scale};
}

bool is_leakproof_call(const duckdb::BoundFunctionExpression& call) {
  const auto all_are = [&](LogicalTypeId id) {
    return std::ranges::all_of(call.children,
                               [&](const ExpressionPtr& child) { return child->return_type.id() == id; });
  };
  const std::string& name = call.function.name;
  if (base::is_any_of(name, "year", "month", "day")) return all_are(LogicalTypeId::DATE);
  if (base::is_any_of(name, "~~", "!~~")) {
    // A pattern with too many wildcards is an error.
    const Expression& pattern = *call.children[1];
    return all_are(LogicalTypeId::VARCHAR) && pattern.GetExpressionType() == ExpressionType::VALUE_CONSTANT &&
           wildcard_count(pattern.Cast<duckdb::BoundConstantExpression>().value.ToString()) <= kMaxArgumentDepth;
  }
  return base::is_any_of(name, "prefix", "suffix", "contains", "starts_with", "ends_with") &&
         all_are(LogicalTypeId::VARCHAR);
}

bool is_leakproof_node(const Expression& node) {
  using enum ExpressionType;
  switch (node.GetExpressionClass()) {
    case ExpressionClass::BOUND_COLUMN_REF: return node.Cast<duckdb::BoundColumnRefExpression>().depth == 0;
    case ExpressionClass::BOUND_CONSTANT:
    case ExpressionClass::BOUND_COMPARISON:
    case ExpressionClass::BOUND_CONJUNCTION:
    case ExpressionClass::BOUND_BETWEEN: return true;
    case ExpressionClass::BOUND_OPERATOR:
      return base::is_any_of(node.GetExpressionType(), COMPARE_IN, COMPARE_NOT_IN, OPERATOR_NOT, OPERATOR_IS_NULL,
                             OPERATOR_IS_NOT_NULL, OPERATOR_COALESCE);
    case ExpressionClass::BOUND_CAST:
      return widens(node.Cast<duckdb::BoundCastExpression>().child->return_type, node.return_type);
    case ExpressionClass::BOUND_FUNCTION: return is_leakproof_call(node.Cast<duckdb::BoundFunctionExpression>());
    default: return false;
  }
}

// Casting a far date to a timestamp can fail, so `CAST(date) > instant` stays above the gate. The bound that it puts on
// the date itself can cross.
void add_date_bound(const Expression& side, ExpressionType comparison, const Expression& limit,
                    duckdb::vector<ExpressionPtr>& bounds) {
  using enum ExpressionType;
  if (side.GetExpressionClass() != ExpressionClass::BOUND_CAST || limit.GetExpressionType() != VALUE_CONSTANT) return;
  const Expression& date = *side.Cast<duckdb::BoundCastExpression>().child;
  const duckdb::Value& value = limit.Cast<duckdb::BoundConstantExpression>().value;
  const bool is_instant = base::is_any_of(side.return_type.id(), LogicalTypeId::TIMESTAMP, LogicalTypeId::TIMESTAMP_TZ);
  if (date.return_type.id() != LogicalTypeId::DATE || !is_instant || value.type() != side.return_type ||
      value.IsNull() || !is_leakproof(date)) {
    return;
  }
  if (comparison == COMPARE_GREATERTHAN) comparison = COMPARE_GREATERTHANOREQUALTO;
  if (comparison == COMPARE_LESSTHAN) comparison = COMPARE_LESSTHANOREQUALTO;
  if (!base::is_any_of(comparison, COMPARE_EQUAL, COMPARE_GREATERTHANOREQUALTO, COMPARE_LESSTHANOREQUALTO)) return;
  const duckdb::date_t day = duckdb::Timestamp::GetDate(value.GetValueUnsafe<duckdb::timestamp_t>());
  bounds.push_back(duckdb::make_uniq<duckdb::BoundComparisonExpression>(
      comparison, date.Copy(), duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value::DATE(day))));
}

}  // namespace

bool widens(const LogicalType& from, const LogicalType& to) {
  if (to.id() == LogicalTypeId::DOUBLE) return from.IsNumeric();
  if (from.IsIntegral() && to.IsIntegral()) {
    const idx_t from_size = duckdb::GetTypeIdSize(from.InternalType());
    const idx_t to_size = duckdb::GetTypeIdSize(to.InternalType());
    return from.IsUnsigned() == to.IsUnsigned() ? to_size >= from_size : from.IsUnsigned() && to_size > from_size;
  }
  const auto source = digits_of(from);
  const auto target = to.id() == LogicalTypeId::DECIMAL ? digits_of(to) : std::nullopt;
  return source && target && target->whole >= source->whole && target->fraction >= source->fraction;
}

bool is_leakproof(const Expression& filter) {
  bool safe = !filter.return_type.IsNested() && is_leakproof_node(filter);
  duckdb::ExpressionIterator::EnumerateChildren(filter,
                                                [&](const Expression& child) { safe = safe && is_leakproof(child); });
  return safe;
}

duckdb::vector<ExpressionPtr> implied_date_bounds(const Expression& filter) {
  duckdb::vector<ExpressionPtr> bounds;
  if (filter.GetExpressionClass() == ExpressionClass::BOUND_COMPARISON) {
    const auto& comparison = filter.Cast<duckdb::BoundComparisonExpression>();
    add_date_bound(*comparison.left, comparison.GetExpressionType(), *comparison.right, bounds);
  } else if (filter.GetExpressionClass() == ExpressionClass::BOUND_BETWEEN) {
    const auto& between = filter.Cast<duckdb::BoundBetweenExpression>();
    add_date_bound(*between.input, ExpressionType::COMPARE_GREATERTHAN, *between.lower, bounds);
    add_date_bound(*between.input, ExpressionType::COMPARE_LESSTHAN, *between.upper, bounds);
  }
  return bounds;
}

}  // namespace stipule::gate
