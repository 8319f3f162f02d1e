// Engine::vacuum: removes what no reader needs, in the binding and in the workspace.
#include <ranges>

#include "base/strings.hpp"
#include "contract/document.hpp"
#include "engine/audit/audit_log.hpp"
#include "engine/core.hpp"
#include "engine/policy/budget_ledger.hpp"
#include "engine/write/transaction.hpp"

namespace stipule {
namespace engine {
namespace {

using base::Path;

// Removes the unfinished files and spill folders of processes that have died.
void remove_abandoned(const Path& folder, storage::GcResult& collected) {
  for (const std::string& name : base::list_names(folder)) {
    const bool is_scratch = base::is_temporary_name(name) || name.starts_with(kSpillPrefix);
    if (is_scratch) collected.remove_if_abandoned(folder / name);
  }
}

void remove_if_old(const Path& manifest, const storage::Snapshot& snapshot, storage::GcResult& collected) {
  if (!snapshot.commit() || !base::exists(manifest)) return;
  const std::string text = base::is_regular_file(manifest) ? base::read_file(manifest, base::kMaxStateFileBytes) : "";
  if (!storage::manifest_matches_commit({manifest, text}, snapshot.commit()->id)) collected.remove(manifest);
}

// A manifest of an earlier commit may quote a deleted row in its statistics, whichever contract it belongs to.
void remove_old_manifests(const BoundTable& table, const Path& folder, storage::GcResult& collected) {
  if (!base::is_folder(folder)) return;
  const base::File lock = table.lock_manifests();
  const auto snapshot = table.binding().open_snapshot();
  for (const std::string& name : base::list_names(folder)) remove_if_old(folder / name, *snapshot, collected);
}

// The workspace keeps a manifest only while there is no place for it beside the data.
void remove_superseded_manifests(const Workspace& workspace, storage::GcResult& collected) {
  const Path folder = workspace.state_folder() / "manifests";
  if (!base::is_folder(folder)) return;
  std::set<Path> in_use;
  for (const ContractPtr& contract : loadable_contracts(workspace)) {
    if (location_of(workspace, *contract)) in_use.insert(BoundTable(workspace, contract).manifest_path());
  }
  for (const std::string& name : base::list_names(folder)) {
    if (!base::is_temporary_name(name) && !in_use.contains(folder / name)) collected.remove(folder / name);
  }
}

void commit_no_change(EngineCore& core, const BoundTable& table) {
  Transaction transaction(core.open_session({}), tables_on_binding(core.workspace(), table));
  AuditEntry audit(core.workspace().state_folder(), "compact",
                   {{"contracts", audit_names(table.contract())}, {"rows", 0}});
  transaction.commit(audit, "compacted", [](const storage::Snapshot& stored) {
    return storage::SnapshotUpdate{.written_at = last_write_time(stored), .is_compaction = true};
  });
  transaction.update_manifests(ChangeKind::Rearranges);
}

storage::GcResult vacuum_binding(EngineCore& core, const BoundTable& table, const VacuumOptions& options) {
  auto stored = table.binding().open_snapshot();
  if (!stored->commit()) return table.binding().vacuum(options);
  // The lock keeps a restore from bringing back what the vacuum erases.
  const base::File lock = table.lock_manifests();
  // The last commit may name files, and so partitions, that another tool has removed.
  if (!stored->commit()->is_recorded) table.stage()->record_external_changes(*stored);
  stored.reset();
  if (table.binding().needs_empty_commit(options)) commit_no_change(core, table);
  return table.binding().vacuum(options);
}

storage::GcResult vacuum_table(EngineCore& core, const BoundTable& table, const VacuumOptions& options) {
  const Workspace& workspace = core.workspace();
  const Path& state_folder = workspace.state_folder();
  storage::GcResult collected;
  if (table.binding().read_only_reason().empty()) collected = vacuum_binding(core, table, options);
  if (const auto home = table.binding().manifest_home()) {
    remove_old_manifests(table, *home / "manifests", collected);
    remove_abandoned(*home, collected);
    remove_abandoned(home->parent_path(), collected);
  } else {
    const io::ScratchFolder removes_abandoned_ones(staging_folder(workspace));
    for (const BoundTable& each : tables_on_binding(workspace, table)) {
      if (base::exists(each.manifest_path()))
        remove_if_old(each.manifest_path(), *table.binding().open_snapshot(), collected);
    }
  }
  remove_superseded_manifests(workspace, collected);
  for (const Path& folder : {workspace.root(), state_folder, state_folder / "manifests", state_folder / "contracts",
                             BudgetLedger::spending_folder(state_folder)})
    remove_abandoned(folder, collected);
  for (const std::string& name : base::list_names(state_folder / "contracts"))
    remove_abandoned(state_folder / "contracts" / name, collected);
  // Earlier removals were not synced either, and which folders they changed is no longer known.
  for (const Path& folder : {workspace.root(), table.binding().local_folder().value_or(state_folder)}) {
    if (base::exists(folder)) base::sync_file_system(folder);
  }
  return collected;
}

void note_earlier_bindings(const Workspace& workspace, const BoundTable& table, std::vector<std::string>& notes) {
  const std::string& name = table.contract().name;
  std::set<std::optional<TableLocation>> seen = {table.binding().location()};
  for (const std::string& version : workspace.versions(name)) {
    try {
      const ContractPtr earlier = workspace.require(name, version);
      if (!seen.insert(location_of(workspace, *earlier)).second) continue;
      if (open_binding(workspace, *earlier)->open_snapshot()->files().empty()) continue;
      notes.push_back(fmt::format("left alone: v{} is bound to other rows, which are still stored", version));
    } catch (const Error& error) {
      notes.push_back(fmt::format("v{} may be bound to other rows: {}", version, error.what()));
    }
  }
}

}  // namespace
}  // namespace engine

VacuumReport Engine::vacuum(const std::string& name) { return vacuum(name, {}); }

VacuumReport Engine::vacuum(const std::string& name, const VacuumOptions& options) {
  if (options.older_than && options.older_than->count() < 0) fail_request("`older_than` cannot be negative");
  const engine::BoundTable table(state_->workspace(), state_->workspace().require(name));
  if (state_->workspace().as_of().contains(name)) table.require_writable();
  engine::AuditEntry audit(state_->workspace().state_folder(), "vacuum",
                           {{"contracts", engine::audit_names(table.contract())}});
  storage::GcResult collected;
  const std::string warning = audit.run_audited("vacuumed", [&] {
    collected = engine::vacuum_table(*state_, table, options);
    audit.details().update({{"files_removed", collected.files_removed}, {"files_in_use", collected.files_in_use}});
  });
  VacuumReport report{name, collected.files_removed, collected.bytes_removed, collected.files_in_use,
                      {},   collected.notes};
  if (table.binding().read_only_reason().empty() && table.binding().open_snapshot()->commit()) {
    const base::File lock = table.lock_manifests();
    report.stray_files = table.binding().stray_files(storage::StrayFileKind::AnyKind);
  }
  if (const std::string reason = table.binding().read_only_reason();
      !reason.empty() && table.binding().has_own_schema())
    report.notes.push_back(fmt::format("left alone: the files of {}", reason));
  if (collected.bucket_keeps_versions) {
    report.notes.emplace_back(
        "the bucket has versioning, so it still holds the removed files, with any deleted rows; expire their "
        "noncurrent versions with a lifecycle rule");
  }
  if (collected.active_writers > 0)
    report.notes.emplace_back("a change in progress has files of its own; vacuum again when it has finished");
  if (!report.stray_files.empty()) {
    report.notes.push_back(
        fmt::format("left alone, since no commit lists them: {}",
                    base::printable(fmt::format("{}", fmt::join(report.stray_files | std::views::take(20), ", ")))));
  }
  engine::note_earlier_bindings(state_->workspace(), table, report.notes);
  if (!warning.empty()) report.notes.push_back(warning);
  return report;
}

}  // namespace stipule
