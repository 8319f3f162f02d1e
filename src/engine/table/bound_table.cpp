#include "engine/table/bound_table.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "storage/staging.hpp"

namespace stipule::engine {

// The name is not `staging`, which would mark the workspace as a table's folder.
base::Path staging_folder(const Workspace& workspace) { return workspace.state_folder() / "uploads"; }

BoundTable::BoundTable(const Workspace& workspace, ContractPtr contract,
                       std::shared_ptr<const storage::TableFormat> binding)
    : workspace_(&workspace),
      contract_(std::move(contract)),
      binding_(binding ? std::move(binding) : open_binding(workspace, *contract_)) {
  if (!contract_->uses_secret) return;
  secret_ = workspace.secret();
  // The id is not the pseudonym of any text, since a caller could have the engine work that out.
  secret_id_ = "_" + base::sha256_hex("key id:" + secret_).substr(0, 16);
}

std::string BoundTable::concealed_error() const {
  return fmt::format("a data file of `{}` cannot be read; `stipule validate` says which, and why", contract_->name);
}

cel::EvalContext BoundTable::row_context() const {
  return {.input = [secret = secret_](const cel::ExprNode&) { return cel::Value{secret}; },
          .secret_suffix = secret_id_,
          .call = workspace_->function_invoker()};
}

std::string BoundTable::stored_name(const cel::ExprTree& stored) const {
  return stored->name + ((stored->reads & cel::kReadsSecret) != 0 ? secret_id_ : "");
}

std::string BoundTable::flag_column(const contract::CheckRule& check) const { return stored_name(check.tree); }

std::map<std::string, cel::ExprTree> BoundTable::stored_columns() const {
  std::map<std::string, cel::ExprTree> columns;
  for (const contract::CheckRule& check : contract_->asserts) columns[flag_column(check)] = check.tree;
  for (const cel::ExprTree& tree : contract_->calculations) columns[stored_name(tree)] = tree;
  return columns;
}

std::unique_ptr<storage::Staging> BoundTable::stage() const {
  if (!binding_->location().uri.is_local()) base::make_state_folder(workspace_->state_folder());
  return binding_->stage(staging_folder(*workspace_));
}

void BoundTable::require_writable() const {
  if (const std::string reason = binding_->read_only_reason(); !reason.empty())
    fail_state("`{}` is bound to {}", contract_->name, reason);
  for (const ContractPtr& other : workspace_->contracts_near(binding_->location(), contract_->name)) {
    const auto location = location_of(*workspace_, *other);
    if (!location || *location == binding_->location() || !location->overlaps(binding_->location())) continue;
    fail_state("the bindings of `{}` and `{}` lie one inside the other; a write needs a folder of its own",
               contract_->name, other->name);
  }
}

SchemaMapping BoundTable::map_file(const std::string& path, const db::ParquetSummary& file) const {
  SchemaMapping mapping = map_schema(path, file, contract_->schema, type_source());
  if (mapping.mismatch.empty() && binding_->has_own_schema()) {
    // Partition columns that are read as constants let a filter skip the file without opening it.
    db::ParquetSummary rest = file;
    const formats::HivePartition partition = formats::partition_of(path);
    std::erase_if(rest.columns, [&](const cel::Field& column) { return partition.contains(base::lower(column.name)); });
    mapping = map_schema(path, rest, contract_->schema, type_source());
  }
  for (const std::string& column : mapping.absent) {
    if (!contract_->added_columns.contains(column) && !binding_->allows_missing_column(column))
      return {.mismatch = fmt::format("it has no column `{}`", column)};
  }
  return mapping;
}

void BoundTable::fail_schema_mismatch(const std::string& path, const SchemaMapping& mapping) const {
  fail_state("`{}` does not fit the row schema of `{}`: {}{}", base::printable(binding_->display_path(path)),
             contract_->name, mapping.mismatch,
             binding_->has_own_schema() ? "; if the table's columns have changed, register the contract again" : "");
}

std::vector<BoundTable> tables_on_binding(const Workspace& workspace, const BoundTable& table) {
  std::vector<BoundTable> tables = {table};
  for (const ContractPtr& other : loadable_contracts(workspace, workspace.names_near(table.binding().location()))) {
    if (other->name != table.contract().name && location_of(workspace, *other) == table.binding().location())
      tables.emplace_back(workspace, other);
  }
  return tables;
}

}  // namespace stipule::engine
