#include "privacy/barriers.hpp"

#include "base/strings.hpp"
#include "duckdb/bound_expressions.hpp"
#include "gate/steps.hpp"

namespace stipule::db {
namespace {

using duckdb::ExpressionClass;
using duckdb::ExpressionState;
using duckdb::ScalarFunction;

// Its first argument is the number of an expression over the others.
constexpr const char* kAttempt = "stipule_attempt";

std::shared_ptr<Expression> attempted(ClientContext& context, const Expression& number) {
  return Connection::of(context).offered<Expression>(duckdb::ExpressionExecutor::EvaluateScalar(context, number));
}

struct Attempt : duckdb::FunctionLocalState {
  Attempt(ClientContext& context, const Expression& expression) : executor(context, expression) {}

  // The rows are copied, so that no other row's values are within reach.
  bool run(DataChunk& input, idx_t first, idx_t count, Vector& result) {
    DataChunk rows;
    rows.Initialize(executor.GetContext(), input.GetTypes(), count);
    for (idx_t i = 0; i < input.ColumnCount(); ++i)
      duckdb::VectorOperations::Copy(input.data[i], rows.data[i], first + count, first, 0);
    rows.SetCardinality(count);
    Vector values(result.GetType());
    try {
      executor.ExecuteExpression(rows, values);
    } catch (const std::exception& exception) {
      const duckdb::ExceptionType type = duckdb::ErrorData(exception).Type();
      if (base::is_any_of(type, duckdb::ExceptionType::INTERRUPT, duckdb::ExceptionType::OUT_OF_MEMORY)) throw;
      return false;
    }
    duckdb::VectorOperations::Copy(values, result, count, 0, first);
    return true;
  }

  duckdb::ExpressionExecutor executor;
};

void attempt(DataChunk& input, ExpressionState& state, Vector& result) {
  auto& local = duckdb::ExecuteFunctionState::GetFunctionState(state)->Cast<Attempt>();
  const bool all_at_once = local.run(input, 0, input.size(), result);
  for (idx_t row = 0; row < input.size() && !all_at_once; ++row) {
    if (!local.run(input, row, 1, result)) duckdb::FlatVector::SetNull(result, row, true);
  }
  if (input.size() == 1) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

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

void copy_visible(DataChunk& input, ExpressionState& /*state*/, Vector& result) {
  Vector visible(result.GetType(), input.size());
  duckdb::VectorOperations::Copy(input.data[0], visible, input.size(), 0, 0);
  result.Reference(visible);
}

void refuse(DataChunk& input, ExpressionState& state, Vector& /*result*/) {
  Connection::of(state.GetContext()).called_back([&] {
    throw Error(ErrorKind::Refused, input.GetValue(0, 0).ToString());
  });
}

}  // namespace

void shield(Connection& connection, ExpressionPtr& expression) {
  using enum ExpressionClass;
  // Conjunctions and comparisons cannot fail, and the optimiser finds its joins in them.
  if (base::is_any_of(expression->GetExpressionClass(), BOUND_AGGREGATE, BOUND_WINDOW, BOUND_UNNEST, BOUND_CONJUNCTION,
                      BOUND_COMPARISON)) {
    duckdb::ExpressionIterator::EnumerateChildren(*expression,
                                                  [&](ExpressionPtr& child) { shield(connection, child); });
    return;
  }
  fold_constants(connection.context(), expression);
  if (base::is_any_of(expression->GetExpressionClass(), BOUND_COLUMN_REF, BOUND_CONSTANT) || is_leakproof(*expression))
    return;
  Expressions arguments(1);
  duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
      expression, [&](duckdb::BoundColumnRefExpression& column, ExpressionPtr& slot) {
        auto reference = duckdb::make_uniq<duckdb::BoundReferenceExpression>(column.return_type, arguments.size());
        arguments.push_back(std::exchange(slot, std::move(reference)));
      });
  arguments[0] = number_of(connection.offer(std::shared_ptr<Expression>(expression.release())));
  expression = bind_call(connection.context(), kAttempt, std::move(arguments));
}

ExpressionPtr behind_wall(ClientContext& context, ExpressionPtr value) {
  return call_of(context, "stipule_wall", std::move(value));
}

ExpressionPtr refusal(ClientContext& context, const std::string& message) {
  return call_of(context, "stipule_refuse", constant_of(message));
}

duckdb::unique_ptr<duckdb::FunctionData> bind_as_first_argument(ClientContext& /*context*/, ScalarFunction& function,
                                                                Expressions& arguments) {
  function.SetReturnType(arguments[0]->return_type);
  return nullptr;
}

void register_shield_functions(duckdb::ExtensionLoader& loader) {
  const auto bind = [](ClientContext& context, ScalarFunction& function, Expressions& arguments) {
    const auto expression = attempted(context, *arguments[0]);
    function.SetReturnType(expression->return_type);
    if (expression->IsVolatile()) function.SetVolatile();
    return duckdb::unique_ptr<duckdb::FunctionData>();
  };
  ScalarFunction attempting(kAttempt, {LogicalType::UBIGINT}, LogicalType::ANY, attempt, bind);
  attempting.varargs = LogicalType::ANY;
  attempting.SetInitStateCallback([](ExpressionState& state, const duckdb::BoundFunctionExpression& call,
                                     duckdb::FunctionData*) -> duckdb::unique_ptr<duckdb::FunctionLocalState> {
    return duckdb::make_uniq<Attempt>(state.GetContext(), *attempted(state.GetContext(), *call.children[0]));
  });
  ScalarFunction wall("stipule_wall", {LogicalType::ANY}, LogicalType::ANY, copy_visible, bind_as_first_argument);
  wall.SetVolatile();
  ScalarFunction refusing("stipule_refuse", {LogicalType::VARCHAR}, LogicalType::BOOLEAN, refuse);
  refusing.SetVolatile();
  ScalarFunction visible("stipule_visible", {LogicalType::ANY}, LogicalType::ANY, copy_visible, bind_as_first_argument);
  for (ScalarFunction* function : {&attempting, &wall, &refusing, &visible}) {
    function->SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
    function->SetFallible();
    loader.RegisterFunction(*function);
  }
}

}  // namespace stipule::db
