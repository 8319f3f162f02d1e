#include "duckdb/workarounds/try_expression.hpp"

#include "base/strings.hpp"
#include "duckdb/bound_expressions.hpp"

namespace stipule::db {
namespace {

using duckdb::ExpressionState;
using duckdb::ScalarFunction;

// Its first argument is the number of an expression over the others.
constexpr const char* kTryFunction = "stipule_attempt";

struct TriedExpression {
  ExpressionPtr expression;
  bool row_by_row = false;
};

std::shared_ptr<TriedExpression> tried_expression(ClientContext& context, const Expression& handle) {
  return Connection::of(context).object<TriedExpression>(duckdb::ExpressionExecutor::EvaluateScalar(context, handle));
}

struct TryState : duckdb::FunctionLocalState {
  TryState(ClientContext& context, const TriedExpression& tried)
      : executor(context, *tried.expression), row_by_row(tried.row_by_row) {}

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
  bool row_by_row;
};

void evaluate_try(DataChunk& input, ExpressionState& state, Vector& result) {
  auto& local = duckdb::ExecuteFunctionState::GetFunctionState(state)->Cast<TryState>();
  const bool all_at_once = !local.row_by_row && local.run(input, 0, input.size(), result);
  for (idx_t row = 0; row < input.size() && !all_at_once; ++row) {
    if (!local.run(input, row, 1, result)) duckdb::FlatVector::SetNull(result, row, true);
  }
  if (input.size() == 1) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

}  // namespace

ExpressionPtr try_expression(Connection& connection, ExpressionPtr expression, bool row_by_row) {
  Expressions arguments(1);
  duckdb::ExpressionIterator::EnumerateChildren(*expression, [&](ExpressionPtr& child) {
    if (child->GetExpressionType() == duckdb::ExpressionType::VALUE_CONSTANT) return;
    auto reference = duckdb::make_uniq<duckdb::BoundReferenceExpression>(child->return_type, arguments.size());
    arguments.push_back(std::exchange(child, std::move(reference)));
  });
  arguments[0] =
      handle_constant(connection.register_object(std::make_shared<TriedExpression>(std::move(expression), row_by_row)));
  return bind_call(connection.context(), kTryFunction, std::move(arguments));
}

void register_try_expression(duckdb::ExtensionLoader& loader) {
  const auto bind = [](ClientContext& context, ScalarFunction& function, Expressions& arguments) {
    const ExpressionPtr& expression = tried_expression(context, *arguments[0])->expression;
    function.SetReturnType(expression->return_type);
    if (expression->IsVolatile()) function.SetVolatile();
    return duckdb::unique_ptr<duckdb::FunctionData>();
  };
  ScalarFunction try_function(kTryFunction, {LogicalType::UBIGINT}, LogicalType::ANY, evaluate_try, bind);
  try_function.varargs = LogicalType::ANY;
  try_function.SetInitStateCallback([](ExpressionState& state, const duckdb::BoundFunctionExpression& call,
                                       duckdb::FunctionData*) -> duckdb::unique_ptr<duckdb::FunctionLocalState> {
    return duckdb::make_uniq<TryState>(state.GetContext(), *tried_expression(state.GetContext(), *call.children[0]));
  });
  try_function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  try_function.SetFallible();
  loader.RegisterFunction(try_function);
}

}  // namespace stipule::db
