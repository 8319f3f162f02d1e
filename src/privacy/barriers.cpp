#include "privacy/barriers.hpp"

#include "base/strings.hpp"
#include "duckdb/bound_expressions.hpp"
#include "duckdb/workarounds/try_expression.hpp"
#include "gate/steps.hpp"

namespace stipule::privacy {
namespace {

using duckdb::ExpressionClass;
using duckdb::ExpressionState;
using duckdb::ScalarFunction;

// Each part that can fail is tried alone: DuckDB reorders the operands of AND as it learns from earlier rows, so
// whether a larger expression fails on one row would depend on the others.
void try_each_call(Connection& connection, ExpressionPtr& expression, NeedsRowByRow needs_row_by_row) {
  using enum ExpressionClass;
  if (gate::is_leakproof(*expression)) return;
  duckdb::ExpressionIterator::EnumerateChildren(
      *expression, [&](ExpressionPtr& child) { try_each_call(connection, child, needs_row_by_row); });
  const ExpressionClass kind = expression->GetExpressionClass();
  // DuckDB cannot put together one chunk of arrays from two branches.
  const bool mixes_arrays = base::is_any_of(kind, BOUND_CASE, BOUND_OPERATOR) &&
                            duckdb::TypeVisitor::Contains(expression->return_type, LogicalTypeId::ARRAY);
  if (!mixes_arrays && !base::is_any_of(kind, BOUND_FUNCTION, BOUND_CAST)) return;
  const bool row_by_row = needs_row_by_row != nullptr && needs_row_by_row(*expression);
  expression = try_expression(connection, std::move(expression), row_by_row);
}

void raise_refusal(DataChunk& input, ExpressionState& state, Vector& /*result*/) {
  Connection::of(state.GetContext()).in_callback([&] {
    throw caller_error(ErrorCode::Refused, input.GetValue(0, 0).ToString());
  });
}

}  // namespace

void fold_constants(ClientContext& context, ExpressionPtr& expression) {
  duckdb::Value value;
  if (expression->IsFoldable() && duckdb::ExpressionExecutor::TryEvaluateScalar(context, *expression, value) &&
      value.type() == expression->return_type) {
    expression = constant_of(value);
    return;
  }
  duckdb::ExpressionIterator::EnumerateChildren(*expression,
                                                [&](ExpressionPtr& child) { fold_constants(context, child); });
}

void null_on_error(Connection& connection, ExpressionPtr& expression, NeedsRowByRow needs_row_by_row) {
  fold_constants(connection.context(), expression);
  try_each_call(connection, expression, needs_row_by_row);
}

bool has_equal_forms(const LogicalType& type) {
  return duckdb::TypeVisitor::Contains(type, [](const LogicalType& part) {
    return part.IsFloating() || base::is_any_of(part.id(), LogicalTypeId::INTERVAL, LogicalTypeId::TIME_TZ);
  });
}

ExpressionPtr canonical_float(ExpressionPtr value) {
  const auto number = [&](double form) {
    return constant_of(duckdb::Value::DOUBLE(form).DefaultCastAs(value->return_type));
  };
  ExpressionPtr canonical = value->Copy();
  for (const double form : {0.0, std::numeric_limits<double>::quiet_NaN()})
    canonical = choose(compare(duckdb::ExpressionType::COMPARE_EQUAL, value->Copy(), number(form)), number(form),
                       std::move(canonical));
  return canonical;
}

ExpressionPtr pushdown_barrier(ClientContext& context, ExpressionPtr value) {
  return call_of(context, "stipule_wall", std::move(value));
}

ExpressionPtr runtime_refusal(ClientContext& context, const std::string& message) {
  return call_of(context, "stipule_refuse", constant_of(message));
}

void register_barrier_functions(duckdb::ExtensionLoader& loader) {
  ScalarFunction barrier("stipule_wall", {LogicalType::ANY}, LogicalType::ANY, gate::copy_visible_rows,
                         bind_as_first_argument);
  barrier.SetVolatile();
  ScalarFunction refusing("stipule_refuse", {LogicalType::VARCHAR}, LogicalType::BOOLEAN, raise_refusal);
  refusing.SetVolatile();
  for (ScalarFunction* function : {&barrier, &refusing}) {
    function->SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
    function->SetFallible();
    loader.RegisterFunction(*function);
  }
}

}  // namespace stipule::privacy
