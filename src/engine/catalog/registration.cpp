// The calls of Engine that store, remove and show contracts.
#include "engine/catalog/registration.hpp"

#include "base/strings.hpp"
#include "contract/diff.hpp"
#include "contract/lookups.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/catalog/inheritance.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/constraints/key_verdict.hpp"
#include "engine/core.hpp"
#include "engine/internal_api.hpp"

namespace stipule {
namespace engine {
namespace {

using contract::Contract;

void store_audited(const Workspace& workspace, const Contract& contract) {
  const AuditEntry audit(workspace.state_folder(), "register", {{"contracts", audit_names(contract)}});
  std::ignore = audit.run_audited("registered", [&] { workspace.store(contract); });
}

CheckedVersion check_version(EngineCore& core, const ContractPtr& contract) {
  return with_keys_checked(core, check_against_stored(core, contract));
}

// A compiled file, or an earlier version, may have been compiled over older ancestors, policies and lookups.
ContractPtr over_current_catalog(const Workspace& workspace, const ContractPtr& contract) {
  const ContractPtr ancestor = current_ancestor(workspace, *contract);
  ContractPtr current = !ancestor || has_rules_of(*contract, *ancestor)
                            ? under_policies(contract, [&] { return workspace.policies(); })
                            : recompile(workspace, *contract, *ancestor, nullptr);
  contract::check_lookups(*current, workspace.references().find_contract);
  return current;
}

// Notes on the contracts whose lookups read this one, and no longer can.
std::vector<std::string> notes_on_readers(const Workspace& workspace, const std::string& name) {
  std::vector<std::string> notes;
  for (const ContractPtr& other : loadable_contracts(workspace)) {
    const auto reads_it = [&](const contract::Lookup& lookup) { return lookup.from.value == name; };
    if (std::ranges::any_of(other->lookups, reads_it)) notes.push_back(lookup_fault(workspace, *other));
  }
  std::erase(notes, "");
  return notes;
}

// A contract's change from one version to the next, with the recompilation of its descendants.
class VersionChange {
 public:
  VersionChange(EngineCore& core, const ContractPtr& before, const ContractPtr& after) : core_(core) {
    changes_[after->name] = {before, after};
    if (before) report_.widened = contract::widenings(*before, *after);
  }

  void plan_descendants(const std::string& name, bool all_or_nothing) {
    for (const ContractPtr& child : descendants_of(core_.workspace(), name)) {
      try {
        plan(child);
      } catch (const Error& error) {
        if (all_or_nothing) {
          throw Error(
              error.code(),
              fmt::format("nothing was registered, since the child `{}` cannot follow: {}", child->name, error.what()),
              {.contract = child->name, .diagnostics = error.diagnostics()});
        }
        changes_[child->name] = {child, nullptr};
        add_note(fmt::format("the child `{}` cannot follow: {}", child->name, error.what()));
      }
    }
  }

  void store(const CheckedVersion& each) {
    store_audited(core_.workspace(), *each.contract);
    for (const std::string& text : each.notes) add_note(text);
  }

  Registration store_descendants(const Contract& contract) {
    for (const CheckedVersion& child : children_) store(child);
    for (const auto& [name, change] : changes_) {
      if (!change.after && !is_served(name)) report_.stale_children.push_back(name);
    }
    for (const std::string& text : notes_on_readers(core_.workspace(), contract.name)) add_note(text);
    for (const std::string& text : withheld_notes(core_.workspace(), contract)) add_note(text);
    for (const std::string& text : contract::shape_caveats(contract)) add_note(text);
    return report_;
  }

 private:
  struct VersionPair {
    ContractPtr before;
    ContractPtr after;  // Null for a descendant that cannot be recompiled.
  };

