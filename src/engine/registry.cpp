// The calls of Engine that store, remove and show contracts.
#include "base/strings.hpp"
#include "engine/audit.hpp"
#include "engine/key_verdict.hpp"

namespace stipule {
namespace engine {
namespace {

using contract::Contract;
using contract::Source;

// How many of a contract's documents run down to this ancestor; 0 if it is none.
std::size_t depth_of(const Contract& contract, const std::string& ancestor) {
  for (std::size_t i = 0; i + 1 < contract.sources.size(); ++i) {
    if (contract::declared_name(contract.sources[i]) == ancestor) return i + 1;
  }
  return 0;
}

// Parents come before their children.
std::vector<ContractPtr> descendants_of(const Workspace& workspace, const std::string& name) {
  std::vector<ContractPtr> found = loadable_contracts(workspace);
  std::erase_if(found, [&](const ContractPtr& each) { return depth_of(*each, name) == 0; });
  std::ranges::stable_sort(found, {}, [](const ContractPtr& each) { return each->sources.size(); });
  return found;
}

bool same_functions(const Source& first, const Source& second) {
  return std::ranges::equal(first.functions, second.functions, {}, &rules::CustomFunction::hash,
                            &rules::CustomFunction::hash);
}

bool becomes_current(const Workspace& workspace, const Contract& contract) {
  const auto file = workspace.current_file(contract.name);
  return !file || !(contract.version < version_of(*file).value_or(contract.version));
}

// The child's own document over its ancestors as they will be. It takes the new columns, and keeps those that were its
// alone.
ContractPtr recompile(const Contract& child, const Contract* before, const std::vector<Evolved>& earlier) {
  const Contract& changed = *earlier[0].contract;
  std::vector<Source> ancestors = changed.sources;
  ancestors.insert(ancestors.end(), child.sources.begin() + static_cast<std::ptrdiff_t>(depth_of(child, changed.name)),
                   child.sources.end() - 1);
  const std::string parent = contract::declared_name(ancestors.back());
  for (const Evolved& each : earlier) {
    if (each.contract->name == parent) ancestors = each.contract->sources;
  }
  rules::Schema schema = changed.schema;
  for (const rules::Field& field : child.schema) {
    const bool was_shared = before != nullptr && rules::find_column(before->schema, field.name) != nullptr;
    if (!was_shared && rules::find_column(changed.schema, field.name) == nullptr) schema.push_back(field);
  }
  return std::make_shared<const Contract>(
      contract::compile(child.sources.back(), {schema}, [&](const std::string&) { return ancestors; }));
}

// Writers check the contracts and commit under this lock, so none can slip between a check here and its store.
std::optional<base::File> keep_writers_out(const Workspace& workspace, const Contract& contract) {
  const auto location = location_of(workspace, contract);
  if (!location) return {};
  if (is_local(*location) && !base::is_writable(storage::Folder(*location).commit_path(0).parent_path())) return {};
  return lock_manifests_of(workspace, *open_location(*location, workspace.catalog()));
}

}  // namespace

std::vector<std::string> stale_children(const Workspace& workspace, const Contract& parent) {
  std::vector<std::string> names;
  for (const ContractPtr& child : descendants_of(workspace, parent.name)) {
    const auto depth = static_cast<std::ptrdiff_t>(depth_of(*child, parent.name));
    const std::vector<Source> carried(child->sources.begin(), child->sources.begin() + depth);
    if (contract::hash_of_chain(carried) != parent.contract_hash ||
        !std::ranges::equal(carried, parent.sources, same_functions))
      names.push_back(child->name);
  }
  return names;
}

Registration register_contract(Engine::State& state, const ContractPtr& contract, const RegisterOptions& options) {
  const Workspace& workspace = state.workspace;
  const std::optional<base::File> lock = keep_writers_out(workspace, *contract);
  std::vector<Evolved> all = {with_keys_checked(state, check_against_stored(state, contract))};
  const bool is_current = becomes_current(workspace, *contract);
  Registration registration;
  const bool cascades = options.cascade && is_current;
  for (const ContractPtr& child : cascades ? descendants_of(workspace, contract->name) : std::vector<ContractPtr>()) {
    try {
      const ContractPtr again = recompile(*child, find_loadable(workspace, contract->name).get(), all);
      const bool is_new = again->compilation_hash != child->compilation_hash;
      all.push_back(is_new ? with_keys_checked(state, check_against_stored(state, again)) : Evolved{child});
      if (is_new) registration.recompiled.push_back(child->name);
    } catch (const Error& error) {
      throw Error(
          error.kind(),
          fmt::format("nothing was registered, since the child `{}` cannot follow: {}", child->name, error.what()),
          {.contract = child->name, .diagnostics = error.diagnostics()});
    }
  }
  for (const Evolved& each : all) {
    if (&each != all.data() && !base::contains(registration.recompiled, each.contract->name)) continue;
    const AuditEntry audit(workspace.state_folder(), "register", {{"contracts", audit_names(*each.contract)}});
    std::ignore = audit.around("registered", [&] { workspace.store(*each.contract); });
    for (const std::string& note : each.notes) {
      if (!base::contains(registration.notes, note)) registration.notes.push_back(note);
    }
  }
  if (is_current) registration.stale_children = stale_children(workspace, *contract);
  if (!is_current) registration.notes.emplace_back("a higher version is registered, and that one is served");
  return registration;
}

}  // namespace engine

ContractInfo Engine::register_contract(const Compiled& contract) { return register_contract(contract, {}).contract; }

Registration Engine::register_contract(const Compiled& contract, const RegisterOptions& options) {
  Registration registration = engine::register_contract(*state_, contract.state()->contract, options);
  registration.contract = contract.info();
  return registration;
}

Unregistration Engine::unregister(const std::string& name, const std::string& /*version*/) {
  const engine::Workspace& workspace = state_->workspace;
  if (!workspace.current_file(name)) engine::fail_unknown_contract(name);
  Unregistration report{.contract = name, .versions = workspace.versions(name)};
  for (const engine::ContractPtr& child : engine::descendants_of(workspace, name))
    report.children.push_back(child->name);
  // One that no longer loads can be removed too. Its manifest is then left to a vacuum.
  const engine::ContractPtr contract = engine::find_loadable(workspace, name);
  const auto location = contract ? engine::location_of(workspace, *contract) : std::nullopt;
  const auto lock = contract ? engine::keep_writers_out(workspace, *contract) : std::nullopt;
  const engine::AuditEntry audit(workspace.state_folder(), "unregister", {{"contracts", base::Json::array({name})}});
  std::ignore = audit.around("unregistered", [&] {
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
  const auto contract = version.empty() ? workspace.require(name) : workspace.require(name, version);
  Definition definition{.contract = Compiled(std::make_shared<const Compiled::State>(contract)).info(),
                        .versions = workspace.versions(name),
                        .document = contract->sources.back().text};
  for (const rules::Field& field : contract->schema)
    definition.row_schema.push_back({field.name, field.type.name(), field.type.arrow_name()});
  for (std::size_t i = 0; i + 1 < contract->sources.size(); ++i) {
    definition.ancestors.push_back({contract::declared_name(contract->sources[i]), contract->sources[i].text});
  }
  return definition;
}

}  // namespace stipule
