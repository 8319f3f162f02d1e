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

std::optional<double> exact_steps_per_unit(const LogicalType& type) {
  if (type.id() == LogicalTypeId::DECIMAL) return std::pow(10, duckdb::DecimalType::GetScale(type));
  return type.IsIntegral() || type.id() == LogicalTypeId::BOOLEAN ? std::optional(1.0) : std::nullopt;
}

// A value has at most 2^32 steps, so that an entity's rows are added up in 64 bits.
void choose_private_steps(Release& release, const PrivateMeasure& measure) {
  constexpr double kSmallestSize = 1e-18;
  const auto [lower, upper] = measure.bounds;
  release.center = measure.is_centered ? (lower + upper) / 2 : 0;
  const double size = std::max({std::abs(lower - release.center), std::abs(upper - release.center), kSmallestSize});
  const double exact = exact_steps_per_unit(measure.type).value_or(0);
  const auto is_whole = [&](double end) { return std::abs((end * exact) - std::round(end * exact)) < 1e-6; };
  const bool is_exact = exact > 0 && !measure.is_centered && is_whole(lower) && is_whole(upper) &&
                        size * exact <= std::ldexp(1, kFineBits);
  release.steps_per_unit = is_exact ? exact : std::ldexp(1, kFineBits - 1 - std::ilogb(size));
  release.bound = std::max(1.0, std::round(size * release.steps_per_unit));
}

void choose_steps(Release& release, const LogicalType& type) {
  if (release.kind == ReleaseKind::Count) return;
  const double sensitivity = release.bounds[1];
  release.steps_per_unit = exact_steps_per_unit(type).value_or(1);
  const double steps = sensitivity * release.steps_per_unit;
  const bool can_sum = steps >= 1 && steps <= kMaxExactSteps;
  if (!exact_steps_per_unit(type) || (release.kind == ReleaseKind::Sum && !can_sum))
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
                      "{} has noise, so a recursive query cannot work it out again and again; use a MATERIALIZED CTE",
                      release->limits ? fmt::format("an aggregate of `{}`", release->contract)
                                      : fmt::format("`{}` of `{}`", release->column, release->contract));
    }
    release->draws += std::max<std::int64_t>(1, std::ssize(op.Cast<duckdb::LogicalAggregate>().grouping_sets));
  }
}

}  // namespace

void add_cost(gate::LossByBudget& costs, const std::string& budget, const gate::PrivacyLoss& loss) {
  gate::PrivacyLoss& cost = costs[budget];
  cost = {std::max(cost.epsilon, loss.epsilon), std::max(cost.delta, loss.delta),
          cost.is_per_tenant || loss.is_per_tenant};
}

std::shared_ptr<Release> Releases::start(const std::string& contract, const std::string& column, ReleaseKind kind) {
  auto release = std::make_shared<Release>(contract, column, kind);
  release->handle = connection_.register_object(release);
  return releases_.emplace_back(std::move(release));
}

std::shared_ptr<Release> Releases::add(const std::string& contract, const gate::SecureView& view, std::size_t column,
                                       ReleaseKind kind, const LogicalType& type) {
  auto release = start(contract, view.columns.at(column).name, kind);
  release->rules = view.noise_on(column, kind == ReleaseKind::Row);
  for (const gate::NoiseRule& rule : release->rules) add_cost(release->costs, rule.budget, {rule.epsilon});
  // A sum is clamped to the least of its rules' sensitivities, which keeps the promise of them all.
  const double sensitivity = std::ranges::min(release->rules, {}, &gate::NoiseRule::sensitivity).sensitivity;
  release->bounds = {-sensitivity, sensitivity};
  choose_steps(*release, type);
  return release;
}

