#include "engine/write.hpp"

#include "base/strings.hpp"
#include "engine/access.hpp"
#include "engine/audit.hpp"

namespace stipule::engine {
namespace {

using contract::Check;
using contract::Contract;
using storage::Manifest;

bool lies_in(const base::Path& inner, const base::Path& outer) {
  return inner != outer && std::ranges::mismatch(outer, inner).in1 == outer.end();
}

// The first column of `reader` that rows of `writer` do not give as it is; empty if there is none.
std::string unmet_column(const Contract& writer, const Contract& reader) {
  for (const rules::Field& wanted : reader.schema) {
    const rules::Field* given = rules::find_column(writer.schema, wanted.name);
    if (given == nullptr || !reads_as(given->type, wanted.type)) return wanted.name;
  }
  return {};
}

std::size_t position_of(const rules::Schema& columns, const std::string& name) {
  return static_cast<std::size_t>(rules::find_column(columns, name) - columns.data());
}

std::vector<ContractPtr> loadable_contracts(const Workspace& workspace) {
  std::vector<ContractPtr> all;
  for (const std::string& name : workspace.names()) {
    try {
      all.push_back(workspace.require(name));
    } catch (const Error&) {
      continue;  // A stale contract is never served, and gets a new manifest when it is registered again.
    }
  }
  return all;
}

// A write's verdict covers only row rules, so it may be valid where no query will be answered.
std::string guarantee_note(const Table& table, const Manifest& manifest) {
  const std::vector<std::string> broken =
      has_all_statistics(table, manifest) ? broken_guarantees(table, manifest) : std::vector<std::string>();
  if (broken.empty()) return {};
  return fmt::format("queries of `{}` are refused until these guarantees hold and `stipule validate` has seen it: {}",
                     table.contract().name, fmt::join(broken, ", "));
}

base::Json write_details(const Contract& contract, const WriteOptions& options) {
  return {{"contracts", base::Json::array({audit_name(contract)})}, {"append", options.append}, {"rows", 0}};
}

}  // namespace

Write::Write(std::shared_ptr<Engine::State> state, const ContractPtr& contract, ContractPtr to_register,
             WriteOptions options)
    : state_(std::move(state)),
      to_register_(std::move(to_register)),
      options_(std::move(options)),
      tables_(find_tables(contract)),
      session_(state_->session({.control = options_.control})),
      staging_(tables_[0].binding()),
      layout_(make_layout()),
      writer_(session_, layout_) {}

std::vector<Table> Write::find_tables(const ContractPtr& contract) {
  const Workspace& workspace = state_->workspace;
  if (to_register_ && to_register_->uses_secret) workspace.make_secret();
  std::vector<Table> tables = {Table(workspace, contract)};
  const storage::Binding binding = tables[0].binding();
  if (binding.is_single_file()) {
    fail_invalid("`{}` is bound to a single file, which can only be read; a write needs a folder", contract->name);
  }
  if (options_.on_violation == OnWriteViolation::Exclude &&
      rules::find_column(contract->schema, "_violations") != nullptr) {
    fail_invalid("the data has a column `_violations` of its own, so rows cannot be set aside");
  }
  for (const ContractPtr& other : loadable_contracts(workspace)) {
    const std::string& name = other->name;
    const auto location = name != contract->name ? local_location(workspace, *other) : std::nullopt;
    if (!location) continue;
    if (lies_in(*location, binding.location()) || lies_in(binding.location(), *location)) {
      fail_invalid("the bindings of `{}` and `{}` lie one inside the other; a write needs a folder of its own",
                   contract->name, name);
    }
    if (*location != binding.location()) continue;
    const std::string column = unmet_column(*contract, *other);
    if (column.empty()) {
      tables.emplace_back(workspace, other);
      continue;
    }
    const std::string fault =
        fmt::format("`{}` shares this binding, and these rows do not give `{}` as it needs", name, column);
    if (options_.append) fail_invalid("{}", fault);
    notes_.push_back(fault + "; register it again");
  }
  // Found now, so that a newer or damaged state is refused before any work.
  for (const Table& table : tables) std::ignore = table.usable_manifest();
  std::ignore = binding.snapshot();
  return tables;
}

db::WriteLayout Write::make_layout() {
  const Table& target = tables_[0];
  const Contract& contract = target.contract();
  db::WriteLayout layout{.columns = contract.schema,
                         .row_columns = contract.schema.size(),
                         .on_violation = options_.on_violation,
                         .footer = {{db::kContractHashKey, contract.contract_hash}, {db::kContractKey, contract.name}},
                         .folder = staging_.folder()};
  for (const Table& table : tables_) {
    for (const auto& [name, tree] : table.stored_columns())
      stored_.try_emplace(name, rules::fold(tree, table.row_facts()));
  }
  for (const auto& [name, tree] : stored_) layout.columns.push_back({name, rules::ColumnType::holding(tree->type)});
  for (const rules::Field& field : contract.location.partitioned_by) {
    layout.partition_columns.push_back(position_of(layout.columns, field.name));
  }
  for (const Check& check : contract.asserts) {
    if (check.bars_rows())
      layout.barriers.push_back({check.id, position_of(layout.columns, target.flag_column(check))});
  }
  return layout;
}

Part Write::add(const Input& input) {
  const std::string rows =
      db::select_input(session_, input.state().source, tables_[0].contract().schema, options_.ignore_extra);
  rules::SqlWriter sql(session_.constants());
  std::string columns = "t.*";
  for (const auto& [name, tree] : stored_)
    columns += fmt::format(", {} AS {}", sql.value(tree), rules::quote_name(name));
  const db::PartOutcome outcome = writer_.add(fmt::format("SELECT {} FROM ({}) AS t", columns, rows));
  rows_excluded_ += outcome.rows_set_aside;
  Part part{.rows_written = outcome.rows_kept};
  if (outcome.set_aside) part.excluded = Rows(std::make_shared<Rows::State>(outcome.set_aside));
  return part;
}

std::vector<Violation> Write::violations() const {
  const std::vector<std::int64_t> counts = writer_.violations();
  std::vector<Violation> found;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) found.push_back({layout_.barriers[i].rule, counts[i]});
  }
  return found;
}

