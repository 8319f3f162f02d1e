#include "engine/write/write_operation.hpp"

#include <future>

#include "base/strings.hpp"
#include "contract/diff.hpp"
#include "duckdb/write/unread_outcome.hpp"
#include "engine/catalog/inheritance.hpp"
#include "engine/catalog/registration.hpp"
#include "engine/constraints/key_verdict.hpp"
#include "engine/internal_api.hpp"
#include "engine/policy/access.hpp"
#include "engine/table/row_counter.hpp"
#include "engine/write/merge.hpp"

namespace stipule::engine {
namespace {

using contract::Contract;

// The first column of `reader` that rows of `writer` do not give as it needs; empty if there is none.
std::string unmet_column(const Contract& writer, const Contract& reader, bool replaces_rows) {
  for (const cel::Field& wanted : reader.schema) {
    const cel::Field* written = cel::find_column(writer.schema, wanted.name);
    // Rows that were meant for an earlier version of the same contract have not met its new rules, and a
    // merge would lose the values that the stored rows have.
    const bool may_lack = reader.added_columns.contains(wanted.name) && reader.name != writer.name && !replaces_rows;
    if (written == nullptr ? !may_lack : !is_readable_as(written->type, wanted.type)) return wanted.name;
  }
  return {};
}

std::vector<Violation> only_broken(std::vector<Violation> counts) {
  std::erase_if(counts, [](const Violation& each) { return each.rows == 0; });
  return counts;
}

// A merge replaces whole rows, so it would erase their values in another tool's column.
void refuse_columns_left_out(const BoundTable& table) {
  for (const storage::TableColumn& column : table.binding().columns()) {
    if (column.is_managed || cel::find_column(table.contract().schema, column.field.name) != nullptr) continue;
    fail_input(
        "a merge would erase `{}`, which the table has and `{}` lacks; add it to the contract's `columns`, or give the "
        "contract's file in place of its name",
        base::printable(column.field.name), table.contract().name);
  }
}

}  // namespace

WriteOperation::WriteOperation(std::shared_ptr<EngineCore> core, const ContractPtr& contract, ContractPtr to_register,
                               WriteOptions options, std::vector<std::string> notes)
    : core_(std::move(core)),
      to_register_(std::move(to_register)),
      options_(std::move(options)),
      merge_(merge_keys(*contract, options_.merge)),
      notes_(std::move(notes)),
      transaction_(begin(contract)),
      file_builder_(transaction_, {.columns = contract->schema,
                                   .partitioned_by = contract->location.partitioned_by,
                                   .keys = merge_,
                                   // Keys are checked in the staged files, so no row may be dropped before that.
                                   .on_violation = keys_.empty() ? options_.on_violation : OnWriteViolation::Warn,
                                   .is_new = true,
                                   .replaces_all = !keeps_rows()}) {
  // The commit checks this again. Here it refuses before any row is read.
  if (!keeps_rows()) std::ignore = check_overwrite(*target().binding().open_snapshot(), std::nullopt);
  if (keys_.empty()) return;
  constraint_checker_.emplace(core_->workspace(), transaction_.session(), target(), merge_);
  if (options_.on_violation == OnWriteViolation::Exclude)
    constraint_filter_.emplace(transaction_, *constraint_checker_, keys_, merge_, keeps_rows());
}

Transaction WriteOperation::begin(const ContractPtr& contract) {
  // Opening the database takes longer than reading a year's manifest, and one core.
  auto tables = std::async(std::launch::async, [&] { return find_tables(contract); });
  db::Session session = core_->open_session({.control = options_.control});
  return {std::move(session), tables.get()};
}

std::vector<BoundTable> WriteOperation::find_tables(const ContractPtr& contract) {
  const Workspace& workspace = core_->workspace();
  if (to_register_ && to_register_->uses_secret) workspace.make_secret();
  std::vector<BoundTable> tables = {BoundTable(workspace, contract)};
  tables[0].require_writable();
  const storage::TableFormat& binding = tables[0].binding();
  if (options_.on_violation == OnWriteViolation::Exclude &&
      cel::find_column(contract->schema, db::kViolationsColumn) != nullptr) {
    fail_input("the data has a column `_violations` of its own, so rows cannot be set aside");
  }
  std::vector<ContractPtr> same_binding;
  for (const ContractPtr& other : workspace.contracts_near(binding.location(), contract->name)) {
    const std::string& name = other->name;
    if (location_of(workspace, *other) != binding.location()) continue;
    const std::string column = unmet_column(*contract, *other, !merge_.empty());
    if (column.empty()) {
      tables.emplace_back(workspace, other);
      same_binding.push_back(other);
      continue;
    }
    const std::string mismatch =
        fmt::format("`{}` shares this binding, and these rows do not give `{}` as it needs", name, column);
    if (keeps_rows()) fail_state("{}; register it, or its parent, with the new columns first", mismatch);
    if (!to_register_ || !base::contains(ancestors_of(*other), contract->name))
      notes_.push_back(mismatch + "; register it again");
  }
  if (!merge_.empty()) refuse_columns_left_out(tables[0]);
  keys_ = keys_for_write(workspace, *contract, same_binding);
  // The manifests are read here, so that a newer or damaged format is refused before any work.
  const auto stored = binding.open_snapshot();
  for (const BoundTable& table : tables) table.refuse_newer_manifest(*stored);
  return tables;
}

Part WriteOperation::add(const Input& input) {
  const db::Session& session = transaction_.session();
  const cel::Schema& schema = target().contract().schema;
  const auto unread =
      options_.on_violation == OnWriteViolation::Exclude ? db::collect_unread_rows(session, schema) : nullptr;
  const std::string rows = db::select_input(session, InternalApi::source_of(input), schema,
                                            {options_.ignore_extra, !merge_.empty(), unread});
  const db::PartOutcome outcome =
      constraint_filter_ ? constraint_filter_->add(rows, file_builder_) : file_builder_.add(rows);
  std::ranges::copy_if(input.notes(), std::back_inserter(notes_),
                       [&](const std::string& note) { return !base::contains(notes_, note); });
  Part part{.rows_written = outcome.rows_kept};
  if (!unread) return part;
  const db::UnreadOutcome set_aside = db::join_unread_rows(session, *unread, outcome.excluded);
  rows_excluded_ += outcome.rows_excluded + set_aside.rows;
  for (const auto& [code, count] : set_aside.violations) unread_counts_[code] += count;
  part.excluded = Rows(std::make_shared<Rows::State>(set_aside.excluded));
  return part;
}

AuditEntry WriteOperation::audit_entry() const {
  base::Json details = {{"contracts", audit_names(target().contract())}, {"append", keeps_rows()}, {"rows", 0}};
  if (!merge_.empty()) details["merge"] = merge_;
  return {core_->workspace().state_folder(), "write", details};
}

Error WriteOperation::after_refusal(const Error& refusal, OnRefusedRows on_refused) const {
  if (!to_register_) return refusal;
  const Workspace& workspace = core_->workspace();
  const ContractPtr current = find_loadable(workspace, to_register_->name);
  if (current && current->compilation_hash == to_register_->compilation_hash) return refusal;
  const auto has_data = [&](const Contract& contract) {
    return location_of(workspace, contract) && open_binding(workspace, contract)->open_snapshot()->has_data();
  };
  const bool is_known = workspace.find_current_file(to_register_->name).has_value();
  const bool may_replace =
      !is_known || (on_refused == OnRefusedRows::RegisterContract && current && !has_data(*current));
  if (may_replace && !has_data(*to_register_)) {
    register_contract(*core_, to_register_, {});
    return refusal;
  }
  return {refusal.code(), fmt::format("{}. Nothing was written, and this contract was not registered", refusal.what()),
          refusal.details()};
}

void WriteOperation::refuse(const std::vector<Violation>& violations, OnRefusedRows on_refused) {
  try {
    fail_violated(target().contract().name, "refused", violations);
  } catch (const Error& error) {
    const Error reported = after_refusal(error, on_refused);
    audit_entry().record_failure(error);
    throw Error(reported);
  }
}

std::optional<std::int64_t> WriteOperation::check_overwrite(const storage::Snapshot& stored,
                                                            std::optional<std::int64_t> new_rows) const {
  if (!stored.has_data()) return {};
  const auto refuse_unless_forced = [&](const std::string& effect) {
    if (options_.force) return;
    const std::string& name = target().contract().name;
    const Error error =
        caller_error(ErrorCode::Refused,
                     fmt::format("this write would {}; nothing was written. Give `--append` to add to the rows of "
                                 "`{}`, or `--force` to replace them",
                                 effect, name),
                     {.contract = name});
    audit_entry().record_failure(error);
    throw Error(error);
  };
  if (stored.has_external_rows()) refuse_unless_forced("replace rows that another tool wrote");
  if (!new_rows) return {};
  const auto rows = SnapshotRowCounter(transaction_.session(), target()).count(stored);
  if (new_rows == 0 && rows != 0) refuse_unless_forced("leave the table with no rows");
  return rows;
}

// A commit does not know the rows of an external file, whose footer is read only if a guarantee needs the count.
std::optional<std::int64_t> WriteOperation::rows_before(const storage::Snapshot& stored) const {
  if (!stored.has_data()) return {};
  const auto reads_count = [](const BoundTable& table) { return reads_previous_count(table.contract()); };
  if (std::ranges::none_of(transaction_.tables(), reads_count)) return storage::total_rows(stored.files());
  return SnapshotRowCounter(transaction_.session(), target()).count(stored);
}

std::vector<Violation> WriteOperation::check_keys(const std::string& new_rows, const storage::Snapshot& stored) {
  std::vector<Violation> counts;
  if (!constraint_checker_) return counts;
  const KeyCheckInput rows{.candidates = new_rows,
                           .stored = keeps_rows() ? constraint_checker_->stored_rows(stored) : ""};
  for (const contract::KeyConstraint& key : keys_)
    counts.push_back({key.id, constraint_checker_->find_violations(key, rows).count});
  return counts;
}

// Checks the keys again at the commit. The excluded rows have already been handed out, so no more can be excluded.
void WriteOperation::recheck_keys(const std::vector<Violation>& counts) const {
  const std::vector<Violation> broken = only_broken(counts);
  if (broken.empty() || options_.on_violation == OnWriteViolation::Warn) return;
  if (!constraint_filter_) fail_violated(target().contract().name, "refused", broken);
  fail_for_caller(
      ErrorCode::Conflict,
      "rows that had passed now break `{}`, through another change or a later part of this write; nothing was written",
      fmt::join(base::pluck(broken, &Violation::rule), "`, `"));
}

void WriteOperation::check_base(const storage::Snapshot& stored) const {
  // An overwrite removes the files that it finds in a folder with no commit, so they must be this table's.
  if (!keeps_rows() && stored.commit()) return;
  if (transaction_.describes(target(), target().usable_manifest(stored), stored)) return;
  for (const storage::DataFile& file : stored.files())
    std::ignore = inspect_stored_file(transaction_.session(), target(), stored, file);
}

// Another process may have registered or removed a contract since this write began.
void WriteOperation::check_contracts_still_fit() const {
  const Contract& contract = target().contract();
  if (!to_register_ && !core_->workspace().find_current_file(contract.name))
    fail_state("`{}` was unregistered during this write; nothing was written", contract.name);
  if (to_register_) require_highest_version(core_->workspace(), *to_register_);
  std::vector<ContractPtr> same_binding;
  std::vector<std::string> names = core_->workspace().names_near(target().binding().location());
  // It may have been bound elsewhere since.
  if (!base::contains(names, contract.name)) names.push_back(contract.name);
  for (const ContractPtr& other : core_->workspace().load_all(names, to_register_ ? contract.name : "")) {
    const bool is_target = other->name == contract.name;
    const bool is_here = location_of(core_->workspace(), *other) == target().binding().location();
    const bool fits = is_here && unmet_column(contract, *other, !merge_.empty()).empty();
    if (!fits && (is_target || (is_here && keeps_rows()))) {
      fail_state("`{}` changed during this write, and these rows no longer fit it; nothing was written", other->name);
    }
    if (fits) same_binding.push_back(other);
  }
  for (const contract::KeyConstraint& key : keys_for_write(core_->workspace(), contract, same_binding)) {
    if (std::ranges::none_of(keys_, std::bind_front(is_same_key, std::cref(key))))
      fail_for_caller(ErrorCode::Conflict, "the key `{}` was added or changed during this write; nothing was written",
                      key.id);
  }
}

// Gives ContractCommit::stricter_hash. If the stored rows stay, the new contract is meant for the earlier snapshots
// too.
std::string WriteOperation::stricter_hash(const ContractPtr& before) const {
  const auto stored = target().binding().open_snapshot();
  if (!stored->commit() || !stored->has_data() || (keeps_rows() && !stored->files().empty())) return {};
  if (!before || location_of(core_->workspace(), *before) != target().binding().location()) return "unknown";
  return contract::widenings(*before, *to_register_).empty() ? "" : before->contract_hash;
}

// A write that commits shows neither the new contract over the old rows nor the old one over the new rows.
std::string WriteOperation::register_with(const std::function<void()>& commit) const {
  const Workspace& workspace = core_->workspace();
  std::string warning;
  const auto recover = [&] {
    try {
      workspace.recover_pending(to_register_->name);
    } catch (const Error& error) {
      warning = fmt::format("the next command will finish registering the contract: {}", error.what());
    }
  };
  // A first commit may land unanswered, and later commands must then look for the table where it is.
  if (transaction_.tables().size() == 1 && !find_loadable(workspace, to_register_->name))
    remember_binding(workspace, *to_register_);
  const AuditEntry audit(workspace.state_folder(), "register", {{"contracts", audit_names(*to_register_)}});
  try {
    warning = audit.run_audited("registered", [&] {
      const ContractLock pending =
          workspace.store_with_commit(*to_register_, target().binding().location(), transaction_.id());
      try {
        commit();
      } catch (const Error&) {
        // Recovery would have to ask the store, which may be the cause of this failure.
        if (!transaction_.staging().may_have_committed()) workspace.drop_pending(to_register_->name);
        throw;
      }
    });
  } catch (const Error&) {
    recover();
    throw;
  }
  recover();
  return warning;
}

// The commit stands whatever happens here. A descendant that is not recompiled is never served under laxer rules.
void WriteOperation::report_registration(const ContractPtr& before, WriteReport& report) const {
  try {
    remember_binding(core_->workspace(), *to_register_);
    const Registration registration = update_descendants(*core_, before, to_register_);
    report.widened = registration.widened;
    std::ranges::copy(registration.notes, std::back_inserter(report.notes));
    for (const std::string& child : registration.stale_children)
      report.notes.push_back(fmt::format("`{}` is not served until it is registered again", child));
  } catch (const Error& error) {
    report.notes.push_back(fmt::format("the write is made, but its children were not stored anew: {}", error.what()));
  }
}

WriteReport WriteOperation::finish(OnRefusedRows on_refused) {
  std::vector<Violation> broken = constraint_filter_ ? constraint_filter_->violations() : file_builder_.violations();
  const bool refuses = options_.on_violation == OnWriteViolation::Refuse;
  if (refuses && keys_.empty() && !broken.empty()) refuse(broken, on_refused);
  const std::vector<storage::NewFile> files = file_builder_.finish();
  const auto linked_files =
      keys_.empty() && merge_.empty() ? std::vector<LocatedFile>() : link_staged_files(transaction_, files);
  const std::string new_rows =
      keys_.empty() ? "" : scan_numbered(transaction_.session(), target().contract().schema, linked_files);
  std::vector<Violation> key_counts;
  if (constraint_checker_) {
    constraint_checker_->find_parents(keys_);
    key_counts = check_keys(new_rows, *target().binding().open_snapshot());
  }
  if (refuses) std::ranges::copy(only_broken(key_counts), std::back_inserter(broken));
  if (refuses && !broken.empty()) refuse(broken, on_refused);
  const storage::Manifest added = transaction_.summarise_added(files);
  WriteReport report{.rows_written = added.row_count,
                     .on_violation = options_.on_violation,
                     .rows_excluded = rows_excluded_,
                     .verdict = verdict_of(added),
                     .notes = notes_};
  for (const Violation& violation : broken) report.violations[violation.rule] = violation.rows;
  report.violations.insert(unread_counts_.begin(), unread_counts_.end());
  for (const storage::FileStats& file : added.files) report.files.push_back(file.entry);

  AuditEntry audit = audit_entry();
  audit.details().update(
      {{"rows", report.rows_written}, {"rows_excluded", rows_excluded_}, {"data_hash", report.verdict.data_hash}});
  std::optional<RowRemoval> replaced;
  if (!merge_.empty()) {
    replaced.emplace(transaction_.session(), target(),
                     merge_join_clause(transaction_, merge_, linked_files,
                                       constraint_filter_ ? constraint_filter_->finish_excluded_keys()
                                                          : file_builder_.finish_excluded_keys()));
  }
  std::optional<storage::ContractCommit> new_contract;
  const auto plan = [&](const storage::Snapshot& stored) {
    transaction_.session().check_limits();
    check_base(stored);
    storage::SnapshotUpdate edit{.replaces_all = !keeps_rows(), .added = files, .contract = new_contract};
    if (edit.replaces_all) report.rows_replaced = check_overwrite(stored, report.rows_written);
    if (replaced) {
      edit.replacements = replaced->prepare(transaction_, stored);
      report.rows_replaced = replaced->rows();
    }

    if (report.rows_replaced) audit.details()["rows_replaced"] = *report.rows_replaced;
    // A feed that has stopped must not look fresh.
    if (keeps_rows() && report.rows_written == 0 && stored.has_data()) edit.written_at = last_write_time(stored);
    if (!edit.written_at) edit.previous_rows = rows_before(stored);
    return edit;
  };
  // The plan also runs once before the lock, if it may have much to do while other writers wait.
  if (const auto stored = target().binding().open_snapshot();
      replaced || to_register_ || !keeps_rows() || !stored->commit())
    plan(*stored);
  std::optional<base::File> lock = target().lock_manifests();
  check_contracts_still_fit();
  if (constraint_checker_) constraint_checker_->find_parents(keys_);
  const ContractPtr before = to_register_ ? find_loadable(core_->workspace(), to_register_->name) : nullptr;
  if (to_register_ && (!before || before->compilation_hash != to_register_->compilation_hash)) {
    new_contract = {.stricter_hash = stricter_hash(before)};
  }
  const auto commit = [&] {
    transaction_.commit(audit, "written", [&](const storage::Snapshot& stored) {
      key_counts = check_keys(new_rows, stored);
      recheck_keys(key_counts);
      return plan(stored);
    });
  };
  try {
    if (to_register_) {
      report.notes.push_back(register_with(commit));
    } else {
      commit();
    }
  } catch (const Error& error) {
    lock.reset();
    if (error.kind() == ErrorKind::Violated) throw after_refusal(error, on_refused);
    throw;
  }
  add_key_failures(key_counts, report.verdict);
  for (const Violation& violation : only_broken(key_counts)) report.violations[violation.rule] = violation.rows;
  const ChangeKind kind = !keeps_rows()              ? ChangeKind::Overwrites
                          : report.rows_replaced > 0 ? ChangeKind::Removes
                                                     : ChangeKind::Adds;
  const CommitOutcome outcome = transaction_.update_manifests(kind);
  report.snapshot_id = outcome.snapshot_id;
  if (outcome.manifest) report.table = {outcome.manifest->row_count, outcome.manifest->null_counts()};
  report.notes.insert(report.notes.end(), outcome.notes.begin(), outcome.notes.end());
  if (to_register_) report_registration(before, report);
  std::erase(report.notes, "");
  return report;
}

}  // namespace stipule::engine
