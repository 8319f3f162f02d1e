// Time travel: the calls of Engine that list a table's earlier snapshots, and restore one.
#include "base/strings.hpp"
#include "engine/core.hpp"
#include "engine/table/dataset.hpp"
#include "engine/table/row_counter.hpp"
#include "engine/write/transaction.hpp"

namespace stipule {
namespace engine {
namespace {

constexpr std::chrono::days kLongestHistory{36'500};

std::shared_ptr<const storage::Snapshot> snapshot_at(const Workspace& workspace, const BoundTable& table,
                                                     std::int64_t id) {
  return open_binding(workspace, table.contract(), id)->open_snapshot();
}

// Earlier rows were never meant to be served under a laxer contract that came with the rows that replaced them.
void refuse_laxer_rules(const BoundTable& table, const storage::Snapshot& current, const storage::Snapshot& earlier) {
  for (const storage::ContractCommit& each : current.commit()->contracts) {
    if (each.number <= earlier.commit()->number || each.stricter_hash.empty()) continue;
    if (each.stricter_hash == table.contract().contract_hash) return;
    fail(
        ErrorCode::Refused,
        "the write that replaced these rows brought a contract that may show more of them. Roll `{}` back first, with "
        "`stipule unregister --version` or `stipule register`; or give `--force` to serve them under its present rules",
        table.contract().name);
  }
}

void refuse_schema_mismatch(const db::Session& session, const BoundTable& table, const storage::Snapshot& earlier) {
  for (const storage::DataFile& file : earlier.files()) {
    const SchemaMapping mapping = table.map_file(file.path, read_footer(session, table, earlier, file));
    if (mapping.mismatch.empty()) continue;
    fail(ErrorCode::Refused,
         "the rows of state {} do not fit the row schema of `{}`: {}. Roll the contract back with `stipule unregister "
         "--version`; or give `--force`, and then register one that fits",
         earlier.snapshot_id(), table.contract().name, mapping.mismatch);
  }
}

}  // namespace

}  // namespace engine

std::vector<TableSnapshot> Engine::history(const std::string& name) const {
  const engine::Workspace& workspace = state_->workspace();
  const engine::BoundTable table(workspace, workspace.require(name));
  std::vector<TableSnapshot> states = table.binding().history();
  std::optional<engine::SnapshotRowCounter> counter;
  for (TableSnapshot& each : states) {
    if (each.rows) continue;
    if (!counter) counter.emplace(state_->open_session({}), table);
    each.rows = counter->count(*engine::snapshot_at(workspace, table, each.snapshot_id));
  }
  engine::AuditEntry(workspace.state_folder(), "history", {{"contracts", engine::audit_names(table.contract())}})
      .record("listed");
  return states;
}

void Engine::keep_history(const std::string& name, std::chrono::seconds period) {
  if (period.count() < 0 || period > engine::kLongestHistory)
    fail_request("a history can be kept for from 0 to {} days", engine::kLongestHistory.count());
  const engine::BoundTable table(state_->workspace(), state_->workspace().require(name));
  table.require_writable();
  const auto stored = engine::written_snapshot(table);
  const engine::AuditEntry audit(state_->workspace().state_folder(), "keep_history",
                                 {{"contracts", engine::audit_names(table.contract())}, {"seconds", period.count()}});
  const base::File lock = table.lock_manifests();
  std::ignore = audit.run_audited("set", [&] {
    if (!stored->commit()) table.stage()->record_external_changes(*stored);
    table.binding().keep_history(period);
  });
}

RestoreReport Engine::restore(const std::string& name, const RestoreOptions& options) {
  const engine::Workspace& workspace = state_->workspace();
  const engine::BoundTable table(workspace, workspace.require(name));
  table.require_writable();
  auto current = engine::written_snapshot(table);
  const std::int64_t current_id = current->snapshot_id();
  const auto wanted = options.to ? options.to : table.binding().previous_snapshot_id();
  if (!wanted) fail_request("`{}` has no earlier state in its history, which a vacuum ends", name);
  if (wanted == current_id) fail_request("state {} is the present one of `{}`", current_id, name);
  const auto earlier = engine::snapshot_at(workspace, table, *wanted);
  const db::Session session = state_->open_session({.control = options.control});
  // This plan is discarded. It reports what `--force` cannot mend before what it can, and before anything is staged.
  // The commit plans again, under the lock and with the transaction's id.
  std::ignore = table.binding().plan_restore(*current, earlier, "");
  if (!options.force) {
    engine::refuse_laxer_rules(table, *current, *earlier);
    engine::refuse_schema_mismatch(session, table, *earlier);
  }
  current.reset();

  engine::Transaction transaction(session, engine::tables_on_binding(workspace, table));
  engine::AuditEntry audit(workspace.state_folder(), "restore",
                           {{"contracts", engine::audit_names(table.contract())}, {"restored", *wanted}});
  const base::File lock = table.lock_manifests();
  if (workspace.require(name)->compilation_hash != table.contract().compilation_hash)
    fail(ErrorCode::Conflict, "`{}` was registered anew during the restore; nothing was changed", name);
  transaction.commit(audit, "restored", [&](const storage::Snapshot& stored) {
    // The restore would silently undo that change too.
    if (stored.snapshot_id() != current_id)
      fail(ErrorCode::Conflict, "write conflict: another change to `{}` got in first; nothing was restored", name);
    return table.binding().plan_restore(stored, earlier, transaction.id());
  });
  const engine::CommitOutcome outcome = transaction.update_manifests(engine::ChangeKind::Removes);
  return {.contract = name,
          .restored = *wanted,
          .snapshot_id = outcome.snapshot_id.value_or(current_id + 1),
          .rows = outcome.manifest ? std::optional(outcome.manifest->row_count) : std::nullopt,
          .notes = outcome.notes};
}

}  // namespace stipule
