#include "engine/catalog/evolution.hpp"

#include "base/strings.hpp"
#include "engine/core.hpp"
#include "engine/table/manifest_builder.hpp"

namespace stipule::engine {
namespace {

using cel::ColumnKind;
using contract::CheckRule;
using contract::Contract;

// Whether stored values would mean something else under the new type. A file may hold a duration as a plain integer,
// and holds an embedding as a plain list, so its footer cannot tell.
bool changes_meaning(const cel::ColumnType& before, const cel::ColumnType& after) {
  if (before == after) return false;
  if (before.kind == ColumnKind::Duration || after.kind == ColumnKind::Duration) return true;
  if (before.kind == ColumnKind::Embedding && after.kind == ColumnKind::Embedding) return true;
  return std::ranges::any_of(before.children, [&](const cel::Field& child) {
    const cel::Field* same = cel::find_column(after.children, child.name);
    return same != nullptr && changes_meaning(child.type, same->type);
  });
}

class SchemaEvolutionCheck {
 public:
  SchemaEvolutionCheck(EngineCore& core, const ContractPtr& contract, ContractPtr previous)
      : core_(core), contract_(std::make_shared<Contract>(*contract)), previous_(std::move(previous)) {}

  CheckedVersion run() {
    // The check stores nothing, so it makes no pseudonym key, and does without one if there is none yet.
    const bool uses_secret =
        std::exchange(contract_->uses_secret, contract_->uses_secret && core_.workspace().has_secret());
    const BoundTable table(core_.workspace(), contract_);
    contract_->uses_secret = uses_secret;
    std::shared_ptr<const storage::Snapshot> stored;
    std::optional<db::Session> session;
    std::vector<db::ParquetSummary> footers;
    try {
      stored = table.binding().open_snapshot();
      if (stored->files().empty()) return {contract_};
      session = core_.open_session({});
      for (const storage::DataFile& file : stored->files())
        footers.push_back(read_footer(*session, table, *stored, file));
    } catch (const Error& error) {
      const bool is_unreachable = error.kind() == ErrorKind::Io && !table.binding().location().uri.is_local();
      if (error.kind() != ErrorKind::Invalid && !is_unreachable) throw;
      // No version can serve such data, so there is nothing to check this version against.
      return {contract_, {fmt::format("the stored data could not be checked: {}", error.what())}};
    }
    for (std::size_t i = 0; i < footers.size(); ++i) check_file(*stored, stored->files()[i], table, footers[i]);
    if (previous_) check_new_asserts(*session, table);
    for (const auto& [column, rows] : rows_lacking_column_) {
      if (previous_ && cel::find_column(previous_->schema, column) != nullptr) continue;
      notes_.push_back(fmt::format("`{}` is null in the {} stored without it", column, base::pluralize(rows, "row")));
    }
    for (const cel::Field& field : previous_ ? previous_->schema : cel::Schema()) {
      if (cel::find_column(contract_->schema, field.name) != nullptr) continue;
      notes_.push_back(fmt::format("`{}` stays in the stored files, but this version does not read it", field.name));
    }
    return {contract_, notes_};
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    fail_state("the stored data cannot satisfy `{}` v{}: {}", contract_->name, contract_->version.text(), reason);
  }

  void check_file(const storage::Snapshot& stored, const storage::DataFile& file, const BoundTable& table,
                  const db::ParquetSummary& footer) {
    const bool is_engine_file = !file.sha256.empty();
    // This engine wrote every column that existed then, so an absent one was added later. That is not known of an
    // external file.
    const std::vector<std::string> absent =
        map_schema(file.path, footer, contract_->schema, table.type_source()).absent;
    if (is_engine_file) contract_->added_columns.insert(absent.begin(), absent.end());
    const SchemaMapping mapping = table.map_file(file.path, footer);
    if (!mapping.mismatch.empty()) {
      refuse(fmt::format("`{}` does not fit the row schema: {}. {}", base::printable(stored.locate(file.path).path),
                         mapping.mismatch,
                         absent.empty() ? "A version may add a column or widen a type; for any other change, overwrite "
                                          "the table with `stipule write CONTRACT_FILE`"
                                        : "To add that column, first register a version without it"));
    }
    for (const cel::Field& field : contract_->schema) {
      const cel::Field* before =
          previous_ && is_engine_file ? cel::find_column(previous_->schema, field.name) : nullptr;
      if (before == nullptr || base::contains(absent, field.name)) continue;
      // A folder's name may parse as many types, not all of which keep its value.
      const bool keeps_value = !mapping.constants.contains(field.name) || is_readable_as(before->type, field.type);
      if (keeps_value && !changes_meaning(before->type, field.type)) continue;
      refuse(fmt::format("`{}` is stored as {}, not {}", field.name, before->type.name(), field.type.name()));
    }
    for (const std::string& column : absent) rows_lacking_column_[column] += footer.rows;
    files_.push_back({stored.locate(file.path),
                      {.entry = {.path = file.path, .rows = footer.rows},
                       .partition = mapping.constants,
                       .stored_types = mapping.stored_types,
                       .deleted_rows = footer.deleted_rows}});
    absent_.push_back(absent);
  }

