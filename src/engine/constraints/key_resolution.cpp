#include "engine/constraints/key_resolution.hpp"

#include "base/strings.hpp"
#include "engine/catalog/bindings.hpp"

namespace stipule::engine {
namespace {

using contract::Contract;
using contract::Key;
using contract::KeyKind;
using Owners = std::set<std::string>;

bool share_binding(const Workspace& workspace, const Contract& first, const Contract& second) {
  return location_of(workspace, first) == location_of(workspace, second);
}

// An heir may have an owner of its own, so the rows are those of the contracts that inherit nothing. `contract` need
// not be registered yet.
Owners owners_of_rows(const Workspace& workspace, const Contract& contract) {
  Owners owners;
  const auto add = [&](const Contract& each) {
    if (each.sources.size() == 1 && each.owner && share_binding(workspace, each, contract)) owners.insert(*each.owner);
  };
  add(contract);
  for (const ContractPtr& other : workspace.other_contracts(contract.name)) add(*other);
  return owners;
}

Owners declarer_of(const Key& key) { return key.declared_by ? Owners{*key.declared_by} : Owners(); }

[[noreturn]] void fail_key(const Contract& contract, const Key& key, const std::string& why) {
  throw Error(ErrorKind::Invalid, fmt::format("`{}` cannot be checked for `{}`: {}", key.id, contract.name, why),
              {.contract = contract.name, .rule = key.id});
}

ContractPtr find_parent(const Workspace& workspace, const Key& key) {
  const ContractPtr parent = find_loadable(workspace, key.parent);
  const bool is_own =
      parent && parent->owner == key.declared_by && owners_of_rows(workspace, *parent) == declarer_of(key);
  return is_own ? parent : nullptr;
}

std::vector<std::string> parent_columns(const Contract& contract, const Key& key, const Contract& parent) {
  if (!key.parent_columns.empty()) return key.parent_columns;
  const Key* primary = base::find_by(parent.keys, &Key::kind, KeyKind::Primary);
  if (primary == nullptr)
    fail_key(contract, key, fmt::format("`{}` has no primary key; name its columns with `to`", parent.name));
  return primary->columns;
}

void check_columns(const Contract& contract, const Key& key, const cel::Schema& parent) {
  const std::string fault = contract::reference_fault(key, contract.schema, parent);
  if (!fault.empty()) fail_key(contract, key, fault);
}

Key resolve(const Workspace& workspace, const Contract& contract, Key key) {
  if (key.kind != KeyKind::Foreign) return key;
  if (!key.is_self_reference) {
    const ContractPtr parent = parent_of(workspace, contract, key);
    key.parent_columns = parent_columns(contract, key, *parent);
    key.is_self_reference = share_binding(home_of_parents(workspace), contract, *parent);
  }
  if (key.is_self_reference) check_columns(contract, key, contract.schema);
  return key;
}

// False for a key of a column that these rows leave null.
bool applies_to(const Contract& writer, const Key& key) {
  for (const std::string& column : key.columns) {
    if (cel::find_column(writer.schema, column) != nullptr) continue;
    if (key.kind == KeyKind::Primary) fail_key(writer, key, fmt::format("its rows have no column `{}`", column));
    return false;
  }
  return true;
}

}  // namespace

const Workspace& home_of_parents(const Workspace& workspace) {
  const Workspace* home = workspace.real() != nullptr ? workspace.real() : &workspace;
  return *home;
}

bool is_same_key(const Key& first, const Key& second) {
  const auto are_same = [](const auto& left, const auto& right) {
    return std::ranges::equal(left, right, {}, base::lower, base::lower);
  };
  return first.kind == second.kind && first.parent == second.parent && are_same(first.columns, second.columns) &&
         are_same(first.parent_columns, second.parent_columns);
}

ContractPtr parent_of(const Workspace& workspace, const Contract& contract, const Key& key) {
  const Workspace& home = home_of_parents(workspace);
  // First, so that whoever is refused here learns nothing of the parent.
  if (owners_of_rows(home, contract) != declarer_of(key))
    fail_key(contract, key, "only the owner of a binding's rows can give them a foreign key");
  ContractPtr parent = find_parent(home, key);
  if (!parent) {
    fail_key(contract, key,
             fmt::format("no contract named `{}` has the same owner, and that owner's rows; register the parent first",
                         key.parent));
  }
  Key whole = key;
  whole.parent_columns = parent_columns(contract, key, *parent);
  check_columns(contract, whole, parent->schema);
  return parent;
}

Keys resolved_keys(const Workspace& workspace, const Contract& contract) {
  Keys keys;
  for (const Key& key : contract.keys) {
    if (refers_elsewhere(key) && workspace.real() != nullptr && !find_parent(*workspace.real(), key)) continue;
    keys.push_back(resolve(workspace, contract, key));
  }
  return keys;
}

Keys keys_of_write(const Workspace& workspace, const Contract& contract, const std::vector<ContractPtr>& others) {
  Keys keys = resolved_keys(workspace, contract);
  Keys seen = contract.keys;
  for (const ContractPtr& other : others) {
    for (Key key : other->keys) {
      if (std::ranges::any_of(seen, std::bind_front(is_same_key, std::cref(key)))) continue;
      // Another tenant's heir has no say in what the owner writes.
      if (key.declared_by && key.declared_by != contract.owner &&
          !owners_of_rows(workspace, contract).contains(*key.declared_by))
        continue;
      seen.push_back(key);
      key.id = fmt::format("{}:{}", other->name, key.id);
      if (applies_to(contract, key)) keys.push_back(resolve(workspace, contract, key));
    }
  }
  for (const Key& key : keys) {
    if (refers_elsewhere(key) && workspace.as_of().contains(key.parent))
      fail_key(contract, key, fmt::format("this engine reads `{}` as of an earlier snapshot", key.parent));
  }
  return keys;
}

}  // namespace stipule::engine