void Write::refuse(const std::vector<Violation>& violations) {
  const Contract& contract = tables_[0].contract();
  if (to_register_) {
    bool fits = true;
    try {
      check_stored_files_fit(*tables_[0].binding().snapshot());
    } catch (const Error&) {
      fits = false;  // Registering it would leave the stored rows unreadable.
    }
    if (fits) register_contract(state_->workspace, *to_register_);
  }
  try {
    fail_violated(contract.name, "refused", violations);
  } catch (const Error& error) {
    AuditEntry(state_->workspace.state_folder(), "write", write_details(contract, options_)).record_failure(error);
    throw;
  }
}

std::vector<storage::NewFile> Write::name_files(const std::vector<db::WrittenFile>& written) const {
  std::set<std::string> calculations;
  for (const auto& [name, tree] : stored_) calculations.insert(name);
  std::vector<storage::NewFile> named;
  for (const db::WrittenFile& file : written) {
    std::string path;
    for (std::size_t i = 0; i < file.partition.size(); ++i) {
      path += storage::partition_folder(layout_.columns[layout_.partition_columns[i]].name, file.partition[i]) + "/";
    }
    named.push_back({file.path, {fmt::format("{}part-{}.parquet", path, staging_.id()), file.sha256, calculations}});
  }
  return named;
}

Manifest Write::describe(const Table& table, const std::vector<db::WrittenFile>& written,
                         const std::vector<storage::NewFile>& named) const {
  const Contract& contract = table.contract();
  Counts failures;
  for (const Check& check : contract.asserts) failures[check.id] = 0;
  std::vector<SurveyedFile> files;
  for (std::size_t i = 0; i < written.size(); ++i) {
    const db::WrittenFile& file = written[i];
    storage::FileFacts facts{.entry = {.path = named[i].file.path,
                                       .rows = file.rows,
                                       .bytes = file.bytes,
                                       .contract_hash = tables_[0].contract().contract_hash,
                                       .sha256 = file.sha256}};
    for (const rules::Field& field : contract.schema) {
      const std::size_t column = position_of(layout_.columns, field.name);
      facts.entry.null_counts[field.name] = file.misses[column];
      const auto partition = std::ranges::find(layout_.partition_columns, column);
      if (partition == layout_.partition_columns.end()) continue;
      facts.partition[field.name] =
          file.partition[static_cast<std::size_t>(partition - layout_.partition_columns.begin())];
    }
    for (const Check& check : contract.asserts) {
      const std::int64_t failed = file.misses[position_of(layout_.columns, table.flag_column(check))];
      facts.entry.flags["_c_" + check.id] = flag_state(failed, file.rows);
      failures[check.id] += failed;
    }
    files.push_back({file.path, facts});
  }
  return summarise(session_, table, files, failures);
}

void Write::check_stored_files_fit(const storage::Snapshot& stored) const {
  const Table& target = tables_[0];
  const std::optional<Manifest> known = target.usable_manifest();
  if (known && describes_files(target, *known, stored)) return;
  for (const storage::DataFile& file : stored.files()) {
    const db::ParquetFacts footer = db::inspect_parquet(session_, target.binding().path_of(file.path));
    std::ignore = target.check_fits(file.path, footer.columns, footer.untyped);
  }
}

void Write::check_base(const storage::Snapshot& stored) const {
  session_.check_limits();
  // An overwrite removes the files that it finds in a folder with no commit, so they must be this table's.
  if (options_.append || !stored.commit()) check_stored_files_fit(stored);
}

