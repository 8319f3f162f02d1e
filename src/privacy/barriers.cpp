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

void null_on_error(Connection& connection, ExpressionPtr& expression) {
  using enum ExpressionClass;
  // Conjunctions and comparisons cannot fail, and the optimiser finds its joins in them.
  if (base::is_any_of(expression->GetExpressionClass(), BOUND_AGGREGATE, BOUND_WINDOW, BOUND_UNNEST, BOUND_CONJUNCTION,
                      BOUND_COMPARISON)) {
    duckdb::ExpressionIterator::EnumerateChildren(*expression,
                                                  [&](ExpressionPtr& child) { null_on_error(connection, child); });
    return;
  }
  fold_constants(connection.context(), expression);
  if (base::is_any_of(expression->GetExpressionClass(), BOUND_COLUMN_REF, BOUND_CONSTANT) ||
      gate::is_leakproof(*expression))
    return;
  expression = try_expression(connection, std::move(expression));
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
