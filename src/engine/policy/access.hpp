// What one caller may see of one contract. Every read of rows is authorised here.
#pragma once

#include "engine/policy/policy_plan.hpp"
#include "gate/secure_view.hpp"

namespace stipule::engine {

// One contract's current data, as a query first found it.
struct OpenTable {
  ContractPtr contract;
  BoundTable table;
  Dataset dataset;
};

// What one query has read so far, so that all its views and lookups see each table at one commit.
struct QueryReads {
  std::map<std::string, OpenTable> tables;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const cel::ValueSet>> lookups;  // By contract and name.
  std::set<std::string> looked_in;       // The contracts that lookups read, as the audit log names them.
  std::set<std::string> seen_as_caller;  // Those that visible lookups read, and whose own lookups are open.
  bool is_repeatable = true;
};

// One request serves for all the contracts of a query.
struct AccessRequest {
  const Caller& caller;
  std::int64_t now = 0;
  const QueryOptions& options;
  bool for_explaining = false;  // The view is then shown and not run, so it gets no pseudonym key.
  bool is_served = false;       // The caller came through the gateway, and is not the operator.
  std::shared_ptr<QueryReads> reads = std::make_shared<QueryReads>();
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
};

// The value of `ctx.now`: the caller's own time, or else the clock's.
std::int64_t now_for(const Caller& caller);

// Finds a contract for a served caller. One that they may not see, or that does not load, fails as an absent one does.
ContractPtr visible_contract(const Workspace& workspace, const std::string& name, const Caller& caller);

// The operator may name any caller, so a contract with no owner is visible to all of theirs. A server shows it to no
// one.
bool is_visible(const Workspace& workspace, const contract::Contract& contract, const std::string& tenant,
                bool is_served);

// Says whether a tenant owns a contract's rows. A child contract may have an owner of its own, so owning a contract is
// not owning its rows.
bool owns_rows(const Workspace& workspace, const contract::Contract& contract, const std::string& tenant);

// The values that a contract's rules are folded with: the caller's, its lookups', and the pseudonym key. `workspace` is
// the one that has the contract. The result refers to it, to `core`, and to the request's caller and options.
cel::EvalContext caller_inputs(EngineCore& core, const Workspace& workspace, const ContractPtr& contract,
                               const AccessRequest& request);

// Checks that the contract is visible to the caller, and then its `decide` rules.
void admit_caller(EngineCore& core, const Workspace& workspace, const ContractPtr& contract,
                  const AccessRequest& request);
ContractPtr admit_caller(EngineCore& core, const std::string& name, const AccessRequest& request);

// Throws unless the data may be served now. Gives the `annotate` guarantees that do not hold.
std::vector<std::string> check_guarantees(const OpenTable& open, std::int64_t now);

// Makes every check, and plans the view over the present data. `analyzer` runs if the manifest is out of date.
Access authorise(EngineCore& core, const db::Session& session, const std::string& name, const AccessRequest& request,
                 const TableAnalyzer& analyzer);
Access authorise(EngineCore& core, const db::Session& session, const std::string& name, const AccessRequest& request);
// Authorises the request, and renders its plan for DuckDB.
CallerView open_caller_view(EngineCore& core, const db::Session& session, const std::string& name,
                            const AccessRequest& request);

// Throws Violated. `verb` is what the contract does with the rows, such as "refused".
[[noreturn]] void fail_violated(const std::string& contract, std::string_view verb,
                                const std::vector<Violation>& violations);

}  // namespace stipule::engine