  void plan(const ContractPtr& child) {
    const std::vector<std::string> ancestors = ancestors_of(*child);
    const auto nearest =
        std::ranges::find_if(ancestors, [&](const std::string& name) { return changes_.contains(name); });
    const auto [before, after] = changes_.at(*nearest);
    if (!after) fail_state("nor can its ancestor `{}`", *nearest);
    changes_[child->name] = {child, child};
    if (before && before->schema == after->schema && has_rules_of(*child, *after)) return;
    const ContractPtr recompiled = recompile(core_.workspace(), *child, *after, before.get());
    if (recompiled->compilation_hash == child->compilation_hash && has_rules_of(*child, *after)) return;
    changes_[child->name].after = children_.emplace_back(check_version(core_, recompiled)).contract;
    report_.recompiled.push_back(child->name);
    for (const std::string& change : contract::widenings(*child, *recompiled)) {
      if (!base::contains(report_.widened, change))
        report_.widened.push_back(fmt::format("in the child `{}`, {}", child->name, change));
    }
  }

  [[nodiscard]] bool is_served(const std::string& name) const {
    try {
      return core_.workspace().find(name) != nullptr;
    } catch (const Error&) {
      return false;
    }
  }

  void add_note(const std::string& text) {
    if (!base::contains(report_.notes, text)) report_.notes.push_back(text);
  }

