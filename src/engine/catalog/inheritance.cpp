#include "engine/catalog/inheritance.hpp"

#include "base/strings.hpp"
#include "contract/diff.hpp"

namespace stipule::engine {
namespace {

using contract::Contract;
using contract::Source;

// The first of the child's documents that comes after this ancestor's.
std::vector<Source>::const_iterator sources_after(const Contract& child, const std::string& ancestor) {
  return std::ranges::find(child.sources, ancestor, contract::declared_name) + 1;
}

bool same_pins(const Source& first, const Source& second) {
  return first.lookup_types == second.lookup_types &&
         std::ranges::equal(first.functions, second.functions, {}, &cel::CustomFunction::hash,
                            &cel::CustomFunction::hash);
}

ContractPtr under_ancestors(const Workspace& workspace, const ContractPtr& stored,
                            std::vector<std::string> descendants);

ContractPtr nearest_ancestor(const Workspace& workspace, const Contract& child, std::vector<std::string> descendants) {
  descendants.push_back(child.name);
  for (const std::string& name : ancestors_of(child)) {
    if (base::contains(descendants, name)) fail_state("`{}` is its own ancestor", name);
    if (const ContractPtr stored = workspace.find_stored(name))
      return under_ancestors(workspace, stored, std::move(descendants));
  }
  return nullptr;
}

ContractPtr under_ancestors(const Workspace& workspace, const ContractPtr& stored,
                            std::vector<std::string> descendants) {
  const ContractPtr ancestor = nearest_ancestor(workspace, *stored, std::move(descendants));
  if (!ancestor || has_rules_of(*stored, *ancestor)) return stored;
  std::string cause;
  try {
    ContractPtr updated = recompile(workspace, *stored, *ancestor, nullptr);
    const std::vector<std::string> widened = contract::widenings(*stored, *updated);
    if (widened.empty()) return updated;
    if (contract::widenings(*updated, *stored).empty()) return stored;
    cause = "That may also widen access: " + widened[0];
  } catch (const Error& error) {
    cause = error.what();
  }
  fail_state("`{}` is not served, since it has older rules of `{}`; register it again. {}", stored->name,
             ancestor->name, cause);
}

}  // namespace

std::vector<std::string> ancestors_of(const Contract& contract) {
  std::vector<std::string> names;
  std::transform(contract.sources.rbegin() + 1, contract.sources.rend(), std::back_inserter(names),
                 contract::declared_name);
  return names;
}

std::vector<ContractPtr> descendants_of(const Workspace& workspace, const std::string& name) {
  std::vector<ContractPtr> found = loadable_contracts(workspace);
  std::erase_if(found, [&](const ContractPtr& each) { return !base::contains(ancestors_of(*each), name); });
  std::ranges::stable_sort(found, {}, [](const ContractPtr& each) { return each->sources.size(); });
  return found;
}

bool has_rules_of(const Contract& child, const Contract& ancestor) {
  const std::vector<Source> copied(child.sources.begin(), sources_after(child, ancestor.name));
  if (!std::ranges::equal(copied, ancestor.sources, same_pins)) return false;
  return std::ranges::equal(copied, ancestor.sources, {}, &Source::text, &Source::text) ||
         contract::hash_of_chain(copied) == ancestor.contract_hash;
}

ContractPtr recompile(const Workspace& workspace, const Contract& child, const Contract& ancestor,
                      const Contract* before) {
  std::vector<Source> sources = ancestor.sources;
  sources.insert(sources.end(), sources_after(child, ancestor.name), child.sources.end());
  cel::Schema schema = ancestor.schema;
  for (const cel::Field& field : child.schema) {
    const bool was_shared = before != nullptr && cel::find_column(before->schema, field.name) != nullptr;
    if (!was_shared && cel::find_column(ancestor.schema, field.name) == nullptr) schema.push_back(field);
  }
  Contract recompiled = contract::compile_chain(sources, schema, [&] { return workspace.policies(); });
  recompiled.added_columns = child.added_columns;
  recompiled.added_columns.insert(ancestor.added_columns.begin(), ancestor.added_columns.end());
  return std::make_shared<const Contract>(std::move(recompiled));
}

ContractPtr under_policies(const ContractPtr& contract, const std::function<Policies()>& policies) {
  if (contract->policies.empty()) return contract;
  Contract recompiled = contract::compile_chain(contract->sources, contract->schema, policies);
  recompiled.added_columns = contract->added_columns;
  return std::make_shared<const Contract>(std::move(recompiled));
}

ContractPtr current_ancestor(const Workspace& workspace, const Contract& child) {
  return nearest_ancestor(workspace, child, {});
}

ContractPtr under_current_ancestors(const Workspace& workspace, const ContractPtr& stored) {
  return under_ancestors(workspace, stored, {});
}

}  // namespace stipule::engine
