#include "engine/constraints/key_verdict.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "engine/constraints/constraint_checker.hpp"

namespace stipule::engine {
namespace {

using contract::Key;
using Names = std::vector<std::string>;

std::vector<Violation> count_broken(Engine::State& state, const Table& table, const storage::Snapshot& snapshot,
                                    const Keys& keys, const Control& control) {
  std::vector<Violation> counts;
  if (keys.empty()) return counts;
  KeyCheck check(state.workspace, state.session({.control = control}), table);
  check.find_parents(keys);
  const KeyedRows rows{.judged = check.stored_rows(snapshot)};
  for (const Key& key : keys) counts.push_back({key.id, check.broken(key, rows).count});
  return counts;
}

// Of all that decides which keys are broken. Empty if that includes a host's rows, which may change unseen.
std::string fingerprint_of(Engine::State& state, const Table& table, const Dataset& dataset, const Keys& keys) {
  if (dataset.is_of_host()) return {};
  std::string facts = dataset.manifest->compilation_hash + dataset.manifest->data_hash;
  for (const Key& key : keys) {
    facts += base::compact(key.parent_columns);
    if (!refers_elsewhere(key)) continue;
    const Table parent(state.workspace, parent_of(state.workspace, table.contract(), key));
    facts += " " + parent.contract().compilation_hash;
    if (!parent.binding().snapshot()->has_data()) continue;
    const Dataset parents = open_dataset(state, parent, {}, Audience::Operator);
    if (parents.is_of_host()) return {};
    facts += parents.manifest->data_hash;
  }
  return base::sha256_hex(facts);
}

std::optional<Names> read_finding(const base::Path& path, const std::string& fingerprint) {
  try {
    return base::read_stored(path, [&](const base::Json& saved) {
      return saved.at("of") == fingerprint ? std::optional(saved.at("broken").get<Names>()) : std::nullopt;
    });
  } catch (const base::NewerFormat&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Names broken_keys(Engine::State& state, const Table& table, const Dataset& dataset) {
  const Keys keys = resolved_keys(state.workspace, table.contract());
  const std::string fingerprint = fingerprint_of(state, table, dataset, keys);
  const auto contract_file = state.workspace.current_file(table.contract().name);
  if (!contract_file) fail_unknown_contract(table.contract().name);
  const base::Path path = contract_file->parent_path() / "keys.json";
  if (const auto known = read_finding(path, fingerprint)) return *known;
  Names broken;
  for (const Violation& each : count_broken(state, table, *dataset.snapshot, keys, {})) {
    if (each.rows > 0) broken.push_back(each.rule);
  }
  // A parent may have changed while it was read.
  if (fingerprint.empty() || fingerprint_of(state, table, dataset, keys) != fingerprint) return broken;
  base::Json finding = base::new_stored();
  finding.update({{"of", fingerprint}, {"broken", broken}});
  try {
    base::replace_file(path, base::sealed(finding));
  } catch (const Error& error) {
    // A reader may have no right to write. It then does this work each time.
    if (error.kind() != ErrorKind::Io) throw;
  }
  return broken;
}

}  // namespace

void add_key_failures(const std::vector<Violation>& counts, Verdict& verdict) {
  for (const Violation& each : counts) {
    verdict.failures[each.rule] = each.rows;
    if (each.rows == 0) continue;
    verdict.breached.push_back(each.rule);
    verdict.broken_keys.push_back(each.rule);
  }
  verdict.valid = verdict.breached.empty();
}

void validate_keys(Engine::State& state, const Table& table, const Dataset& dataset, const Control& control,
                   Verdict& verdict) {
  const Keys keys = resolved_keys(state.workspace, table.contract());
  add_key_failures(count_broken(state, table, *dataset.snapshot, keys, control), verdict);
}

void list_broken_keys(Engine::State& state, const Table& table, const Dataset& dataset, Listing& listing) {
  if (table.contract().keys.empty()) return;
  try {
    listing.broken_keys = broken_keys(state, table, dataset);
  } catch (const Error& error) {
    // The table's own rows can be read, so it is not valid rather than unreadable.
    listing.broken_keys = {error.rule().empty() ? "keys" : error.rule()};
    listing.cause = error.what();
  }
  std::ranges::copy(listing.broken_keys, std::back_inserter(listing.breached));
}

Evolved with_keys_checked(Engine::State& state, Evolved evolved) {
  const contract::Contract& contract = *evolved.contract;
  if (contract.keys.empty()) return evolved;
  Keys keys = resolved_keys(state.workspace, contract);
  const ContractPtr previous = find_loadable(state.workspace, contract.name);
  if (!previous) return evolved;
  std::erase_if(keys, [&](const Key& key) {
    const Key& written = *base::find_by(contract.keys, &Key::id, key.id);
    return std::ranges::any_of(previous->keys, std::bind_front(is_same_key, std::cref(written)));
  });
  if (keys.empty()) return evolved;
  try {
    const Table table(state.workspace, evolved.contract);
    for (const Violation& each : count_broken(state, table, *table.binding().snapshot(), keys, {})) {
      if (each.rows == 0) continue;
      evolved.notes.push_back(fmt::format("`{}` is broken by {}; they are still served, and `{}` is not valid",
                                          each.rule, base::counted(each.rows, "stored row"), contract.name));
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Invalid) throw;
    evolved.notes.push_back(fmt::format("the new keys could not be checked: {}", error.what()));
  }
  return evolved;
}

}  // namespace stipule::engine
