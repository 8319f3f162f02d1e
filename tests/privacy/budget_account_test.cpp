// When budgets renew. The clock is given here, since no command can set it.
#include "engine/policy/budget_account.hpp"

#include "base/clock.hpp"
#include "support/support.hpp"

namespace stipule::test {
namespace {

struct Renewal {
  std::string period;
  std::chrono::sys_days first_day;
  std::chrono::sys_days next_period;
};

std::int64_t start_of(std::chrono::sys_days day) { return day.time_since_epoch().count() * base::kMicrosPerDay; }

TEST(BudgetAccount, SpendingLastsToTheEndOfItsPeriodAndNoLonger) {
  using std::chrono::December;
  using std::chrono::February;
  using std::chrono::January;
  using std::chrono::March;
  const std::vector<Renewal> renewals = {{"day", February / 28 / 2028, February / 29 / 2028},
                                         {"week", December / 28 / 2026, January / 4 / 2027},
                                         {"month", February / 1 / 2028, March / 1 / 2028},
                                         {"month", December / 1 / 2026, January / 1 / 2027}};
  for (const auto& [period, first_day, next_period] : renewals) {
    SCOPED_TRACE(period);
    const Scratch scratch;
    const base::File lock = engine::BudgetLedger::lock(scratch / "state");
    {
      engine::BudgetLedger ledger(scratch / "state");
      ledger.set_terms("b", {.limit = 3, .delta_limit = 0.5, .renews = period});
      engine::BudgetAccount(ledger, "b", true, start_of(first_day)).spend(caller_of("a"), 2, 0.25);
      ledger.save();
    }
    engine::BudgetLedger ledger(scratch / "state");
    const auto account_at = [&](std::int64_t now) { return engine::BudgetAccount(ledger, "b", true, now); };
    const auto left_at = [&](std::int64_t now) {
      const BudgetBalance balance = account_at(now).balance_of("a/anyone");
      return std::pair(balance.remaining, balance.delta_remaining);
    };
    const std::int64_t renewal = start_of(next_period);
    EXPECT_EQ(left_at(renewal - 1), std::pair(1.0, 0.25));
    EXPECT_EQ(account_at(renewal - 1).balance_of("a").renews_at, Time(next_period));
    EXPECT_THROW(account_at(renewal - 1).spend(caller_of("a"), 2, 0), Error);
    EXPECT_EQ(left_at(renewal), std::pair(3.0, 0.5));

    // A clock that is set back gives nothing back, then or when it catches up.
    account_at(renewal).spend(caller_of("a"), 2, 0);
    account_at(renewal - 1).spend(caller_of("a"), 1, 0);
    EXPECT_EQ(left_at(renewal), std::pair(0.0, 0.5));
  }
}

}  // namespace
}  // namespace stipule::test