  EngineCore& core_;
  std::map<std::string, VersionPair> changes_;
  std::vector<CheckedVersion> children_;
  Registration report_;
};

// Stores a contract as the current version, with its descendants. `before` is the version that it replaces.
Registration activate_version(EngineCore& core, const ContractPtr& before, const ContractPtr& contract,
                              const RegisterOptions& options) {
  const CheckedVersion checked_version = check_version(core, over_current_catalog(core.workspace(), contract));
  VersionChange update(core, before, checked_version.contract);
  update.plan_descendants(contract->name, options.cascade);
  update.store(checked_version);
  Registration registration = update.store_descendants(*contract);
  registration.contract = contract_info(*checked_version.contract);
  return registration;
}

// Reactivates the previous version, which became the current one when `removed` went. It may not fit the rows, if an
// overwrite changed their columns.
Registration roll_back(EngineCore& core, const std::string& name, const ContractPtr& removed) {
  const Workspace& workspace = core.workspace();
  const ContractPtr next = find_loadable(workspace, name);
  Registration registration;
  try {
    return activate_version(core, removed, next ? next : workspace.require(name), {});
  } catch (const Error& error) {
    if (next) registration = update_descendants(core, removed, next);
    registration.notes.emplace_back(error.what());
  }
  registration.contract =
      next ? contract_info(*next) : ContractInfo{.name = name, .version = workspace.versions(name).back()};
  return registration;
}

// Once its ancestor is removed, a child is served under its stored copy of the rules. That copy may be laxer than the
// rules that it is served under, so it is replaced first.
void store_served_rules(const Workspace& workspace, const ContractPtr& child) {
  ContractPtr served;
  try {
    served = workspace.require(child->name);
  } catch (const Error& error) {
    fail_request("nothing was unregistered, since its child would be served again; unregister that first. {}",
                 error.what());
  }
  if (served->compilation_hash != child->compilation_hash) store_audited(workspace, *served);
}

Unregistration unregister_version(EngineCore& core, const std::string& name, const contract::SemanticVersion& version) {
  const Workspace& workspace = core.workspace();
  const bool was_served = version_of(workspace.find_current_file(name).value().native())->key() == version.key();
  const ContractPtr current = find_loadable(workspace, name);
  const auto lock = current ? lock_out_writers(workspace, *current) : std::nullopt;
  const AuditEntry audit(workspace.state_folder(), "unregister",
                         {{"contracts", base::Json::array({name})}, {"version", version.text()}});
  Unregistration report{.contract = name, .versions = {version.text()}};
  std::ignore = audit.run_audited("unregistered", [&] { workspace.remove(name, version); });
  if (was_served) report.served = roll_back(core, name, current);
  return report;
}

}  // namespace

std::optional<base::File> lock_out_writers(const Workspace& workspace, const Contract& contract) {
  const auto location = location_of(workspace, contract);
  if (!location || workspace.host_table(contract.name)) return {};
  const auto table = storage::open_table(*location, workspace.catalogs());
  if (!table->may_have_writers()) return {};
  return table->lock_manifests(workspace.state_folder());
}

void remove_manifests(const Workspace& workspace, const std::string& name, const ContractPtr& contract) {
  base::remove_file(manifest_in(workspace.state_folder(), name));
  const auto location = contract ? location_of(workspace, *contract) : std::nullopt;
  if (!location || !location->uri.is_local()) return;
  const auto home = storage::open_table(*location, workspace.catalogs())->manifest_home();
  if (home && base::is_writable(*home)) base::remove_file(manifest_in(*home, name));
}

std::string lookup_fault(const Workspace& workspace, const Contract& contract) {
  try {
    contract::check_lookups(contract, workspace.references().find_contract);
    return {};
  } catch (const Error& error) {
    return fmt::format("queries of `{}` are refused, since a lookup cannot be read: {}", contract.name,
                       error.diagnostics().empty() ? error.what() : error.diagnostics()[0].message);
  }
}

void require_highest_version(const Workspace& workspace, const Contract& contract) {
  const auto current = workspace.current_version(contract.name);
  if (!current || !(contract.version < *current)) return;
  fail_request(
      "`{0}` v{1} would not be served, since v{2} is registered. To roll back, run `stipule unregister {0} --version "
      "{2}`; or give these rules a higher version",
      contract.name, contract.version.text(), current->text());
}

Registration update_descendants(EngineCore& core, const ContractPtr& before, const ContractPtr& contract) {
  VersionChange update(core, before, contract);
  update.plan_descendants(contract->name, false);
  return update.store_descendants(*contract);
}

Registration register_contract(EngineCore& core, const ContractPtr& contract, const RegisterOptions& options) {
  const std::optional<base::File> lock = lock_out_writers(core.workspace(), *contract);
  require_highest_version(core.workspace(), *contract);
  Registration registration =
      activate_version(core, find_loadable(core.workspace(), contract->name), contract, options);
  remember_binding(core.workspace(), *contract);
  return registration;
}

}  // namespace engine

ContractInfo Engine::register_contract(const Compiled& contract) { return register_contract(contract, {}).contract; }

Registration Engine::register_contract(const Compiled& contract, const RegisterOptions& options) {
  return engine::register_contract(*state_, InternalApi::contract_of(contract), options);
}

Unregistration Engine::unregister(const std::string& name, const std::string& version) {
  const engine::Workspace& workspace = state_->workspace();
  workspace.require_registered(name);
  if (!version.empty()) {
    const contract::SemanticVersion wanted = workspace.require_version(name, version);
    if (workspace.versions(name).size() > 1) return engine::unregister_version(*state_, name, wanted);
  }
  Unregistration report{.contract = name, .versions = workspace.versions(name)};
  // A contract that no longer loads can be removed too. Its manifest is then left to a vacuum.
  const engine::ContractPtr contract = engine::find_loadable(workspace, name);
  for (const engine::ContractPtr& child : engine::descendants_of(workspace, name)) {
    report.children.push_back(child->name);
    if (contract) engine::store_served_rules(workspace, child);
  }

  const auto lock = contract ? engine::lock_out_writers(workspace, *contract) : std::nullopt;
  const engine::AuditEntry audit(workspace.state_folder(), "unregister", {{"contracts", base::Json::array({name})}});
  report.notes = audit.run_audited_revocation("unregistered", [&] {
    engine::remove_manifests(workspace, name, contract);
    workspace.remove(name);
  });
  unbind_table(name);
  std::ranges::copy(engine::notes_on_readers(workspace, name), std::back_inserter(report.notes));
  return report;
}

Definition Engine::show(const std::string& name, const std::string& version) const {
  const engine::Workspace& workspace = state_->workspace();
  workspace.require_registered(name);
  // A child that is not served is shown too, since its document is what must be registered again.
  const auto contract = version.empty() ? workspace.find_stored(name) : workspace.require(name, version);
  Definition definition{.contract = engine::contract_info(*contract),
                        .versions = workspace.versions(name),
                        .document = contract->sources.back().text};
  for (const cel::Field& field : contract->schema)
    definition.row_schema.push_back({field.name, field.type.name(), field.type.arrow_name()});
  for (std::size_t i = 0; i + 1 < contract->sources.size(); ++i) {
    definition.ancestors.push_back({contract::declared_name(contract->sources[i]), contract->sources[i].text});
  }
  return definition;
}

}  // namespace stipule