std::shared_ptr<Release> Releases::add(const PrivateMeasure& measure) {
  auto release = start(measure.contract, measure.column, measure.kind);
  release->costs = measure.costs;
  release->limits = measure.limits;
  release->bounds = measure.bounds;
  choose_private_steps(*release, measure);
  return release;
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
std::int64_t Releases::draws_sharing(const Release& release, const std::string& budget) const {
  const auto stored_column = [](const Release& each) {
    return each.rules.empty() ? "" : base::lower(each.rules[0].stored_column);
  };
  std::int64_t draws = 0;
  for (const auto& other : releases_) {
    const bool both_aggregate = release.kind != ReleaseKind::Row && other->kind != ReleaseKind::Row;
    if (other->costs.contains(budget) && (both_aggregate || stored_column(*other) == stored_column(release)))
      draws += other->draws;
  }
  return draws;
}

void Releases::allocate_for_values(Release& release) const {
  double scale = 0;
  for (const gate::NoiseRule& rule : release.rules) {
    const double share = rule.epsilon / static_cast<double>(draws_sharing(release, rule.budget));
    double steps = release.kind == ReleaseKind::Row ? rule.sensitivity * release.steps_per_unit : release.bound;
    // Rounding can move two real values one more step apart.
    if (release.kind == ReleaseKind::Row && steps >= std::ldexp(1, kFineBits)) steps += 1;
    scale = std::max(scale, steps / share);
    release.epsilon = std::min(release.epsilon, share);
  }
  release.noise.emplace(scale);
}

void Releases::allocate_for_entities(Release& release) const {
  for (const auto& [budget, cost] : release.costs)
    release.epsilon = std::min(release.epsilon, cost.epsilon / static_cast<double>(draws_sharing(release, budget)));
  const auto groups = static_cast<double>(release.limits.value().max_groups);
  const DiscreteLaplace& noise = release.noise.emplace(groups * release.group_bound() / release.epsilon);
  if (!release.selects_groups) return;
  release.delta = 1;
  for (const auto& [budget, cost] : release.costs) {
    std::int64_t selections = 0;
    for (const auto& other : releases_)
      selections += other->selects_groups && other->costs.contains(budget) ? other->draws : 0;
    release.delta = std::min(release.delta, cost.delta / static_cast<double>(selections));
  }
  // An entity may be alone in each of its groups, with a count of 1. Delta is the chance that any of them appears.
  const double per_group = -std::expm1(std::log1p(-release.delta) / groups);
  constexpr double kUnreachable = 0x1p62;
  release.threshold = 1 + static_cast<std::int64_t>(std::min(noise.upper_tail(per_group), kUnreachable));
}

void Releases::allocate_epsilon(LogicalOperator& plan) {
  if (releases_.empty()) return;
  count_draws(plan, false);
  std::erase_if(releases_, [](const auto& release) { return release->draws == 0; });
  for (const auto& release : releases_) {
    release->epsilon = std::numeric_limits<double>::infinity();
    release->limits ? allocate_for_entities(*release) : allocate_for_values(*release);
  }
}

gate::LossByBudget Releases::charges() const {
  gate::LossByBudget charges;
  for (const auto& release : releases_) {
    for (const auto& [budget, cost] : release->costs)
      add_cost(charges, budget, {cost.epsilon, release->selects_groups ? cost.delta : 0, cost.is_per_tenant});
  }
  return charges;
}

std::vector<NoiseInterval> Releases::intervals() const {
  static constexpr std::array kNames = {"row", "sum", "count", "entities"};
  std::vector<NoiseInterval> intervals;
  for (const auto& release : releases_) {
    if (release->is_divisor) continue;
    NoiseInterval interval{release->contract,
                           release->column,
                           kNames.at(static_cast<std::size_t>(release->kind)),
                           release->result_columns,
                           release->epsilon,
                           release->noise->half_width(kIntervalAlpha) / release->steps_per_unit};
    if (release->kind == ReleaseKind::Sum) interval.bounds = release->bounds;
    if (const auto& limits = release->limits)
      std::tie(interval.max_groups, interval.max_rows) = std::pair(limits->max_groups, limits->max_rows);
    if (release->selects_groups)
      std::tie(interval.threshold, interval.delta) = std::pair(release->threshold, release->delta);
    if (const auto& divisor = release->divisor; divisor && divisor->noise) {
      // The error is (sum's noise - true mean * count's noise) / noised count, and each may miss half as often.
      const double max_value = release->bound / release->steps_per_unit;
      const double widest = (release->noise->half_width(kIntervalAlpha / 2) / release->steps_per_unit) +
                            (max_value * divisor->noise->half_width(kIntervalAlpha / 2));
      interval.release = "avg";
      interval.epsilon += divisor->epsilon;
      const double least = release->least_divisor;
      interval.half_width = least < 1 || std::isinf(least) ? 2 * max_value : std::min(2 * max_value, widest / least);
    }
    intervals.push_back(std::move(interval));
  }
  return intervals;
}

}  // namespace stipule::privacy
