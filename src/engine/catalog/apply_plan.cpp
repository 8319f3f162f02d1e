#include "engine/catalog/apply_plan.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "contract/diff.hpp"
#include "contract/lookups.hpp"
#include "contract/policy.hpp"
#include "engine/catalog/bindings.hpp"
#include "engine/catalog/publish.hpp"

namespace stipule::engine {
namespace {

using contract::Contract;

std::string version_text(const Workspace& workspace, const std::string& name) {
  return workspace.current_version(name).value_or(contract::SemanticVersion()).text();
}

// A new contract shows its rows to its owner. That is new access if they are another's, or are there already.
std::vector<ContractChange> changes_of_new(const Workspace& live, const Workspace& draft, const Contract& contract) {
  if (!contract.has_one_owner)
    return {{"owner", fmt::format("`{}` gets the rows of another owner", contract.owner.value_or("")), false, true}};
  const auto location = location_of(draft, contract);
  if (contract.sources.size() > 1 || !location) return {};
  for (const ContractPtr& other : loadable_contracts(live)) {
    const auto theirs = location_of(live, *other);
    if (theirs && theirs->overlaps(*location))
      return {{"binding", fmt::format("serves the rows of `{}` under other rules", other->name), false, true}};
  }
  if (!open_binding_at(live, contract, std::nullopt)->open_snapshot()->has_data()) return {};
  return {{"binding", "serves rows that are already stored", false, true}};
}

// All that decides which rows of a contract a lookup reads.
std::string rows_looked_in(const Workspace& workspace, const contract::Lookup& lookup, int depth = 0) {
  constexpr int kDeepest = 16;
  const ContractPtr target = depth < kDeepest ? find_served(workspace, lookup.from.value) : nullptr;
  if (!target) return {};
  std::set<std::string> parts = {target->location.address};
  for (const contract::CheckRule& rule : target->asserts) {
    if (rule.rejects_rows()) parts.insert(cel::fingerprint(rule.tree));
  }
  if (lookup.visible) {
    parts.insert({target->compilation_hash, fmt::format("{}", fmt::join(audiences_of(workspace, *target), "\n"))});
    for (const contract::Lookup& inner : target->lookups) parts.insert(rows_looked_in(workspace, inner, depth + 1));
  }
  return base::sha256_hex(fmt::format("{}", fmt::join(parts, "\n")));
}

// A contract's own step shows if it gives a lookup more rows. Fewer rows also widen access, as in a list of opt-outs.
std::vector<ContractChange> changes_of_lookups(const Workspace& live, const Workspace& draft,
                                               const Contract& contract) {
  std::vector<ContractChange> changes;
  if (contract.lookups.empty() || contract::lookups_only_grant(contract::chain_of(contract).flattened)) return changes;
  for (const contract::Lookup& lookup : contract.lookups) {
    if (rows_looked_in(live, lookup) == rows_looked_in(draft, lookup)) continue;
    changes.push_back({"lookup " + base::backquoted(lookup.name.value),
                       fmt::format("may read other rows of `{}`", lookup.from.value), false, true});
  }
  return changes;
}

std::optional<ApplyReport::Step> contract_step(const Workspace& live, const Workspace& draft, const std::string& name) {
  ApplyReport::Step step{"contract", name, "change", version_text(live, name), version_text(draft, name)};
  if (step.version_after.empty()) return ApplyReport::Step{step.kind, name, "remove", step.version_before};
  const ContractPtr before = find_served(live, name);
  const ContractPtr after = find_served(draft, name);
  if (!after) return std::nullopt;
  if (step.version_before.empty()) {
    step.action = "add";
    step.changes = changes_of_new(live, draft, *after);
  } else if (!before) {
    step.changes = {{"contract", "was not served, so its rules cannot be compared", false, true}};
  } else if (!contract::is_same_definition(*before, *after)) {
    if (after->version < before->version) step.action = "roll back";
    step.changes = contract::compare(contract::chain_of(*before), contract::chain_of(*after));
    std::erase_if(step.changes, [](const ContractChange& each) {
      return base::is_any_of(each.subject, contract::kPublishSubject, "version");
    });
  }
  if (before) std::ranges::copy(changes_of_lookups(live, draft, *after), std::back_inserter(step.changes));
  std::ranges::copy(contract::compare_audiences(audiences_of(live, name), audiences_of(draft, name)),
                    std::back_inserter(step.changes));
  if (before && before->compilation_hash == after->compilation_hash && step.changes.empty()) return std::nullopt;
  return step;
}

// What a policy's change means is shown with each contract that it reaches.
void add_policy_steps(const Workspace& live, const Workspace& draft, std::vector<ApplyReport::Step>& steps) {
  std::map<std::pair<std::string, std::string>, std::array<std::optional<contract::Document>, 2>> versions;
  for (const Workspace* side : {&live, &draft}) {
    for (const contract::Source& source : side->policies()) {
      const contract::Document policy = contract::parse_valid_policy(source);
      versions[{policy.name.value, policy.owner.value().value}][side == &draft ? 1 : 0] = policy;
    }
  }
  for (const auto& [key, sides] : versions) {
    const auto& [before, after] = sides;
    if (before && after && contract::document_hash(*before) == contract::document_hash(*after)) continue;
    steps.push_back({"policy", key.first,
                     !before ? "add"
                     : after ? "change"
                             : "remove",
                     before ? before->version.text() : "", after ? after->version.text() : ""});
  }
}

}  // namespace

ApplyReport plan_of(const Workspace& live, const CatalogDraft& draft, const Definitions& definitions) {
  ApplyReport report{.notes = draft.notes(), .warnings = draft.warnings()};
  add_policy_steps(live, draft.workspace(), report.steps);
  std::set<std::string> names;
  for (const Workspace* side : {&live, &draft.workspace()})
    std::ranges::copy(side->list_contracts(), std::inserter(names, names.end()));
  for (const std::string& name : names) {
    if (const auto step = contract_step(live, draft.workspace(), name)) {
      report.steps.push_back(*step);
      const ContractPtr after = find_served(draft.workspace(), name);
      for (const std::string& caveat : after ? contract::shape_caveats(*after) : std::vector<std::string>())
        report.notes.push_back(fmt::format("{}: {}", name, caveat));
    }
    if (!definitions.contracts.contains(name) && draft.workspace().find_current_file(name))
      report.notes.push_back(fmt::format("`{}` is not in the folder, and stays; --prune removes it", name));
  }
  for (const contract::Source& source : draft.workspace().policies()) {
    const contract::Document policy = contract::parse_valid_policy(source);
    const auto is_it = [&](const Definitions::Parsed& each) { return contract::is_same_policy(each.document, policy); };
    if (std::ranges::any_of(definitions.policies, is_it)) continue;
    report.notes.push_back(
        fmt::format("the policy `{}` is not in the folder, and stays; --prune removes it", policy.name.value));
  }
  report.widens = std::ranges::any_of(report.steps, [](const ApplyReport::Step& step) {
    return std::ranges::any_of(step.changes, &ContractChange::widens);
  });
  return report;
}

}  // namespace stipule::engine
