#include "duckdb/workarounds/union_try_cast.hpp"

#include <duckdb/function/lambda_functions.hpp>

#include "base/fail.hpp"

namespace stipule::db {
namespace {

void refuse_union_try_cast(const Expression& expression) {
  duckdb::ExpressionIterator::EnumerateChildren(expression, refuse_union_try_cast);
  if (expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_FUNCTION) {
    const auto* lambda = dynamic_cast<const duckdb::ListLambdaBindData*>(
        expression.Cast<duckdb::BoundFunctionExpression>().bind_info.get());
    if (lambda != nullptr && lambda->lambda_expr) refuse_union_try_cast(*lambda->lambda_expr);
  }
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_CAST) return;
  const auto& cast = expression.Cast<duckdb::BoundCastExpression>();
  if (cast.try_cast && duckdb::TypeVisitor::Contains(cast.return_type, LogicalTypeId::UNION) &&
      duckdb::TypeVisitor::Contains(cast.child->return_type, LogicalTypeId::UNION))
    fail_for_caller(ErrorCode::Refused, "TRY_CAST from one union to another is refused; CAST is allowed");
}

}  // namespace

void refuse_union_try_casts(LogicalOperator& op) {
  for (Plan& child : op.children) refuse_union_try_casts(*child);
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(
      op, [](const ExpressionPtr* each) { refuse_union_try_cast(**each); });
}

}  // namespace stipule::db
