// The noised values that one query gives out, and the share of epsilon that each gets.
#pragma once

#include <atomic>
#include <map>

#include "gate/privacy_enforcer.hpp"
#include "privacy/discrete_laplace.hpp"

namespace stipule::privacy {

// This layer is written in that one's terms throughout.
using namespace db;

enum class ReleaseKind : std::uint8_t { Row, Sum, Count };

struct Release {
  std::string contract;
  std::string column;
  std::vector<gate::NoiseRule> rules;
  ReleaseKind kind = ReleaseKind::Row;
  std::size_t handle = 0;  // Its SQL function finds it by this handle.
  std::string key = new_noise_key();

  // Values are counted in whole steps, so that sums and noise are exact.
  double steps_per_unit = 1;
  double bound = 1;  // The most that one value may add, in steps.
  // How many independent draws one stored value can take part in: known only from the final plan.
  std::int64_t draws = 0;
  double epsilon = 0;  // The epsilon of each draw.
  std::optional<DiscreteLaplace> noise;
  std::atomic<std::uint64_t> streams_used = 0;

  // The sum in an average has the release of its count here.
  std::shared_ptr<Release> divisor;
  std::atomic<double> least_divisor = std::numeric_limits<double>::infinity();
  bool is_divisor = false;
  std::vector<std::string> result_columns;

  [[nodiscard]] double sensitivity() const;
};

class Releases {
 public:
  explicit Releases(Connection& connection) : connection_(connection) {}

  // `type` is the type of the values before noise.
  std::shared_ptr<Release> add(const std::string& contract, const gate::SecureView& view, std::size_t column,
                               ReleaseKind kind, const LogicalType& type);
  // A column's value with its row noise, if it has any. A row has the same noise however often the query reads it.
  ExpressionPtr with_row_noise(const std::string& contract, const gate::SecureView& view, std::size_t column,
                               const gate::ColumnReference& read);
  // Splits each budget's epsilon among the draws in the plan, which must be final.
  void allocate_epsilon(LogicalOperator& plan);

  [[nodiscard]] std::map<std::string, double> charges() const;
  [[nodiscard]] std::vector<NoiseInterval> intervals() const;

 private:
  [[nodiscard]] std::int64_t draws_sharing(const Release& release, const gate::NoiseRule& rule) const;

  Connection& connection_;
  std::vector<std::shared_ptr<Release>> releases_;
};

// noise_functions.cpp
// A noised sum or count, as a double. With `row`, it refuses a query that gives it any stored row twice.
ExpressionPtr noised_aggregate(ClientContext& context, const Release& release, ExpressionPtr value, ExpressionPtr row,
                               ExpressionPtr filter, std::int64_t stored_rows);
// Gives the release of such an aggregate, or null for any other. The aggregate gets a fresh bitmap of rows seen, since
// it may be the optimiser's copy of another.
Release* claim_noised_aggregate(Expression& expression);
void register_noise_functions(duckdb::ExtensionLoader& loader);

}  // namespace stipule::privacy
