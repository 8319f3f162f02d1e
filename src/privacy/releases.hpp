// The noised values that one query gives out, and the share of epsilon that each gets.
#pragma once

#include <atomic>
#include <map>

#include "gate/privacy_enforcer.hpp"
#include "privacy/discrete_laplace.hpp"

namespace stipule::privacy {

// This layer is written in that one's terms throughout.
using namespace db;

// `Entities` is a count of distinct entities.
enum class ReleaseKind : std::uint8_t { Row, Sum, Count, Entities };

// Under `private`: in how many groups one entity counts, and for how many rows in each.
struct ContributionLimits {
  std::int64_t max_groups = 1;
  std::int64_t max_rows = 1;
};

struct Release {
  std::string contract;
  std::string column;
  ReleaseKind kind = ReleaseKind::Row;
  gate::LossByBudget costs;
  // A release has the rules of a `noise` shape, or else the limits of a `private` one.
  std::vector<gate::NoiseRule> rules;
  std::optional<ContributionLimits> limits;
  std::size_t handle = 0;  // Its SQL function finds it by this handle.
  std::string key = new_noise_key();

  std::array<double, 2> bounds{1, 1};  // Each value is clamped to these.
  double center = 0;                   // It is taken from each value of an average, which halves the noise.
  // Values are counted in whole steps, so that sums and noise are exact.
  double steps_per_unit = 1;
  double bound = 1;  // The most that one value may add, in steps.
  // How many independent draws one stored value can take part in: known only from the final plan.
  std::int64_t draws = 0;
  double epsilon = 0;  // The epsilon of each draw.
  std::optional<DiscreteLaplace> noise;
  std::atomic<std::uint64_t> streams_used = 0;

  // A count of entities may decide which groups appear: those in which it reaches the threshold.
  bool selects_groups = false;
  double delta = 0;
  std::int64_t threshold = INT64_MAX;

  // The sum in an average has the release of its count here.
  std::shared_ptr<Release> divisor;
  std::atomic<double> least_divisor = std::numeric_limits<double>::infinity();
  bool is_divisor = false;
  std::vector<std::string> result_columns;

  // The most that one value, or under `private` one entity, may add to one group, in steps.
  [[nodiscard]] double group_bound() const { return bound * static_cast<double>(limits ? limits->max_rows : 1); }
};

// What a private aggregate adds up.
struct PrivateMeasure {
  std::string contract;
  std::string column;
  ReleaseKind kind = ReleaseKind::Count;
  gate::LossByBudget costs;
  ContributionLimits limits;
  std::array<double, 2> bounds{1, 1};
  LogicalType type = LogicalType::BIGINT;  // Of the values.
  bool is_centered = false;
};

class Releases {
 public:
  explicit Releases(Connection& connection) : connection_(connection) {}

  // `type` is the type of the values before noise.
  std::shared_ptr<Release> add(const std::string& contract, const gate::SecureView& view, std::size_t column,
                               ReleaseKind kind, const LogicalType& type);
  std::shared_ptr<Release> add(const PrivateMeasure& measure);
  // A column's value with its row noise, if it has any. A row has the same noise however often the query reads it.
  ExpressionPtr with_row_noise(const std::string& contract, const gate::SecureView& view, std::size_t column,
                               const gate::ColumnReference& read);
  // Splits each budget's epsilon and delta among the draws in the plan, which must be final.
  void allocate_epsilon(LogicalOperator& plan);

  [[nodiscard]] gate::LossByBudget charges() const;
  [[nodiscard]] std::vector<NoiseInterval> intervals() const;

 private:
  std::shared_ptr<Release> start(const std::string& contract, const std::string& column, ReleaseKind kind);
  [[nodiscard]] std::int64_t draws_sharing(const Release& release, const std::string& budget) const;
  void allocate_for_values(Release& release) const;
  void allocate_for_entities(Release& release) const;

  Connection& connection_;
  std::vector<std::shared_ptr<Release>> releases_;
};

// Adds the loss to those that a query is charged. A budget pays once, for the largest.
void add_cost(gate::LossByBudget& costs, const std::string& budget, const gate::PrivacyLoss& loss);

// noise_functions.cpp
// A noised sum or count, as a double. Under `private`, each value is one entity's total, in steps. With `row`, it
// refuses a query that gives it any stored row twice.
ExpressionPtr noised_aggregate(ClientContext& context, const Release& release, ExpressionPtr value, ExpressionPtr row,
                               ExpressionPtr filter, std::int64_t stored_rows);
// Gives the release of such an aggregate, or null for any other. The aggregate gets a fresh bitmap of rows seen, since
// it may be the optimiser's copy of another.
Release* claim_noised_aggregate(Expression& expression);
// Whether a noised count of entities reaches its release's threshold.
ExpressionPtr reaches_threshold(ClientContext& context, const Release& release, ExpressionPtr count);
// The average of a noised sum and the noised count of its release's divisor.
ExpressionPtr noised_average(ClientContext& context, const Release& release, ExpressionPtr sum, ExpressionPtr count);
void register_noise_functions(duckdb::ExtensionLoader& loader);

}  // namespace stipule::privacy
