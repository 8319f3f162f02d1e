#include "engine/constraints/key_verdict.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "engine/constraints/constraint_checker.hpp"
#include "engine/core.hpp"

namespace stipule::engine {
namespace {

using contract::KeyConstraint;

std::vector<Violation> count_broken(EngineCore& core, const BoundTable& table, const storage::Snapshot& snapshot,
                                    const KeyList& keys, const Control& control) {
  std::vector<Violation> counts;
  if (keys.empty()) return counts;
  ConstraintChecker checker(core.workspace(), core.open_session({.control = control}), table);
  checker.find_parents(keys);
  const KeyCheckInput rows{.candidates = checker.stored_rows(snapshot)};
  for (const KeyConstraint& key : keys) counts.push_back({key.id, checker.find_violations(key, rows).count});
  return counts;
}

// Hashes everything that decides which keys are broken. It is empty if that includes a host table, whose rows may
// change unseen.
std::string fingerprint_of(EngineCore& core, const BoundTable& table, const Dataset& dataset, const KeyList& keys) {
  if (dataset.is_host_table()) return {};
  std::string inputs = dataset.manifest->compilation_hash + dataset.manifest->data_hash + dataset.manifest->fields_key;
  for (const KeyConstraint& key : keys) {
    inputs += base::compact_json(key.parent_columns);
    if (!references_other_table(key)) continue;
    const BoundTable parent(core.workspace(), parent_of(core.workspace(), table.contract(), key));
    inputs += " " + parent.contract().compilation_hash;
    if (!parent.binding().open_snapshot()->has_data()) continue;
    const Dataset parents = open_dataset(core, parent, {});
    if (parents.is_host_table()) return {};
    inputs += parents.manifest->data_hash + parents.manifest->fields_key;
  }
  return base::sha256_hex(inputs);
}

std::optional<std::vector<std::string>> read_cached_result(const base::Path& path, const std::string& fingerprint) {
  try {
    return base::read_state_file(path, [&](const base::Json& saved) {
      return saved.at("of") == fingerprint ? std::optional(saved.at("broken").get<std::vector<std::string>>())
                                           : std::nullopt;
    });
  } catch (const base::NewerFormatError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<std::string> broken_keys(EngineCore& core, const BoundTable& table, const Dataset& dataset) {
  const KeyList keys = resolved_keys(core.workspace(), table.contract());
  const std::string fingerprint = fingerprint_of(core, table, dataset, keys);
  core.workspace().require_registered(table.contract().name);
  const base::Path path = core.workspace().folder_of(table.contract().name) / "keys.json";
  if (const auto cached = read_cached_result(path, fingerprint)) return *cached;
  std::vector<std::string> broken;
  for (const Violation& each : count_broken(core, table, *dataset.snapshot, keys, {})) {
    if (each.rows > 0) broken.push_back(each.rule);
  }
  // A parent may have changed while it was read.
  if (fingerprint.empty() || fingerprint_of(core, table, dataset, keys) != fingerprint) return broken;
  base::Json result = base::new_state_json();
  result.update({{"of", fingerprint}, {"broken", broken}});
  try {
    base::replace_file(path, base::with_checksum(result));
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

void validate_keys(EngineCore& core, const BoundTable& table, const Dataset& dataset, const Control& control,
                   Verdict& verdict) {
  const KeyList keys = resolved_keys(core.workspace(), table.contract());
  add_key_failures(count_broken(core, table, *dataset.snapshot, keys, control), verdict);
}

void list_broken_keys(EngineCore& core, const BoundTable& table, const Dataset& dataset, Listing& listing) {
  if (table.contract().keys.empty()) return;
  try {
    listing.broken_keys = broken_keys(core, table, dataset);
  } catch (const Error& error) {
    // The table's own rows can be read, so it is not valid rather than unreadable.
    listing.broken_keys = {error.rule().empty() ? "keys" : error.rule()};
    listing.cause = error.what();
  }
  std::ranges::copy(listing.broken_keys, std::back_inserter(listing.breached));
}

CheckedVersion with_keys_checked(EngineCore& core, CheckedVersion checked) {
  const contract::Contract& contract = *checked.contract;
  if (contract.keys.empty()) return checked;
  KeyList keys = resolved_keys(core.workspace(), contract);
  const ContractPtr previous = find_loadable(core.workspace(), contract.name);
  if (!previous) return checked;
  std::erase_if(keys, [&](const KeyConstraint& key) {
    const KeyConstraint& written = *base::find_by(contract.keys, &KeyConstraint::id, key.id);
    return std::ranges::any_of(previous->keys, std::bind_front(is_same_key, std::cref(written)));
  });
  if (keys.empty()) return checked;
  if (contract.uses_secret) core.workspace().make_secret();
  try {
    const BoundTable table(core.workspace(), checked.contract);
    for (const Violation& each : count_broken(core, table, *table.binding().open_snapshot(), keys, {})) {
      if (each.rows == 0) continue;
      checked.notes.push_back(fmt::format("`{}` is broken by {}; they are still served, and `{}` is not valid",
                                          each.rule, base::pluralize(each.rows, "stored row"), contract.name));
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Invalid) throw;
    checked.notes.push_back(fmt::format("the new keys could not be checked: {}", error.what()));
  }
  return checked;
}

}  // namespace stipule::engine