  // A stricter rule may be urgent, so it only gets a note. A rule that old rows fail because they lack a new column is
  // a mistake, and is refused.
  void check_new_asserts(const db::Session& session, const BoundTable& table) {
    for (const CheckRule& check : contract_->asserts) {
      const auto is_same = [&](const CheckRule& old) {
        return old.rejects_rows() && old.tree->name == check.tree->name;
      };
      if (!check.rejects_rows() || std::ranges::any_of(previous_->asserts, is_same)) continue;
      const std::string test = cel::SqlWriter(session.constants()).value(cel::fold(check.tree, table.row_context()));
      std::int64_t failing = 0;
      for (const auto& row :
           session.run(fmt::format("SELECT t.{}, count(*) FROM {} WHERE NOT {} GROUP BY 1", kFileNumber,
                                   scan_files(session, contract_->schema, files_), test))) {
        refuse_if_for_a_new_column(check, absent_.at(static_cast<std::size_t>(row[0].integer())));
        failing += row[1].integer();
      }
      if (failing == 0) continue;
      notes_.push_back(fmt::format("`{}` leaves {} out of every read of `{}`", check.id,
                                   base::pluralize(failing, "stored row"), contract_->name));
    }
  }

  void refuse_if_for_a_new_column(const CheckRule& check, const std::vector<std::string>& absent) const {
    cel::walk(check.tree, [&](const cel::ExprTree& node) {
      if (node->op != cel::ExprOp::Column || !base::contains(absent, node->name)) return;
      if (cel::find_column(previous_->schema, node->name) != nullptr) return;
      refuse(
          fmt::format("the new column `{}` is null in stored rows, which then break `{}` and would vanish. Give "
                      "that rule `on_null: pass`, or add it in a later version",
                      node->name, check.id));
    });
  }

  EngineCore& core_;
  std::shared_ptr<Contract> contract_;
  ContractPtr previous_;
  std::vector<LocatedFile> files_;
  std::vector<std::vector<std::string>> absent_;  // For each file.
  Counts rows_lacking_column_;
  std::vector<std::string> notes_;
};

}  // namespace

ContractPtr with_added_columns(const Workspace& workspace, const ContractPtr& contract) {
  const auto marked = std::make_shared<Contract>(*contract);
  marked->added_columns.clear();
  std::vector<std::string> relatives = {contract->name};
  if (contract->sources.size() > 1) relatives.push_back(contract::declared_name(contract->sources.end()[-2]));
  for (const std::string& name : relatives) {
    const ContractPtr relative = find_loadable(workspace, name);
    if (!relative || location_of(workspace, *relative) != location_of(workspace, *contract)) continue;
    for (const cel::Field& field : contract->schema) {
      const cel::Field* existing = cel::find_column(relative->schema, field.name);
      if (existing == nullptr || relative->added_columns.contains(existing->name))
        marked->added_columns.insert(field.name);
    }
  }
  return marked;
}

CheckedVersion check_against_stored(EngineCore& core, const ContractPtr& contract) {
  const ContractPtr marked = with_added_columns(core.workspace(), contract);
  const auto location = location_of(core.workspace(), *contract);
  ContractPtr previous = find_loadable(core.workspace(), contract->name);
  if (!location) return {marked};
  if (previous && location_of(core.workspace(), *previous) != location) previous = nullptr;
  if (location->uri.is_local() && !base::exists(location->uri.path)) return {marked};

  return SchemaEvolutionCheck(core, marked, previous).run();
}

}  // namespace stipule::engine
