// Engine::delete_rows: finds the rows that a condition matches, and rewrites their files without them.
#include "base/clock.hpp"
#include "contract/document.hpp"
#include "engine/core.hpp"
#include "engine/table/dataset.hpp"
#include "engine/write/row_removal.hpp"

namespace stipule {
namespace engine {
namespace {

std::string where_clause(EngineCore& core, const db::Session& session, const BoundTable& table,
                         const std::string& condition) {
  const cel::ExprTree tree = contract::compile_condition(table.contract(), condition);
  const auto input = [&, now = base::now()](const cel::ExprNode& node) {
    return node.name == cel::kSecretInput ? cel::Value{core.workspace().secret()} : cel::Value{now};
  };
  if ((tree->reads & cel::kReadsSecret) != 0 && !table.contract().uses_secret)
    fail_request("`{}` has no pseudonyms, so the condition cannot use `pseudonym`", table.contract().name);
  return "WHERE " + cel::SqlWriter(session.constants())
                        .condition(cel::fold(tree, {.input = input, .call = table.row_context().call}));
}

}  // namespace
}  // namespace engine

DeleteReport Engine::delete_rows(const std::string& name, const std::string& condition, const DeleteOptions& options) {
  const engine::BoundTable table(state_->workspace(), state_->workspace().require(name));
  table.require_writable();
  const db::Session session = state_->open_session({.control = options.control});
  engine::RowRemoval removal(session, table, engine::where_clause(*state_, session, table, condition));
  auto snapshot = engine::written_snapshot(table);
  table.refuse_newer_manifest(*snapshot);
  removal.find(*snapshot);
  DeleteReport report{name, options.dry_run, removal.rows(), removal.files()};
  if (options.dry_run) return report;

  // Not even the condition's hash is kept, since the value in it could be guessed back.
  engine::AuditEntry audit(state_->workspace().state_folder(), "delete",
                           {{"contracts", engine::audit_names(table.contract())}, {"rows", removal.rows()}});
  if (removal.rows() == 0) {
    audit.record("deleted");
    return report;
  }
  engine::Transaction transaction(session, engine::tables_on_binding(state_->workspace(), table));
  removal.prepare(transaction, *snapshot);
  snapshot.reset();
  const base::File lock = table.lock_manifests();
  transaction.commit(audit, "deleted", [&](const storage::Snapshot& stored) {
    storage::SnapshotUpdate edit{.replacements = removal.prepare(transaction, stored),
                                 .written_at = last_write_time(stored)};
    audit.details()["rows"] = report.rows_deleted = removal.rows();
    report.files_rewritten = removal.files();
    return edit;
  });
  report.notes = transaction.update_manifests(engine::ChangeKind::Removes).notes;
  return report;
}

}  // namespace stipule
