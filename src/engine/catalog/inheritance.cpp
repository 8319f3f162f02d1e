#include "engine/catalog/inheritance.hpp"

#include "base/strings.hpp"
#include "contract/diff.hpp"

namespace stipule::engine {
namespace {

using contract::Contract;
using contract::Source;

// Where the documents that follow this ancestor's begin.
std::vector<Source>::const_iterator after(const Contract& child, const std::string& ancestor) {
  return std::ranges::find(child.sources, ancestor, contract::declared_name) + 1;
}

bool same_functions(const Source& first, const Source& second) {
  return std::ranges::equal(first.functions, second.functions, {}, &cel::CustomFunction::hash,
                            &cel::CustomFunction::hash);
}

ContractPtr follow(const Workspace& workspace, const ContractPtr& stored, std::vector<std::string> below);

ContractPtr nearest(const Workspace& workspace, const Contract& child, std::vector<std::string> below) {
  below.push_back(child.name);
  for (const std::string& name : ancestors_of(child)) {
    if (base::contains(below, name)) fail_invalid("`{}` is its own ancestor", name);
    if (const ContractPtr stored = workspace.find_stored(name)) return follow(workspace, stored, std::move(below));
  }
  return nullptr;
}

ContractPtr follow(const Workspace& workspace, const ContractPtr& stored, std::vector<std::string> below) {
  const ContractPtr ancestor = nearest(workspace, *stored, std::move(below));
  if (!ancestor || carries(*stored, *ancestor)) return stored;
  std::string cause;
  try {
    ContractPtr followed = recompile(*stored, *ancestor, nullptr);
    const std::vector<std::string> widened = contract::widenings(*stored, *followed);
    if (widened.empty()) return followed;
    if (contract::widenings(*followed, *stored).empty()) return stored;
    cause = "That may also widen access: " + widened[0];
  } catch (const Error& error) {
    cause = error.what();
  }
  fail_invalid("`{}` is not served, since it has older rules of `{}`; register it again. {}", stored->name,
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

bool carries(const Contract& child, const Contract& ancestor) {
  const std::vector<Source> carried(child.sources.begin(), after(child, ancestor.name));
  if (!std::ranges::equal(carried, ancestor.sources, same_functions)) return false;
  return std::ranges::equal(carried, ancestor.sources, {}, &Source::text, &Source::text) ||
         contract::hash_of_chain(carried) == ancestor.contract_hash;
}

ContractPtr recompile(const Contract& child, const Contract& ancestor, const Contract* before) {
  std::vector<Source> ancestors = ancestor.sources;
  ancestors.insert(ancestors.end(), after(child, ancestor.name), child.sources.end() - 1);
  cel::Schema schema = ancestor.schema;
  for (const cel::Field& field : child.schema) {
    const bool was_shared = before != nullptr && cel::find_column(before->schema, field.name) != nullptr;
    if (!was_shared && cel::find_column(ancestor.schema, field.name) == nullptr) schema.push_back(field);
  }
  Contract again = contract::compile(child.sources.back(), {schema}, [&](const std::string&) { return ancestors; });
  again.added_columns = child.added_columns;
  again.added_columns.insert(ancestor.added_columns.begin(), ancestor.added_columns.end());
  return std::make_shared<const Contract>(std::move(again));
}

ContractPtr current_ancestor(const Workspace& workspace, const Contract& child) {
  return nearest(workspace, child, {});
}

ContractPtr under_current_ancestors(const Workspace& workspace, const ContractPtr& stored) {
  return follow(workspace, stored, {});
}

}  // namespace stipule::engine