std::optional<Manifest> Write::update_manifest(const Table& table, Manifest added,
                                               const storage::Committed& committed) const {
  for (storage::FileFacts& file : added.files) {
    file.stamp = base::stamp(table.binding().path_of(file.entry.path)).value_or(base::Stamp());
  }
  const std::optional<Manifest> earlier = table.usable_manifest();
  const bool stands_alone = !options_.append || committed.base->files().empty();
  // An older manifest is left as it is. It names another commit, so the next reader makes it anew.
  if (!stands_alone && !(earlier && describes_files(table, *earlier, *committed.base))) return std::nullopt;
  Manifest manifest = stands_alone || !earlier ? std::move(added) : merge(table, *earlier, added);
  if (earlier) manifest.guarantees = earlier->guarantees;
  manifest.commit = committed.commit.number;
  manifest.commit_id = committed.commit.id;
  manifest.written_at = committed.commit.written_at.value_or(0);
  conclude(table, manifest);
  table.save(manifest);
  return manifest;
}

// Another process may have registered a contract since this write began.
void Write::check_contracts_still_fit() const {
  const Contract& own = tables_[0].contract();
  for (const ContractPtr& other : loadable_contracts(state_->workspace)) {
    const bool is_target = other->name == own.name;
    if (is_target && to_register_ && !(to_register_->version < other->version)) continue;
    const bool is_here = local_location(state_->workspace, *other) == tables_[0].binding().location();
    const bool fits = is_here && unmet_column(own, *other).empty();
    if (!fits && (is_target || (is_here && options_.append))) {
      fail_invalid("`{}` changed during this write, and these rows no longer fit it; nothing was written", other->name);
    }
  }
}

// Neither the new contract over the old rows nor the old one over the new rows is ever seen.
std::string Write::register_with(const std::function<void()>& commit) const {
  const Workspace& workspace = state_->workspace;
  std::string trouble;
  const auto settle = [&] {
    try {
      std::ignore = workspace.current_file(to_register_->name);
    } catch (const Error& error) {
      trouble = fmt::format("the next command will finish registering the contract: {}", error.what());
    }
  };
  const AuditEntry audit(workspace.state_folder(), "register",
                         {{"contracts", base::Json::array({audit_name(*to_register_)})}});
  try {
    trouble = audit.around("registered", [&] {
      const base::File pending =
          workspace.store_with_commit(*to_register_, tables_[0].binding().location(), staging_.id());
      commit();
    });
  } catch (const Error&) {
    settle();
    throw;
  }
  settle();
  return trouble;
}

WriteReport Write::finish() {
  const std::vector<Violation> broken = violations();
  if (options_.on_violation == OnWriteViolation::Refuse && !broken.empty()) refuse(broken);
  const std::vector<db::WrittenFile> written = writer_.finish();
  const std::vector<storage::NewFile> named = name_files(written);
  std::vector<Manifest> added;
  added.reserve(tables_.size());
  for (const Table& table : tables_) added.push_back(describe(table, written, named));

  WriteReport report{.rows_written = added[0].row_count,
                     .on_violation = options_.on_violation,
                     .rows_excluded = rows_excluded_,
                     .verdict = verdict_of(added[0]),
                     .notes = notes_};
  for (const Violation& violation : broken) report.violations[violation.rule] = violation.rows;
  for (const storage::FileFacts& file : added[0].files) report.files.push_back(file.entry);

  check_base(*tables_[0].binding().snapshot());
  AuditEntry audit(state_->workspace.state_folder(), "write", write_details(tables_[0].contract(), options_));
  audit.details().update(
      {{"rows", report.rows_written}, {"rows_excluded", rows_excluded_}, {"data_hash", report.verdict.data_hash}});
  const base::File lock = tables_[0].lock_manifests();
  check_contracts_still_fit();
  storage::Committed committed;
  const auto commit = [&] {
    report.notes.push_back(audit.around("written", [&] {
      committed = staging_.commit(named, options_.append, [&](const storage::Snapshot& stored) { check_base(stored); });
      audit.details()["commit"] = committed.commit.number;
    }));
  };
  if (to_register_) {
    report.notes.push_back(register_with(commit));
  } else {
    commit();
  }
  report.notes.push_back(committed.trouble);
  for (std::size_t i = 0; i < tables_.size(); ++i) {
    try {
      const auto manifest = update_manifest(tables_[i], added[i], committed);
      if (manifest && i == 0) report.table = {manifest->row_count, manifest->null_counts()};
      if (manifest) report.notes.push_back(guarantee_note(tables_[i], *manifest));
    } catch (const Error& error) {
      report.notes.push_back(
          fmt::format("the rows are written, but a manifest is left to be rebuilt: {}", error.what()));
    }
  }
  std::erase(report.notes, "");
  return report;
}

}  // namespace stipule::engine
