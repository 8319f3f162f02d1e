#include "engine/constraints/key_resolution.hpp"

#include "base/strings.hpp"
#include "engine/catalog/bindings.hpp"

namespace stipule::engine {
namespace {

using contract::Contract;
using contract::KeyConstraint;
using contract::KeyKind;
using Owners = std::set<std::string>;

bool share_binding(const Workspace& workspace, const Contract& first, const Contract& second) {
  return location_of(workspace, first) == location_of(workspace, second);
}

// `contract` need not be registered yet, and takes the place of any that is registered under its name.
Owners owners_of_rows(const Workspace& workspace, const Contract& contract) {
  Owners owners = owners_of_location(workspace, location_of(workspace, contract), contract.name);
  if (contract.sources.size() == 1 && contract.owner) owners.insert(*contract.owner);
  return owners;
}

Owners declarer_of(const KeyConstraint& key) { return key.declared_by ? Owners{*key.declared_by} : Owners(); }

[[noreturn]] void fail_key(const Contract& contract, const KeyConstraint& key, const std::string& reason) {
  throw Error(ErrorCode::InvalidState,
              fmt::format("`{}` cannot be checked for `{}`: {}", key.id, contract.name, reason),
              {.contract = contract.name, .rule = key.id});
}

ContractPtr find_parent(const Workspace& workspace, const KeyConstraint& key) {
  const ContractPtr parent = find_loadable(workspace, key.parent);
  const bool has_same_owner =
      parent && parent->owner == key.declared_by && owners_of_rows(workspace, *parent) == declarer_of(key);
  return has_same_owner ? parent : nullptr;
}

std::vector<std::string> parent_columns(const Contract& contract, const KeyConstraint& key, const Contract& parent) {
  if (!key.parent_columns.empty()) return key.parent_columns;
  const KeyConstraint* primary = base::find_by(parent.keys, &KeyConstraint::kind, KeyKind::Primary);
  if (primary == nullptr)
    fail_key(contract, key, fmt::format("`{}` has no primary key; name its columns with `to`", parent.name));
  return primary->columns;
}

void check_columns(const Contract& contract, const KeyConstraint& key, const cel::Schema& parent) {
  const std::string fault = contract::foreign_key_error(key, contract.schema, parent);
  if (!fault.empty()) fail_key(contract, key, fault);
}

KeyConstraint resolve_key(const Workspace& workspace, const Contract& contract, KeyConstraint key) {
  if (key.kind != KeyKind::Foreign) return key;
  if (!key.is_self_reference) {
    const ContractPtr parent = parent_of(workspace, contract, key);
    key.parent_columns = parent_columns(contract, key, *parent);
    key.is_self_reference = share_binding(parent_workspace(workspace), contract, *parent);
  }
  if (key.is_self_reference) check_columns(contract, key, contract.schema);
  return key;
}

// Whether a key applies to the writer's rows. It does not if they leave one of its columns null.
bool applies_to(const Contract& writer, const KeyConstraint& key) {
  for (const std::string& column : key.columns) {
    if (cel::find_column(writer.schema, column) != nullptr) continue;
    if (key.kind == KeyKind::Primary) fail_key(writer, key, fmt::format("its rows have no column `{}`", column));
    return false;
  }
  return true;
}

}  // namespace

const Workspace& parent_workspace(const Workspace& workspace) {
  const Workspace* registry = workspace.source_workspace() != nullptr ? workspace.source_workspace() : &workspace;
  return *registry;
}

bool is_same_key(const KeyConstraint& first, const KeyConstraint& second) {
  const auto are_same = [](const auto& left, const auto& right) {
    return std::ranges::equal(left, right, {}, base::lower, base::lower);
  };
  return first.kind == second.kind && first.parent == second.parent && are_same(first.columns, second.columns) &&
         are_same(first.parent_columns, second.parent_columns);
}

ContractPtr parent_of(const Workspace& workspace, const Contract& contract, const KeyConstraint& key) {
  const Workspace& registry = parent_workspace(workspace);
  // This check comes first, so that whoever it refuses learns nothing of the parent.
  if (owners_of_rows(registry, contract) != declarer_of(key))
    fail_key(contract, key, "only the owner of a binding's rows can give them a foreign key");
  ContractPtr parent = find_parent(registry, key);
  if (!parent) {
    fail_key(contract, key,
             fmt::format("no contract named `{}` has the same owner, and that owner's rows; register the parent first",
                         key.parent));
  }
  KeyConstraint resolved = key;
  resolved.parent_columns = parent_columns(contract, key, *parent);
  check_columns(contract, resolved, parent->schema);
  return parent;
}

KeyList resolved_keys(const Workspace& workspace, const Contract& contract) {
  KeyList keys;
  for (const KeyConstraint& key : contract.keys) {
    if (references_other_table(key) && workspace.source_workspace() != nullptr &&
        !find_parent(*workspace.source_workspace(), key))
      continue;
    keys.push_back(resolve_key(workspace, contract, key));
  }
  return keys;
}

KeyList keys_for_write(const Workspace& workspace, const Contract& contract, const std::vector<ContractPtr>& others) {
  KeyList keys = resolved_keys(workspace, contract);
  KeyList seen = contract.keys;
  for (const ContractPtr& other : others) {
    for (KeyConstraint key : other->keys) {
      if (std::ranges::any_of(seen, std::bind_front(is_same_key, std::cref(key)))) continue;
      // A key that another tenant's child contract adds does not bind the owner's writes.
      if (key.declared_by && key.declared_by != contract.owner &&
          !owners_of_rows(workspace, contract).contains(*key.declared_by))
        continue;
      seen.push_back(key);
      key.id = fmt::format("{}:{}", other->name, key.id);
      if (applies_to(contract, key)) keys.push_back(resolve_key(workspace, contract, key));
    }
  }
  for (const KeyConstraint& key : keys) {
    if (references_other_table(key) && workspace.as_of().contains(key.parent))
      fail_key(contract, key, fmt::format("this engine reads `{}` as of an earlier snapshot", key.parent));
  }
  return keys;
}

}  // namespace stipule::engine
