// What one caller may see of one contract. Every read of rows is authorised here.
#pragma once

#include "engine/table/dataset.hpp"
#include "gate/query.hpp"

namespace stipule::engine {

struct Request {
  const Caller& caller;
  std::int64_t now = 0;
  const QueryOptions& options;
  bool for_explaining = false;  // The view is then shown and not run, so it gets no key.
  bool is_served = false;
};

struct Access {
  ContractPtr contract;
  db::View view;
  Resolution resolution;
  std::shared_ptr<const storage::Snapshot> snapshot;  // Keeps the view's files in place.
  std::set<std::size_t> masked;                       // The columns that this caller gets through a transform.
  // Views with the same fingerprint and the same constants give the same rows, if they are repeatable.
  std::string fingerprint;
  bool is_repeatable = true;
};

std::int64_t now_for(const Caller& caller);

// Throws as for an absent one if it is not visible to the served caller, or does not load.
ContractPtr visible_contract(const Workspace& workspace, const std::string& name, const Caller& caller);
Description description_of(const contract::Contract& contract);

// An heir may have an owner of its own, so owning a contract is not owning its rows.
bool owns_rows(const Workspace& workspace, const contract::Contract& contract, const std::string& tenant);

// What a served caller is told of an error in opening a contract.
Error told_to(const Caller& caller, const Workspace& workspace, const std::string& name, const Error& error);

template <class Work>
auto for_served_caller(const Workspace& workspace, const std::string& name, const Caller& caller, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw told_to(caller, workspace, name, error);
  }
}

// Checks that the contract is visible to the caller, and then its `decide` rules.
ContractPtr admit_caller(const Workspace& workspace, const std::string& name, const Caller& caller, std::int64_t now,
                         bool is_served);

// Makes every check, and builds the view over the data as it is now.
Access open_access(Engine::State& state, const db::Session& session, const std::string& name, const Request& request);

// `verb` is what the contract does with the rows, such as "refused".
[[noreturn]] void fail_violated(const std::string& contract, std::string_view verb,
                                const std::vector<Violation>& violations);

}  // namespace stipule::engine
