// The calls of Engine that store, remove and show contracts.
#include "engine/catalog/registration.hpp"

#include "base/strings.hpp"
#include "contract/diff.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/catalog/inheritance.hpp"
#include "engine/constraints/key_verdict.hpp"

namespace stipule {
namespace engine {
namespace {

using contract::Contract;

// Writers check the contracts and commit under this lock, so none can slip between a check here and its store.
std::optional<base::File> keep_writers_out(const Workspace& workspace, const Contract& contract) {
  const auto location = location_of(workspace, contract);
  if (!location) return {};
  if (is_local(*location) && !base::is_writable(storage::Folder(*location).commit_path(0).parent_path())) return {};
  return lock_manifests_of(workspace, *open_location(*location, workspace.catalog()));
}

void store_audited(const Workspace& workspace, const Contract& contract) {
  const AuditEntry audit(workspace.state_folder(), "register", {{"contracts", audit_names(contract)}});
  std::ignore = audit.around("registered", [&] { workspace.store(contract); });
}

Evolved checked(Engine::State& state, const ContractPtr& contract) {
  return with_keys_checked(state, check_against_stored(state, contract));
}

// A compiled file, or an earlier version, may have been made over older ancestors.
ContractPtr over_current_ancestors(const Workspace& workspace, const ContractPtr& contract) {
  const ContractPtr ancestor = current_ancestor(workspace, *contract);
  return !ancestor || carries(*contract, *ancestor) ? contract : recompile(*contract, *ancestor, nullptr);
}

// One contract's step from a version to the next, and its descendants' with it.
class Update {
 public:
  Update(Engine::State& state, const ContractPtr& before, const ContractPtr& after) : state_(state) {
    steps_[after->name] = {before, after};
    if (before) report_.widened = contract::widenings(*before, *after);
  }

  void plan_descendants(const std::string& name, bool all_or_nothing) {
    for (const ContractPtr& child : descendants_of(state_.workspace, name)) {
      try {
        plan(child);
      } catch (const Error& error) {
        if (all_or_nothing) {
          throw Error(
              error.kind(),
              fmt::format("nothing was registered, since the child `{}` cannot follow: {}", child->name, error.what()),
              {.contract = child->name, .diagnostics = error.diagnostics()});
        }
        steps_[child->name] = {child, nullptr};
        note(fmt::format("the child `{}` cannot follow: {}", child->name, error.what()));
      }
    }
  }

  void store(const Evolved& each) {
    store_audited(state_.workspace, *each.contract);
    for (const std::string& text : each.notes) note(text);
  }

  Registration store_descendants() {
    for (const Evolved& child : children_) store(child);
    for (const auto& [name, step] : steps_) {
      if (!step.after && !is_served(name)) report_.stale_children.push_back(name);
    }
    return report_;
  }

 private:
  struct Step {
    ContractPtr before;
    ContractPtr after;  // Null if it cannot follow.
  };

  void plan(const ContractPtr& child) {
    const std::vector<std::string> ancestors = ancestors_of(*child);
    const auto nearest =
        std::ranges::find_if(ancestors, [&](const std::string& name) { return steps_.contains(name); });
    const auto [before, after] = steps_.at(*nearest);
    if (!after) fail_invalid("nor can its ancestor `{}`", *nearest);
    steps_[child->name] = {child, child};
    if (before && before->schema == after->schema && carries(*child, *after)) return;
    const ContractPtr again = recompile(*child, *after, before.get());
    if (again->compilation_hash == child->compilation_hash && carries(*child, *after)) return;
    steps_[child->name].after = children_.emplace_back(checked(state_, again)).contract;
    report_.recompiled.push_back(child->name);
    for (const std::string& change : contract::widenings(*child, *again)) {
      if (!base::contains(report_.widened, change))
        report_.widened.push_back(fmt::format("in the child `{}`, {}", child->name, change));
    }
  }

  [[nodiscard]] bool is_served(const std::string& name) const {
    try {
      return state_.workspace.find(name) != nullptr;
    } catch (const Error&) {
      return false;
    }
  }

  void note(const std::string& text) {
    if (!base::contains(report_.notes, text)) report_.notes.push_back(text);
  }

