#include "duckdb/scan/file_pruning.hpp"

#include <bit>
#include <cmath>

#include <duckdb/common/types/uuid.hpp>
#include <duckdb/planner/expression/list.hpp>

#include "base/strings.hpp"

namespace stipule::db {
namespace {

using base::BoundKind;
using base::BoundValue;
using base::ColumnBounds;
using duckdb::ExpressionClass;
using duckdb::ExpressionType;

struct TypedBound {
  BoundKind kind;
  BoundValue value;
  int scale = 0;
};

std::optional<TypedBound> bound_of(const Expression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::BOUND_CONSTANT) return std::nullopt;
  const duckdb::Value& value = expression.Cast<duckdb::BoundConstantExpression>().value;
  if (value.IsNull()) return std::nullopt;
  const LogicalType& type = value.type();
  const auto integer = [&] { return std::bit_cast<__int128>(duckdb::IntegralValue::Get(value)); };
  switch (type.id()) {
    using enum LogicalTypeId;
    case BOOLEAN: return TypedBound{BoundKind::Number, __int128{value.GetValue<bool>() ? 1 : 0}};
    case UBIGINT: return TypedBound{BoundKind::Number, __int128{value.GetValueUnsafe<std::uint64_t>()}};
    case DECIMAL: return TypedBound{BoundKind::Number, integer(), duckdb::DecimalType::GetScale(type)};
    case DATE: return TypedBound{BoundKind::Date, __int128{value.GetValueUnsafe<std::int32_t>()}};
    case TIME: return TypedBound{BoundKind::Time, __int128{value.GetValueUnsafe<std::int64_t>()}};
    case TIMESTAMP:
    case TIMESTAMP_TZ: return TypedBound{BoundKind::Instant, __int128{value.GetValueUnsafe<std::int64_t>()} * 1000};
    case TIMESTAMP_NS: return TypedBound{BoundKind::Instant, __int128{value.GetValueUnsafe<std::int64_t>()}};
    case VARCHAR:
    case BLOB: return TypedBound{BoundKind::Bytes, duckdb::StringValue::Get(value)};
    case UUID: return TypedBound{BoundKind::Uuid, base::uuid_bytes(value.ToString())};
    case FLOAT:
    case DOUBLE:
      if (std::isnan(value.GetValue<double>())) return std::nullopt;
      return TypedBound{BoundKind::Real, value.GetValue<double>()};
    default: break;
  }
  const bool is_integer = type.IsIntegral() && duckdb::GetTypeIdSize(type.InternalType()) <= sizeof(std::int64_t);
  return is_integer ? std::optional(TypedBound{BoundKind::Number, integer()}) : std::nullopt;
}

bool may_compare(const ColumnBounds& bounds, ExpressionType comparison, const TypedBound& constant) {
  if (!bounds.may_have_values) return false;
  if (bounds.kind != constant.kind || bounds.scale != constant.scale) return true;
  const BoundValue& value = constant.value;
  const bool none_below = bounds.lower && *bounds.lower >= value;
  const bool none_above = bounds.upper && *bounds.upper <= value;
  const bool all_above = bounds.lower && *bounds.lower > value;
  const bool all_below = bounds.upper && *bounds.upper < value;
  switch (comparison) {
    using enum ExpressionType;
    case COMPARE_EQUAL: return !all_above && !all_below && (!bounds.may_equal || bounds.may_equal(value));
    case COMPARE_NOTEQUAL: return !none_below || !none_above;
    case COMPARE_LESSTHAN: return !none_below;
    case COMPARE_LESSTHANOREQUALTO: return !all_above;
    case COMPARE_GREATERTHAN: return !none_above;
    default: return !all_below;
  }
}

class FilePruner {
 public:
  explicit FilePruner(const BoundsOfColumn& bounds_of) : bounds_of_(bounds_of) {}

