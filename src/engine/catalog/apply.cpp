#include "engine/catalog/apply.hpp"

#include "base/strings.hpp"
#include "contract/diff.hpp"
#include "contract/policy.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/catalog/bindings.hpp"
#include "engine/catalog/inheritance.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/catalog/registration.hpp"
#include "engine/core.hpp"

namespace stipule {
namespace engine {
namespace {

using contract::Contract;
using Step = ApplyReport::Step;

ContractPtr served_version(const Workspace& workspace, const std::string& name) {
  try {
    return workspace.find(name);
  } catch (const base::NewerFormatError&) {
    throw;
  } catch (const Error&) {
    return nullptr;
  }
}

std::string current_version(const Workspace& workspace, const std::string& name) {
  const auto file = workspace.find_current_file(name);
  return (file ? version_of(*file) : std::nullopt).value_or(contract::SemanticVersion()).text();
}

// A new contract shows its rows to its owner. That is new access if they are another's, or have been seen under other
// rules.
std::vector<ContractChange> changes_of_new(const Workspace& live, const Workspace& draft, const Contract& contract) {
  if (!contract.has_one_owner)
    return {{"owner", fmt::format("`{}` gets the rows of another owner", contract.owner.value_or("")), false, true}};
  if (contract.sources.size() > 1) return {};
  for (const ContractPtr& other : loadable_contracts(live)) {
    if (location_of(live, *other) == location_of(draft, contract))
      return {{"binding", fmt::format("serves the rows of `{}` under other rules", other->name), false, true}};
  }
  return {};
}

std::optional<Step> contract_step(const Workspace& live, const Workspace& draft, const std::string& name) {
  Step step{"contract", name, "change", current_version(live, name), current_version(draft, name)};
  if (step.version_after.empty()) return Step{step.kind, name, "remove", step.version_before};
  const ContractPtr before = served_version(live, name);
  const ContractPtr after = served_version(draft, name);
  if (!after) return std::nullopt;
  if (step.version_before.empty()) {
    step.action = "add";
    step.changes = changes_of_new(live, draft, *after);
  } else if (!before) {
    step.changes = {{"contract", "was not served, so its rules cannot be compared", false, true}};
  } else if (before->compilation_hash != after->compilation_hash) {
    if (after->version < before->version) step.action = "roll back";
    step.changes = contract::compare(contract::chain_of(*before), contract::chain_of(*after));
    std::erase_if(step.changes, [](const ContractChange& each) {
      return base::is_any_of(each.subject, contract::kPublishSubject, "version");
    });
  }
  const auto published = contract::compare_audiences(audiences_of(live, name), audiences_of(draft, name));
  if (before && before->compilation_hash == after->compilation_hash && published.empty()) return std::nullopt;
  std::ranges::copy(published, std::back_inserter(step.changes));
  return step;
}

// What a policy's change means is shown with each contract that it reaches.
void add_policy_steps(const Workspace& live, const Workspace& draft, std::vector<Step>& steps) {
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

ApplyReport report_of(const Workspace& live, const CatalogDraft& draft, const Definitions& definitions) {
  ApplyReport report{.notes = draft.notes(), .warnings = draft.warnings()};
  add_policy_steps(live, draft.workspace(), report.steps);
  std::set<std::string> names;
  for (const Workspace* side : {&live, &draft.workspace()})
    std::ranges::copy(side->list_contracts(), std::inserter(names, names.end()));
  for (const std::string& name : names) {
    if (const auto step = contract_step(live, draft.workspace(), name)) report.steps.push_back(*step);
    if (!definitions.contracts.contains(name) && draft.workspace().find_current_file(name))
      report.notes.push_back(fmt::format("`{}` is not in the folder, and stays; --prune removes it", name));
  }
  for (const contract::Source& source : draft.workspace().policies()) {
    const auto is_it = [&](const Definitions::Parsed& each) {
      return contract::is_same_policy(each.document, contract::parse_valid_policy(source));
    };
    if (std::ranges::any_of(definitions.policies, is_it)) continue;
    report.notes.push_back(fmt::format("the policy `{}` is not in the folder, and stays; --prune removes it",
                                       contract::parse_valid_policy(source).name.value));
  }
  report.widens = std::ranges::any_of(
      report.steps, [](const Step& step) { return std::ranges::any_of(step.changes, &ContractChange::widens); });
  return report;
}

AuditEntry audit_of(const Workspace& live, const Workspace& draft, const ApplyReport& report) {
  base::Json details = {{"contracts", base::Json::array()}, {"widens", report.widens}};
  for (const Step& step : report.steps) {
    base::Json entry = {{step.kind, step.name}, {"action", step.action}};
    if (const ContractPtr contract = step.kind == "contract" ? find_loadable(draft, step.name) : nullptr) {
      details["contracts"].push_back(audit_name(*contract));
      entry["audiences"] = audiences_of(draft, *contract);
    }
    details["steps"].push_back(entry);
  }
  return {live.state_folder(), "apply", details};
}

void commit(Workspace& live, const CatalogDraft& draft, ApplyReport& report) {
  std::map<std::string, ContractPtr> removed;
  for (const Step& step : report.steps) {
    if (step.kind == "contract" && step.action == "remove") removed[step.name] = find_loadable(live, step.name);
  }
  report.notes.push_back(audit_of(live, draft.workspace(), report).run_audited("applied", [&] { draft.swap_in(); }));
  for (const auto& [name, contract] : removed) {
    live.set_host_table(name, nullptr);
    try {
      remove_manifests(live, name, contract);
    } catch (const Error& error) {
      report.notes.push_back(fmt::format("the manifest of `{}` is left to a vacuum: {}", name, error.what()));
    }
  }
  std::erase(report.notes, "");
}

}  // namespace

ApplyReport apply(EngineCore& core, const Definitions& definitions, const Samples& samples,
                  const ApplyOptions& options) {
  Workspace& live = core.workspace();
  const auto is_allowed = [&](const ApplyReport& report) {
    return !options.dry_run && (options.allow_widening || !report.widens);
  };
  {
    // The first draft is made outside the workspace and holds no lock, so that a plan that is not applied leaves no
    // trace.
    const io::ScratchFolder scratch(std::filesystem::temp_directory_path());
    CatalogDraft trial(core, scratch.path() / "catalog", false);
    trial.match(definitions, samples, options.prune);
    ApplyReport report = report_of(live, trial, definitions);
    report.applied = is_allowed(report);
    if (!report.applied || !trial.is_changed()) return report;
  }
  base::make_state_folder(live.state_folder());
  // Two at once could each hold a table's lock that the other waits for.
  base::File one_at_a_time = base::File::open_for_append(live.state_folder() / "apply.lock");
  one_at_a_time.lock(base::LockMode::Exclusive);
  const io::ScratchFolder scratch(live.state_folder());
  CatalogDraft draft(core, scratch.path() / "catalog", true);
  draft.match(definitions, samples, options.prune);
  ApplyReport report = report_of(live, draft, definitions);
  report.applied = is_allowed(report);
  if (report.applied) commit(live, draft, report);
  return report;
}

}  // namespace engine

ApplyReport Engine::apply(const std::filesystem::path& folder, const ApplyOptions& options) {
  if (!base::is_folder(folder)) fail_request("`{}` is not a folder", base::printable(folder.string()));
  engine::Definitions definitions;
  definitions.add(folder);
  if (definitions.contracts.empty() && definitions.policies.empty())
    fail_input("`{}` holds no contract or policy, in a .yaml, .yml or .json file", base::printable(folder.string()));
  return engine::apply(*state_, definitions, {}, options);
}

}  // namespace stipule