  Engine::State& state_;
  std::map<std::string, Step> steps_;
  std::vector<Evolved> children_;
  Registration report_;
};

// `before` is the version that it takes the place of.
Registration put_into_service(Engine::State& state, const ContractPtr& before, const ContractPtr& contract,
                              const RegisterOptions& options) {
  const Evolved own = checked(state, over_current_ancestors(state.workspace, contract));
  Update update(state, before, own.contract);
  update.plan_descendants(contract->name, options.cascade);
  update.store(own);
  Registration registration = update.store_descendants();
  registration.contract = Compiled(std::make_shared<const Compiled::State>(own.contract)).info();
  return registration;
}

// The version before is back in service by now. It may not fit the rows, if an overwrite changed their columns.
Registration roll_back(Engine::State& state, const std::string& name, const ContractPtr& removed) {
  const Workspace& workspace = state.workspace;
  const ContractPtr next = find_loadable(workspace, name);
  Registration registration;
  try {
    return put_into_service(state, removed, next ? next : workspace.require(name), {});
  } catch (const Error& error) {
    if (next) registration = update_descendants(state, removed, next);
    registration.notes.emplace_back(error.what());
  }
  registration.contract = next ? Compiled(std::make_shared<const Compiled::State>(next)).info()
                               : ContractInfo{.name = name, .version = workspace.versions(name).back()};
  return registration;
}

// A child goes on under its own copy of the rules, which may be older and laxer than those that it is served under.
void bring_up_to_date(const Workspace& workspace, const ContractPtr& child) {
  ContractPtr served;
  try {
    served = workspace.require(child->name);
  } catch (const Error& error) {
    fail_invalid("nothing was unregistered, since its child would be served again; unregister that first. {}",
                 error.what());
  }
  if (served->compilation_hash != child->compilation_hash) store_audited(workspace, *served);
}

Unregistration unregister_version(Engine::State& state, const std::string& name, const contract::Version& version) {
  const Workspace& workspace = state.workspace;
  const bool was_served = version_of(workspace.current_file(name).value())->key() == version.key();
  const ContractPtr current = find_loadable(workspace, name);
  const auto lock = current ? keep_writers_out(workspace, *current) : std::nullopt;
  const AuditEntry audit(workspace.state_folder(), "unregister",
                         {{"contracts", base::Json::array({name})}, {"version", version.text()}});
  Unregistration report{.contract = name, .versions = {version.text()}};
  std::ignore = audit.around("unregistered", [&] { workspace.remove(name, version); });
  if (was_served) report.served = roll_back(state, name, current);
  return report;
}

}  // namespace

void require_highest_version(const Workspace& workspace, const Contract& contract) {
  const auto file = workspace.current_file(contract.name);
  const auto current = file ? version_of(*file) : std::nullopt;
  if (!current || !(contract.version < *current)) return;
  fail_invalid(
      "`{0}` v{1} would not be served, since v{2} is registered. To roll back, run `stipule unregister {0} --version "
      "{2}`; or give these rules a higher version",
      contract.name, contract.version.text(), current->text());
}

Registration update_descendants(Engine::State& state, const ContractPtr& before, const ContractPtr& contract) {
  Update update(state, before, contract);
  update.plan_descendants(contract->name, false);
  return update.store_descendants();
}

Registration register_contract(Engine::State& state, const ContractPtr& contract, const RegisterOptions& options) {
  const std::optional<base::File> lock = keep_writers_out(state.workspace, *contract);
  require_highest_version(state.workspace, *contract);
  return put_into_service(state, find_loadable(state.workspace, contract->name), contract, options);
}

}  // namespace engine

ContractInfo Engine::register_contract(const Compiled& contract) { return register_contract(contract, {}).contract; }

Registration Engine::register_contract(const Compiled& contract, const RegisterOptions& options) {
  return engine::register_contract(*state_, contract.state()->contract, options);
}

Unregistration Engine::unregister(const std::string& name, const std::string& version) {
  const engine::Workspace& workspace = state_->workspace;
  if (!workspace.current_file(name)) engine::fail_unknown_contract(name);
  if (!version.empty()) {
    const contract::Version wanted = workspace.require_version(name, version);
    if (workspace.versions(name).size() > 1) return engine::unregister_version(*state_, name, wanted);
  }
  Unregistration report{.contract = name, .versions = workspace.versions(name)};
  // One that no longer loads can be removed too. Its manifest is then left to a vacuum.
  const engine::ContractPtr contract = engine::find_loadable(workspace, name);
  for (const engine::ContractPtr& child : engine::descendants_of(workspace, name)) {
    report.children.push_back(child->name);
    if (contract) engine::bring_up_to_date(workspace, child);
  }
  const auto location = contract ? engine::location_of(workspace, *contract) : std::nullopt;
  const auto lock = contract ? engine::keep_writers_out(workspace, *contract) : std::nullopt;
  const engine::AuditEntry audit(workspace.state_folder(), "unregister", {{"contracts", base::Json::array({name})}});
  report.notes = audit.around_revocation("unregistered", [&] {
    base::remove_file(engine::manifest_in(workspace.state_folder(), name));
    if (location && engine::is_local(*location) && base::is_writable(*location / base::kStateFolder))
      base::remove_file(engine::manifest_in(*location / base::kStateFolder, name));
    workspace.remove(name);
  });
  unbind_table(name);
  return report;
}

Definition Engine::show(const std::string& name, const std::string& version) const {
  const engine::Workspace& workspace = state_->workspace;
  if (!workspace.current_file(name)) engine::fail_unknown_contract(name);
  // A child that is not served is shown too, since its document is what must be registered again.
  const auto contract = version.empty() ? workspace.find_stored(name) : workspace.require(name, version);
  Definition definition{.contract = Compiled(std::make_shared<const Compiled::State>(contract)).info(),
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
