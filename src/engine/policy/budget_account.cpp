#include "engine/policy/budget_account.hpp"

#include <cmath>

#include "base/clock.hpp"
#include "base/fail.hpp"
#include "base/strings.hpp"

namespace stipule::engine {
namespace {

constexpr double kDefaultLimit = 10;
constexpr double kDefaultDeltaLimit = 1e-5;
constexpr double kRounding = 1e-12;

std::string escaped_part(const std::string& name) {
  const bool is_plain = base::is_utf8(name) && std::ranges::none_of(name, base::is_control) &&
                        name.find_first_of("/%") == std::string::npos;
  return is_plain ? name : base::percent_encode(name);
}

std::string tenant_of(const std::string& holder) { return holder.substr(0, holder.find('/')); }

// The first day of the period that holds `day`, and that of the next.
std::pair<std::chrono::sys_days, std::chrono::sys_days> period_around(std::chrono::sys_days day,
                                                                      const std::string& period) {
  using namespace std::chrono;
  if (period == "day") return {day, day + days(1)};
  if (period == "week") {
    const sys_days monday = day - (weekday(day) - Monday);
    return {monday, monday + weeks(1)};
  }
  const year_month_day date(day);
  const year_month_day first = date.year() / date.month() / 1;
  return {first, first + months(1)};
}

// A charge too small to change the total would be free.
double with_charge(double total, double charge) {
  return charge > 0 ? std::max(total + charge, std::nextafter(total, HUGE_VAL)) : total;
}

// What rounding leaves of a limit that has been spent is not shown.
double left_of(double limit, double spent) { return limit - spent > limit * kRounding ? limit - spent : 0; }

}  // namespace

std::string holder_name(const Caller& caller) {
  return escaped_part(caller.tenant) + "/" + escaped_part(caller.id) +
         (caller.issuer.empty() ? "" : "/" + caller.issuer);
}

std::string tenant_holder_name(const std::string& tenant) { return escaped_part(tenant); }

BudgetAccount::BudgetAccount(BudgetLedger& ledger, std::string name, bool is_per_tenant, std::int64_t now)
    : ledger_(ledger),
      name_(std::move(name)),
      terms_(ledger.terms().contains(name_) ? ledger.terms().at(name_) : BudgetTerms()),
      is_per_tenant_(terms_.per ? *terms_.per == "tenant" : is_per_tenant),
      now_(now) {
  if (terms_.renews.value_or("never") == "never") return;
  const auto [start, end] =
      period_around(base::civil_date(base::floor_divide(now, base::kMicrosPerDay)), terms_.renews.value());
  period_start_ = start.time_since_epoch().count() * base::kMicrosPerDay;
  period_end_ = end.time_since_epoch().count() * base::kMicrosPerDay;
}

BudgetLedger::Spent BudgetAccount::spent_by(const std::string& holder) const {
  const BudgetLedger::Spent spent = ledger_.spent(name_, holder);
  return spent.last_charged < period_start_ ? BudgetLedger::Spent() : spent;
}

BudgetBalance BudgetAccount::balance_of(const std::string& holder) const {
  const BudgetLedger::Spent own = spent_by(holder);
  const BudgetLedger::Spent shared = holder == tenant_of(holder) ? BudgetLedger::Spent() : spent_by(tenant_of(holder));
  BudgetBalance balance{.name = name_,
                        .per = is_per_tenant_ ? "tenant" : "caller",
                        .limit = terms_.limit.value_or(kDefaultLimit),
                        .delta_limit = terms_.delta_limit.value_or(kDefaultDeltaLimit)};
  balance.remaining = left_of(balance.limit, own.epsilon + shared.epsilon);
  balance.delta_remaining = left_of(balance.delta_limit, own.delta + shared.delta);
  if (period_end_) balance.renews_at = Time(std::chrono::microseconds(*period_end_));
  return balance;
}

Budget BudgetAccount::describe(const BudgetLedger::Spending& all) const {
  Budget budget{.name = name_,
                .limit = terms_.limit.value_or(kDefaultLimit),
                .delta_limit = terms_.delta_limit,
                .per = is_per_tenant_ ? "tenant" : "caller",
                .renews = terms_.renews.value_or("never")};
  for (auto each = all.lower_bound({name_, ""}); each != all.end() && each->first.first == name_; ++each) {
    const std::string& holder = each->first.second;
    const BudgetLedger::Spent spent = spent_by(holder);
    if (spent.epsilon == 0) continue;
    const BudgetBalance balance = balance_of(holder);
    budget.callers.push_back({holder, spent.epsilon, balance.remaining, spent.delta, balance.delta_remaining});
    if (spent.delta > 0) budget.delta_limit = balance.delta_limit;
  }
  if (is_per_tenant_) budget.delta_limit = terms_.delta_limit.value_or(kDefaultDeltaLimit);
  return budget;
}

void BudgetAccount::spend(const Caller& caller, double epsilon, double delta) {
  const std::string own = holder_name(caller);
  const std::string payer = is_per_tenant_ ? tenant_of(own) : own;
  const BudgetLedger::Spent before = spent_by(payer);
  const BudgetLedger::Spent other = spent_by(is_per_tenant_ ? own : tenant_of(own));
  // A clock that is set back must not bring the next renewal forward.
  const BudgetLedger::Spent total{with_charge(before.epsilon, epsilon), with_charge(before.delta, delta),
                                  std::max(now_, before.last_charged)};
  const BudgetBalance balance = balance_of(own);
  const bool lacks_epsilon = total.epsilon + other.epsilon > balance.limit + kRounding;
  if (lacks_epsilon || (delta > 0 && total.delta + other.delta > balance.delta_limit * (1 + kRounding))) {
    fail_for_caller(ErrorCode::BudgetExhausted,
                    "privacy budget `{}` is exhausted for this {}: the query costs {:g} {}, and {:g} is left{}", name_,
                    balance.per, lacks_epsilon ? epsilon : delta, lacks_epsilon ? "epsilon" : "delta",
                    lacks_epsilon ? balance.remaining : balance.delta_remaining,
                    period_end_ ? " until " + base::format_instant(*period_end_) : "");
  }
  ledger_.set_spent(name_, payer, total);
}

void BudgetAccount::date_spending_now() {
  for (const auto& [key, recorded] : ledger_.all_spending()) {
    if (key.first != name_) continue;
    const BudgetLedger::Spent spent = spent_by(key.second);
    ledger_.set_spent(name_, key.second, {spent.epsilon, spent.delta, std::max(now_, spent.last_charged)});
  }
}

std::vector<std::string> BudgetAccount::add_callers_to_tenants() {
  std::vector<std::string> callers;
  for (const auto& [key, recorded] : ledger_.all_spending()) {
    const auto& [budget, holder] = key;
    if (budget != name_ || holder == tenant_of(holder)) continue;
    const BudgetLedger::Spent own = spent_by(holder);
    const BudgetLedger::Spent shared = spent_by(tenant_of(holder));
    ledger_.set_spent(
        name_, tenant_of(holder),
        {own.epsilon + shared.epsilon, own.delta + shared.delta, std::max(own.last_charged, shared.last_charged)});
    callers.push_back(holder);
  }
  return callers;
}

}  // namespace stipule::engine
