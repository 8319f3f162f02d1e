// The calls of Engine that store, remove and show policies. A contract gets the current ones whenever it is loaded.
#include "base/hash.hpp"
#include "base/strings.hpp"
#include "contract/diff.hpp"
#include "contract/lookups.hpp"
#include "contract/policy.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/catalog/inheritance.hpp"
#include "engine/core.hpp"

namespace stipule {
namespace engine {
namespace {

PolicyInfo policy_info(const contract::Source& source, const std::vector<ContractPtr>& contracts) {
  const contract::Document policy = contract::parse_valid_policy(source);
  PolicyInfo info{.name = policy.name.value,
                  .owner = policy.owner.value().value,
                  .version = policy.version.text(),
                  .document = source.text};
  for (const contract::Document::Rule& rule : policy.rules) {
    if (!base::contains(info.tags, rule.tag.value().value)) info.tags.push_back(rule.tag->value);
  }
  for (const ContractPtr& each : contracts) {
    if (base::find_by(each->policies, &contract::Source::text, source.text) != nullptr)
      info.contracts.push_back(each->name);
  }
  return info;
}

const contract::Source& find_policy(const Policies& policies, const std::string& name, const std::string& owner) {
  std::vector<std::string> names;
  std::vector<std::string> owners;
  const contract::Source* found = nullptr;
  for (const contract::Source& source : policies) {
    const PolicyInfo info = policy_info(source, {});
    names.push_back(info.name);
    if (info.name != name || (!owner.empty() && info.owner != owner)) continue;
    owners.push_back(info.owner);
    found = &source;
  }
  if (found == nullptr) {
    fail_request("no policy named {} is registered{}", base::backquoted(name),
                 owner.empty() ? base::suggestion_clause(name, names) : " for " + base::backquoted(owner));
  }
  if (owners.size() > 1)
    fail_request("{} each have a policy `{}`; say whose with --owner", base::backquoted_list(owners), name);
  return *found;
}

// Stores the policies, unless a contract would no longer compile. Gives what that may widen.
std::vector<std::string> change_policies(const Workspace& workspace, const Policies& policies, const AuditEntry& audit,
                                         std::string_view outcome) {
  std::vector<std::string> widened;
  std::map<std::string, ContractPtr> changed;
  const auto naming = [&](const std::string& name, const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      throw Error(error.code(),
                  fmt::format("nothing was {}, since `{}` could not follow: {}", outcome, name, error.what()),
                  {.contract = name, .diagnostics = error.diagnostics()});
    }
  };
  for (const ContractPtr& before : loadable_contracts(workspace)) {
    naming(before->name, [&] {
      const ContractPtr after = under_policies(before, [&] { return policies; });
      if (after->compilation_hash == before->compilation_hash) return;
      changed[after->name] = after;
      for (const std::string& line : contract::widenings(*before, *after))
        widened.push_back(fmt::format("in `{}`, {}", after->name, line));
    });
  }
  const auto find_changed = [&](const std::string& name) {
    return changed.contains(name) ? changed.at(name) : workspace.find_stored(name);
  };
  for (const auto& [name, after] : changed) naming(name, [&] { contract::check_lookups(*after, find_changed); });
  const auto calls_pseudonym = [](const contract::Source& policy) {
    return policy.text.find("pseudonym") != std::string::npos;
  };
  std::ignore = audit.run_audited(outcome, [&] {
    // A contract that is being registered just now may come to need the key too.
    if (std::ranges::any_of(policies, calls_pseudonym)) workspace.make_secret();
    workspace.store_policies(policies);
  });
  return widened;
}

AuditEntry policy_audit(const Workspace& workspace, std::string_view action, const PolicyInfo& policy) {
  return {workspace.state_folder(),
          action,
          {{"policy", policy.name}, {"owner", policy.owner}, {"document_sha256", base::sha256_hex(policy.document)}}};
}

}  // namespace
}  // namespace engine

PolicyInfo Engine::register_policy(const Document& policy) {
  const engine::Workspace& workspace = state_->workspace();
  const contract::Source source = contract::compile_policy({policy.text, policy.origin}, workspace.references());
  const engine::ContractLock lock = workspace.lock_policies();
  const engine::AuditEntry audit = engine::policy_audit(workspace, "register_policy", engine::policy_info(source, {}));
  std::vector<std::string> widened =
      engine::change_policies(workspace, contract::with_policy(workspace.policies(), source), audit, "registered");
  PolicyInfo info = engine::policy_info(source, engine::loadable_contracts(workspace));
  info.widened = std::move(widened);
  return info;
}

PolicyInfo Engine::unregister_policy(const std::string& name, const std::string& owner) {
  const engine::Workspace& workspace = state_->workspace();
  PolicyInfo info = policy(name, owner);
  const engine::ContractLock lock = workspace.lock_policies();
  engine::Policies policies = workspace.policies();
  policies.erase(policies.begin() + (&engine::find_policy(policies, name, info.owner) - policies.data()));
  info.widened = engine::change_policies(workspace, policies,
                                         engine::policy_audit(workspace, "unregister_policy", info), "unregistered");
  return info;
}

PolicyInfo Engine::policy(const std::string& name, const std::string& owner) const {
  const engine::Workspace& workspace = state_->workspace();
  return engine::policy_info(engine::find_policy(workspace.policies(), name, owner),
                             engine::loadable_contracts(workspace));
}

std::vector<PolicyInfo> Engine::policies() const {
  const std::vector<engine::ContractPtr> contracts = engine::loadable_contracts(state_->workspace());
  std::vector<PolicyInfo> all;
  for (const contract::Source& source : state_->workspace().policies())
    all.push_back(engine::policy_info(source, contracts));
  std::ranges::sort(all, {}, [](const PolicyInfo& each) { return std::tie(each.name, each.owner); });
  return all;
}

}  // namespace stipule
