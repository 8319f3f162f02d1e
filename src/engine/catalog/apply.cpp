#include "engine/catalog/apply.hpp"

#include "base/lock_file.hpp"
#include "base/strings.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/catalog/apply_plan.hpp"
#include "engine/catalog/bindings.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/catalog/registration.hpp"
#include "engine/core.hpp"

namespace stipule {
namespace engine {
namespace {

using Step = ApplyReport::Step;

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
  for (const Step& step : report.steps) {
    if (const ContractPtr stored = step.kind == "contract" ? find_loadable(live, step.name) : nullptr)
      remember_binding(live, *stored);
  }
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
    ApplyReport report = plan_of(live, trial, definitions);
    report.applied = is_allowed(report);
    if (!report.applied || !trial.is_changed()) return report;
  }
  base::make_state_folder(live.state_folder());
  // Two at once could each hold a table's lock that the other waits for.
  const base::File one_at_a_time = base::take_lock_file(live.state_folder() / "apply.lock");
  const io::ScratchFolder scratch(live.state_folder());
  CatalogDraft draft(core, scratch.path() / "catalog", true);
  draft.match(definitions, samples, options.prune);
  ApplyReport report = plan_of(live, draft, definitions);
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