  [[nodiscard]] bool may_pass(const Expression& filter) const {
    switch (filter.GetExpressionClass()) {
      case ExpressionClass::BOUND_CONJUNCTION: return may_pass(filter.Cast<duckdb::BoundConjunctionExpression>());
      case ExpressionClass::BOUND_COMPARISON: return may_pass(filter.Cast<duckdb::BoundComparisonExpression>());
      case ExpressionClass::BOUND_BETWEEN: return may_pass(filter.Cast<duckdb::BoundBetweenExpression>());
      case ExpressionClass::BOUND_OPERATOR: return may_pass(filter.Cast<duckdb::BoundOperatorExpression>());
      case ExpressionClass::BOUND_FUNCTION: return may_pass(filter.Cast<duckdb::BoundFunctionExpression>());
      default: return true;
    }
  }

 private:
  template <class Test>
  [[nodiscard]] bool all_bounds_allow(const Expression& column, const Test& test) const {
    return column.GetExpressionClass() != ExpressionClass::BOUND_COLUMN_REF ||
           std::ranges::all_of(bounds_of_(column.Cast<duckdb::BoundColumnRefExpression>()), test);
  }

  [[nodiscard]] bool may_hold(const Expression& column, ExpressionType comparison,
                              const std::optional<TypedBound>& constant) const {
    return !constant ||
           all_bounds_allow(column, [&](const ColumnBounds& each) { return may_compare(each, comparison, *constant); });
  }

  [[nodiscard]] bool may_pass(const duckdb::BoundConjunctionExpression& filter) const {
    const auto passes = [&](const ExpressionPtr& part) { return may_pass(*part); };
    return filter.GetExpressionType() == ExpressionType::CONJUNCTION_AND ? std::ranges::all_of(filter.children, passes)
                                                                         : std::ranges::any_of(filter.children, passes);
  }

  [[nodiscard]] bool may_pass(const duckdb::BoundComparisonExpression& filter) const {
    const ExpressionType comparison = filter.GetExpressionType();
    if (base::is_any_of(comparison, ExpressionType::COMPARE_DISTINCT_FROM, ExpressionType::COMPARE_NOT_DISTINCT_FROM))
      return true;
    return may_hold(*filter.left, comparison, bound_of(*filter.right)) &&
           may_hold(*filter.right, duckdb::FlipComparisonExpression(comparison), bound_of(*filter.left));
  }

  [[nodiscard]] bool may_pass(const duckdb::BoundBetweenExpression& filter) const {
    return may_hold(*filter.input, filter.LowerComparisonType(), bound_of(*filter.lower)) &&
           may_hold(*filter.input, filter.UpperComparisonType(), bound_of(*filter.upper));
  }

  [[nodiscard]] bool may_pass(const duckdb::BoundOperatorExpression& filter) const {
    switch (filter.GetExpressionType()) {
      case ExpressionType::OPERATOR_IS_NULL:
        return all_bounds_allow(*filter.children[0], std::mem_fn(&ColumnBounds::may_have_nulls));
      case ExpressionType::OPERATOR_IS_NOT_NULL:
        return all_bounds_allow(*filter.children[0], std::mem_fn(&ColumnBounds::may_have_values));
      case ExpressionType::COMPARE_IN:
        return std::any_of(filter.children.begin() + 1, filter.children.end(), [&](const ExpressionPtr& each) {
          return may_hold(*filter.children[0], ExpressionType::COMPARE_EQUAL, bound_of(*each));
        });
      default: return true;
    }
  }

  // UTF-8 never has the byte 0xff, so the prefix and that byte sort after every text that starts with the prefix.
  [[nodiscard]] bool may_pass(const duckdb::BoundFunctionExpression& filter) const {
    if (!base::is_any_of(filter.function.name, "prefix", "starts_with") || filter.children.size() != 2) return true;
    auto prefix = bound_of(*filter.children[1]);
    if (!prefix || filter.children[1]->return_type.id() != LogicalTypeId::VARCHAR) return true;
    if (!may_hold(*filter.children[0], ExpressionType::COMPARE_GREATERTHANOREQUALTO, prefix)) return false;
    std::get<std::string>(prefix->value) += '\xff';
    return may_hold(*filter.children[0], ExpressionType::COMPARE_LESSTHAN, prefix);
  }

  const BoundsOfColumn& bounds_of_;
};

}  // namespace

bool may_pass(const Expression& filter, const BoundsOfColumn& bounds_of) {
  return FilePruner(bounds_of).may_pass(filter);
}

}  // namespace stipule::db
