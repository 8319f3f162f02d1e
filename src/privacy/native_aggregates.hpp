// What this layer's aggregate functions share.
#pragma once

#include "duckdb/bound_expressions.hpp"
#include "duckdb/connection.hpp"

namespace stipule::privacy {

// The bind data of an aggregate whose first argument is the constant handle of an object. The optimiser copies a plan
// by binding its functions again, so every copy finds the same object.
template <class T>
struct HandleData : duckdb::FunctionData {
  explicit HandleData(std::shared_ptr<T> found) : object(std::move(found)) {}

  static duckdb::unique_ptr<duckdb::FunctionData> bind(duckdb::ClientContext& context,
                                                       duckdb::AggregateFunction& function,
                                                       db::Expressions& arguments) {
    // DuckDB drops the arguments that a bound function does not declare.
    function.arguments.clear();
    for (const db::ExpressionPtr& argument : arguments) function.arguments.push_back(argument->return_type);
    return duckdb::make_uniq<HandleData>(
        db::Connection::of(context).object<T>(duckdb::ExpressionExecutor::EvaluateScalar(context, *arguments[0])));
  }

  static T& of(const duckdb::AggregateInputData& input) { return *input.bind_data->Cast<HandleData>().object; }

  [[nodiscard]] duckdb::unique_ptr<duckdb::FunctionData> Copy() const override {
    return duckdb::make_uniq<HandleData>(object);
  }
  [[nodiscard]] bool Equals(const duckdb::FunctionData& other) const override {
    return object == other.Cast<HandleData>().object;
  }

  std::shared_ptr<T> object;
};

// Reads a vector of any layout by row.
template <class T>
class VectorReader {
 public:
  VectorReader(duckdb::Vector& vector, duckdb::idx_t count) { vector.ToUnifiedFormat(count, format_); }

  const T& operator[](duckdb::idx_t row) const {
    return reinterpret_cast<const T*>(format_.data)[format_.sel->get_index(row)];
  }
  [[nodiscard]] bool has(duckdb::idx_t row) const { return format_.validity.RowIsValid(format_.sel->get_index(row)); }

 private:
  duckdb::UnifiedVectorFormat format_;
};

}  // namespace stipule::privacy
