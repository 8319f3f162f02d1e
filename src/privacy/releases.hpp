// The noised values that one query gives out, and the share of epsilon that each gets.
#pragma once

#include <atomic>
#include <map>

#include "duckdb/connection.hpp"
#include "gate/secure_view.hpp"
#include "privacy/discrete_laplace.hpp"

namespace stipule::db {

enum class Measure : std::uint8_t { Row, Sum, Count };

struct Release {
  std::string contract;
  std::string column;
  std::vector<NoiseRule> rules;
  Measure measure = Measure::Row;
  std::size_t number = 0;  // By which its function finds it.
  std::string key = base::new_noise_key();

  // Values are counted in whole steps, so that sums and noise are exact.
  double steps_per_unit = 1;
  double bound = 1;  // What one value may add, in steps.
  // How many independent draws one stored value can take part in: known only from the final plan.
  std::int64_t draws = 0;
  double epsilon = 0;  // Of each.
  std::optional<base::DiscreteLaplace> noise;
  std::atomic<std::uint64_t> streams_used = 0;

  // Of the sum in an average.
  std::shared_ptr<Release> divisor;
  std::atomic<double> least_divisor = std::numeric_limits<double>::infinity();
  bool is_divisor = false;
  std::vector<std::string> result_columns;

  [[nodiscard]] double sensitivity() const;
};

class Releases {
 public:
  explicit Releases(Connection& connection) : connection_(connection) {}

  // `type` is that of the values.
  std::shared_ptr<Release> add(const std::string& contract, const View& view, std::size_t column, Measure measure,
                               const LogicalType& type);
  // A column's value with its row noise, if it has any. A row has the same noise however often the query reads it.
  ExpressionPtr with_row_noise(const std::string& contract, const View& view, std::size_t column,
                               const std::function<ExpressionPtr(std::size_t)>& read);
  // Once the plan is final. Splits each budget's epsilon.
  void settle(LogicalOperator& plan);

  [[nodiscard]] std::map<std::string, double> charges() const;
  [[nodiscard]] std::vector<NoiseInterval> intervals() const;

 private:
  [[nodiscard]] std::int64_t draws_sharing(const Release& release, const NoiseRule& rule) const;

  Connection& connection_;
  std::vector<std::shared_ptr<Release>> all_;
};

// noise_functions.cpp
// An aggregate that gives a double. With `row`, it refuses a query that gives it any stored row twice.
ExpressionPtr noised_aggregate(ClientContext& context, const Release& release, ExpressionPtr value, ExpressionPtr row,
                               ExpressionPtr filter, std::int64_t stored_rows);
// Null unless the expression is such an aggregate. It then gets a record of rows of its own, since it may be a copy.
Release* claim_noised_aggregate(Expression& expression);

}  // namespace stipule::db
