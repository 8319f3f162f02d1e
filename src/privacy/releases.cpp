#include "privacy/releases.hpp"

#include <cmath>

#include <duckdb/planner/operator/logical_aggregate.hpp>

#include "base/strings.hpp"
#include "duckdb/bound_expressions.hpp"

namespace stipule::privacy {
namespace {

constexpr double kIntervalAlpha = 0.05;
// A real number is rounded to this many bits of its sensitivity.
constexpr int kFineBits = 32;
constexpr double kMaxExactSteps = 0x1p52;

// Keeps a product such as 0.29 * 100 from falling just short of a whole number.
double whole_part(double steps) { return std::floor(steps * (1 + 0x1p-50)); }

void choose_steps(Release& release, const LogicalType& type) {
  if (release.kind == ReleaseKind::Count) return;
  const double sensitivity = release.sensitivity();
  const bool is_decimal = type.id() == LogicalTypeId::DECIMAL;
  release.steps_per_unit = is_decimal ? std::pow(10, duckdb::DecimalType::GetScale(type)) : 1;
  const double steps = sensitivity * release.steps_per_unit;
  const bool can_sum = steps >= 1 && steps <= kMaxExactSteps;
  if (!(is_decimal || type.IsIntegral()) || (release.kind == ReleaseKind::Sum && !can_sum))
    release.steps_per_unit = std::ldexp(1, kFineBits - std::ilogb(sensitivity));
  release.bound = whole_part(sensitivity * release.steps_per_unit);
}

void count_draws(LogicalOperator& op, bool is_repeated) {
  for (std::size_t i = 0; i < op.children.size(); ++i)
    count_draws(*op.children[i], is_repeated || op.type == LogicalOperatorType::LOGICAL_RECURSIVE_CTE);
  if (op.type != LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY) return;
  for (ExpressionPtr& aggregate : op.expressions) {
    Release* release = claim_noised_aggregate(*aggregate);
    if (release == nullptr) continue;
    if (is_repeated) {
      fail_for_caller(ErrorCode::Refused,
                      "`{}` of `{}` has noise, so a recursive query cannot work it out again and again; "
                      "use a MATERIALIZED CTE",
                      release->column, release->contract);
    }
    release->draws += std::max<std::int64_t>(1, std::ssize(op.Cast<duckdb::LogicalAggregate>().grouping_sets));
  }
}

}  // namespace

// A sum is clamped to the least of its rules' sensitivities, which keeps the promise of them all.
double Release::sensitivity() const { return std::ranges::min(rules, {}, &gate::NoiseRule::sensitivity).sensitivity; }

std::shared_ptr<Release> Releases::add(const std::string& contract, const gate::SecureView& view, std::size_t column,
                                       ReleaseKind kind, const LogicalType& type) {
  auto release = std::make_shared<Release>(contract, view.columns.at(column).name,
                                           view.noise_on(column, kind == ReleaseKind::Row), kind);
  release->handle = connection_.register_object(release);
  choose_steps(*release, type);
  return releases_.emplace_back(std::move(release));
}

ExpressionPtr Releases::with_row_noise(const std::string& contract, const gate::SecureView& view, std::size_t column,
                                       const gate::ColumnReference& read) {
  ExpressionPtr value = read(column);
  if (view.noise_on(column, true).empty()) return value;
  const auto known = std::ranges::find_if(releases_, [&](const auto& each) {
    return each->kind == ReleaseKind::Row && each->contract == contract && each->rules[0].column == column;
  });
  const auto release =
      known != releases_.end() ? *known : add(contract, view, column, ReleaseKind::Row, value->return_type);
  release->draws = 1;
  return call_of(connection_.context(), "stipule_row_noise", std::move(value), read(view.columns.size()),
                 handle_constant(release->handle));
}

// Aggregates share a budget's epsilon among them all. Row noise shares it only with other draws on the same values.
std::int64_t Releases::draws_sharing(const Release& release, const gate::NoiseRule& rule) const {
  std::int64_t draws = 0;
  for (const auto& other : releases_) {
    const gate::NoiseRule* same_budget = base::find_by(other->rules, &gate::NoiseRule::budget, rule.budget);
    if (same_budget == nullptr) continue;
    const bool both_aggregate = release.kind != ReleaseKind::Row && other->kind != ReleaseKind::Row;
    if (both_aggregate || base::lower(same_budget->stored_column) == base::lower(rule.stored_column))
      draws += other->draws;
  }
  return draws;
}

void Releases::allocate_epsilon(LogicalOperator& plan) {
  if (releases_.empty()) return;
  count_draws(plan, false);
  std::erase_if(releases_, [](const auto& release) { return release->draws == 0; });
  for (const auto& release : releases_) {
    double scale = 0;
    release->epsilon = std::numeric_limits<double>::infinity();
    for (const gate::NoiseRule& rule : release->rules) {
      const double share = rule.epsilon / static_cast<double>(draws_sharing(*release, rule));
      double steps = release->kind == ReleaseKind::Row ? rule.sensitivity * release->steps_per_unit : release->bound;
      // Rounding can move two real values one more step apart.
      if (release->kind == ReleaseKind::Row && steps >= std::ldexp(1, kFineBits)) steps += 1;
      scale = std::max(scale, steps / share);
      release->epsilon = std::min(release->epsilon, share);
    }
    release->noise.emplace(scale);
  }
}

std::map<std::string, double> Releases::charges() const {
  std::map<std::string, double> charges;
  for (const auto& release : releases_) {
    for (const gate::NoiseRule& rule : release->rules)
      charges[rule.budget] = std::max(charges[rule.budget], rule.epsilon);
  }
  return charges;
}

std::vector<NoiseInterval> Releases::intervals() const {
  static constexpr std::array kNames = {"row", "sum", "count"};
  std::vector<NoiseInterval> intervals;
  for (const auto& release : releases_) {
    if (release->is_divisor) continue;
    NoiseInterval interval{release->contract,
                           release->column,
                           kNames.at(static_cast<std::size_t>(release->kind)),
                           release->result_columns,
                           release->epsilon,
                           release->noise->half_width(kIntervalAlpha) / release->steps_per_unit};
    if (const auto& divisor = release->divisor; divisor && divisor->noise) {
      // The error is (sum's noise - true mean * count's noise) / noised count, and each may miss half as often.
      const double max_value = release->bound / release->steps_per_unit;
      const double widest = (release->noise->half_width(kIntervalAlpha / 2) / release->steps_per_unit) +
                            (max_value * divisor->noise->half_width(kIntervalAlpha / 2));
      interval.release = "avg";
      interval.epsilon += divisor->epsilon;
      interval.half_width =
          release->least_divisor < 1 ? 2 * max_value : std::min(2 * max_value, widest / release->least_divisor);
    }
    intervals.push_back(std::move(interval));
  }
  return intervals;
}

}  // namespace stipule::privacy
