// What one caller may see of one contract. Every read of rows is authorised here.
#pragma once

#include "engine/policy/policy_plan.hpp"
#include "gate/secure_view.hpp"

namespace stipule::engine {

struct AccessRequest {
  const Caller& caller;
  std::int64_t now = 0;
  const QueryOptions& options;
  bool for_explaining = false;  // The view is then shown and not run, so it gets no pseudonym key.
  bool is_served = false;       // The caller came through the gateway, and is not the operator.
};

// A request that has passed every check. The plan keeps the files in place, and refers to the request's caller.
struct Access {
  ContractPtr contract;
  Resolution resolution;
  PolicyPlan plan;
};

// An Access with its plan rendered for DuckDB.
struct CallerView : Access {
  gate::SecureView view;
  std::set<std::size_t> masked;  // The columns that this caller gets through a transform.
  // Views with the same fingerprint and the same constants give the same rows, if they are repeatable.
  std::string fingerprint;
  bool is_repeatable = true;
};

// The value of `ctx.now`: the caller's own time, or else the clock's.
std::int64_t now_for(const Caller& caller);

// Finds a contract for a served caller. One that they may not see, or that does not load, fails as an absent one does.
ContractPtr visible_contract(const Workspace& workspace, const std::string& name, const Caller& caller);
Description description_of(const contract::Contract& contract);

// Says whether a tenant owns a contract's rows. A child contract may have an owner of its own, so owning a contract is
// not owning its rows. It loads the workspace's contracts once, so one serves for all the tables of a query.
class RowOwnership {
 public:
  explicit RowOwnership(const Workspace& workspace) : workspace_(&workspace) {}

  bool check(const contract::Contract& contract, const std::string& tenant);

 private:
  const Workspace* workspace_;
  std::optional<std::vector<ContractPtr>> contracts_;
};

bool owns_rows(const Workspace& workspace, const contract::Contract& contract, const std::string& tenant);

// Checks that the contract is visible to the caller, and then its `decide` rules.
ContractPtr admit_caller(const Workspace& workspace, const std::string& name, const Caller& caller, std::int64_t now,
                         bool is_served);

// Makes every check, and plans the view over the present data. `analyzer` runs if the manifest is out of date.
Access authorise(const Workspace& workspace, const db::Session& session, const std::string& name,
                 const AccessRequest& request, const TableAnalyzer& analyzer);
// Authorises the request, and renders its plan for DuckDB.
CallerView open_caller_view(EngineCore& core, const db::Session& session, const std::string& name,
                            const AccessRequest& request);

// Throws Violated. `verb` is what the contract does with the rows, such as "refused".
[[noreturn]] void fail_violated(const std::string& contract, std::string_view verb,
                                const std::vector<Violation>& violations);

}  // namespace stipule::engine
