// One privacy budget at one instant: its terms with their defaults, and what each caller and tenant has spent of it.
//
// A holder is a caller, or a tenant whose callers share their spending. A caller has spent their own and their
// tenant's.
#pragma once

#include "engine/policy/budget_ledger.hpp"

namespace stipule::engine {

// These differ from the name of every other holder, and are always UTF-8.
std::string holder_name(const Caller& caller);
std::string tenant_holder_name(const std::string& tenant);

class BudgetAccount {
 public:
  // `is_per_tenant` holds unless the budget's terms say otherwise.
  BudgetAccount(BudgetLedger& ledger, std::string name, bool is_per_tenant, std::int64_t now);

  [[nodiscard]] BudgetBalance balance_of(const std::string& holder) const;
  [[nodiscard]] Budget describe(const BudgetLedger::Spending& all) const;
  // Throws BudgetExhausted unless the caller can pay.
  void spend(const Caller& caller, double epsilon, double delta);
  // Forgets what has been renewed, and dates the rest now, so that it lasts to the end of any new period.
  void date_spending_now();
  // Adds what each caller has spent to their tenant's spending, and gives those callers.
  std::vector<std::string> add_callers_to_tenants();

 private:
  [[nodiscard]] BudgetLedger::Spent spent_by(const std::string& holder) const;

  BudgetLedger& ledger_;
  std::string name_;
  BudgetTerms terms_;
  bool is_per_tenant_;
  std::int64_t now_;
  std::int64_t period_start_ = 0;
  std::optional<std::int64_t> period_end_;
};

}  // namespace stipule::engine
