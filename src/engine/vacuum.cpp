#include <ranges>

#include "base/strings.hpp"
#include "contract/document.hpp"
#include "engine/audit.hpp"
#include "engine/state.hpp"
#include "engine/table.hpp"

namespace stipule {
namespace engine {
namespace {

using base::Path;

// Unfinished files and spill folders whose process has died.
void remove_abandoned(const Path& folder, storage::Sweep& swept) {
  for (const std::string& name : base::list_names(folder)) {
    const bool is_scratch = base::is_temporary_name(name) || name.starts_with(kSpillPrefix);
    if (is_scratch && !base::Claim::exists_on(folder / name)) swept.remove(folder / name);
  }
}

bool is_of_commit(const Path& manifest, const std::string& commit_id) {
  try {
    return base::read_stored(manifest).value("commit_id", "") == commit_id;
  } catch (const base::NewerFormat&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

// A manifest of an earlier commit may quote a deleted row in its statistics, whichever contract it belongs to.
void remove_old_manifests(const Table& table, storage::Sweep& swept) {
  const Path folder = table.binding().state_folder() / "manifests";
  if (!base::is_folder(folder)) return;
  const base::File lock = table.lock_manifests();
  const auto snapshot = table.binding().snapshot();
  for (const std::string& name : base::list_names(folder)) {
    if (snapshot->commit() && !is_of_commit(folder / name, snapshot->commit()->id)) swept.remove(folder / name);
  }
}

// The workspace keeps a manifest only while there is no place for it beside the data.
void remove_superseded_manifests(const Workspace& workspace, storage::Sweep& swept) {
  const Path folder = workspace.state_folder() / "manifests";
  if (!base::is_folder(folder)) return;
  std::set<Path> in_use;
  for (const ContractPtr& contract : loadable_contracts(workspace)) {
    if (local_location(workspace, *contract)) in_use.insert(Table(workspace, contract).manifest_path());
  }
  for (const std::string& name : base::list_names(folder)) {
    if (!base::is_temporary_name(name) && !in_use.contains(folder / name)) swept.remove(folder / name);
  }
}

storage::Sweep sweep(const Workspace& workspace, const Table& table) {
  const Path& state = workspace.state_folder();
  storage::Sweep swept;
  if (!table.binding().is_single_file()) {
    swept = table.binding().sweep();
    remove_old_manifests(table, swept);
    remove_abandoned(table.binding().state_folder(), swept);
    remove_abandoned(table.binding().location(), swept);
  }
  remove_superseded_manifests(workspace, swept);
  for (const Path& folder : {workspace.root(), state, state / "manifests"}) remove_abandoned(folder, swept);
  for (const std::string& name : base::list_names(state / "contracts"))
    remove_abandoned(state / "contracts" / name, swept);
  // Earlier removals were not synced either, and which folders they changed is no longer known.
  for (const Path& place : {workspace.root(), table.binding().location()}) {
    if (base::exists(place)) base::sync_file_system(place);
  }
  return swept;
}

}  // namespace
}  // namespace engine

VacuumReport Engine::vacuum(const std::string& name) {
  const engine::Table table(state_->workspace, state_->workspace.require(name));
  engine::AuditEntry audit(state_->workspace.state_folder(), "vacuum",
                           {{"contracts", engine::audit_names(table.contract())}});
  storage::Sweep swept;
  const std::string trouble = audit.around("vacuumed", [&] {
    swept = engine::sweep(state_->workspace, table);
    audit.details().update({{"files_removed", swept.files_removed}, {"files_in_use", swept.files_in_use}});
  });
  VacuumReport report{name, swept.files_removed, swept.bytes_removed, swept.files_in_use};
  if (!table.binding().is_single_file() && table.binding().snapshot()->commit()) {
    const base::File lock = table.lock_manifests();
    report.stray_files = table.binding().stray_files(storage::Strays::AnyKind);
  }
  if (swept.files_in_use > 0) {
    report.notes.push_back(
        fmt::format("a reader still holds {}, with any deleted rows; vacuum again when it has finished",
                    base::counted(swept.files_in_use, "replaced file")));
  }
  if (swept.files_in_use == 0 && swept.old_commits > 0)
    report.notes.emplace_back(
        "a reader still holds earlier commits, which name partitions; vacuum again when it has finished");
  if (swept.writers > 0)
    report.notes.emplace_back("a change in progress has files of its own; vacuum again when it has finished");
  if (!report.stray_files.empty()) {
    report.notes.push_back(
        fmt::format("left alone, since no commit lists them: {}",
                    base::printable(fmt::format("{}", fmt::join(report.stray_files | std::views::take(20), ", ")))));
  }
  if (!trouble.empty()) report.notes.push_back(trouble);
  return report;
}

}  // namespace stipule
