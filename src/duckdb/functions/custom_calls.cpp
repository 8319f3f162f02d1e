// `stipule_call(type, hash, on_fault, argument…)`: a contract's call of a custom function, a batch at a time.
#include "duckdb/bound_expressions.hpp"
#include "duckdb/connection.hpp"
#include "duckdb/value_conversion.hpp"

namespace stipule::db {
namespace {

using cel::OnCallError;
using cel::ValueColumn;

constexpr idx_t kFirstArgument = 3;

class CustomCallBatch {
 public:
  CustomCallBatch(Connection& connection, DataChunk& input)
      : connection_(connection),
        hash_(input.GetValue(1, 0).ToString()),
        on_fault_(static_cast<OnCallError>(input.GetValue(2, 0).GetValue<int>())),
        rows_(input.size()) {
    for (idx_t column = kFirstArgument; column < input.ColumnCount(); ++column) {
      ValueColumn& values = arguments_.emplace_back();
      for (idx_t row = 0; row < rows_; ++row) values.push_back(from_duck(input.GetValue(column, row)));
    }
  }

  [[nodiscard]] ValueColumn run() const {
    try {
      return call(arguments_, rows_);
    } catch (const cel::CustomCallError& fault) {
      if (on_fault_ == OnCallError::Fail) throw caller_error(fault.code(), fault.what(), fault.details());
      if (on_fault_ == OnCallError::FailRedacted)
        fail_for_caller(ErrorCode::Execution,
                        "the function `{}` failed; its reason is withheld, since it could quote a masked value",
                        fault.rule());
    }
    // Each row is retried alone, so that its result does not depend on the others in its batch, which may be hidden.
    ValueColumn results(rows_);
    for (idx_t row = 0; row < rows_ && rows_ > 1; ++row) results[row] = call_for_row(row);
    return results;
  }

 private:
  [[nodiscard]] ValueColumn call(const std::vector<ValueColumn>& arguments, idx_t rows) const {
    connection_.check_limits();
    return connection_.call_custom(hash_, arguments, rows);
  }

  [[nodiscard]] cel::Value call_for_row(idx_t row) const {
    std::vector<ValueColumn> one;
    one.reserve(arguments_.size());
    for (const ValueColumn& column : arguments_) one.push_back({column[row]});
    try {
      return call(one, 1).at(0);
    } catch (const cel::CustomCallError&) {
      return {};
    }
  }

  Connection& connection_;
  std::string hash_;
  OnCallError on_fault_;
  idx_t rows_;
  std::vector<ValueColumn> arguments_;
};

void evaluate_custom_call(DataChunk& input, duckdb::ExpressionState& state, Vector& result) {
  if (input.size() == 0) return;
  Connection& connection = Connection::of(state.GetContext());
  const ValueColumn values = connection.in_callback([&] { return CustomCallBatch(connection, input).run(); });
  for (idx_t row = 0; row < input.size(); ++row) result.SetValue(row, to_duck(values[row], result.GetType()));
}

}  // namespace

void register_custom_calls(duckdb::ExtensionLoader& loader) {
  duckdb::ScalarFunction function("stipule_call", {LogicalType::ANY, LogicalType::VARCHAR, LogicalType::INTEGER},
                                  LogicalType::ANY, evaluate_custom_call, bind_as_first_argument);
  function.varargs = LogicalType::ANY;
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  // A volatile function is never run over a dictionary, nor moved below the view's filter by a caller's test of its
  // result.
  function.SetVolatile();
  function.SetFallible();
  loader.RegisterFunction(function);
}

}  // namespace stipule::db
