#include "engine/table/bound_table.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "storage/staging.hpp"

namespace stipule::engine {

// Not `staging`, which marks a folder as a table's.
base::Path staging_folder(const Workspace& workspace) { return workspace.state_folder() / "uploads"; }

Table::Table(const Workspace& workspace, ContractPtr contract, std::shared_ptr<const storage::Binding> binding)
    : workspace_(&workspace),
      contract_(std::move(contract)),
      binding_(binding ? std::move(binding) : open_binding(workspace, *contract_)) {
  if (!contract_->uses_secret) return;
  secret_ = workspace.secret();
  // Not a pseudonym of any text, which a caller could have the engine work out.
  secret_id_ = "_" + base::sha256_hex("key id:" + secret_).substr(0, 16);
}

std::string Table::concealed_error() const {
  return fmt::format("a data file of `{}` cannot be read; `stipule validate` says which, and why", contract_->name);
}

cel::Facts Table::row_facts() const {
  return {.input = [secret = secret_](const cel::Node&) { return cel::Value{secret}; },
          .secret_suffix = secret_id_,
          .call = workspace_->caller_of_functions()};
}

std::string Table::stored_name(const cel::Tree& stored) const {
  return stored->name + ((stored->reads & cel::kSecret) != 0 ? secret_id_ : "");
}

std::string Table::flag_column(const contract::Check& check) const { return stored_name(check.tree); }

std::map<std::string, cel::Tree> Table::stored_columns() const {
  std::map<std::string, cel::Tree> columns;
  for (const contract::Check& check : contract_->asserts) columns[flag_column(check)] = check.tree;
  for (const cel::Tree& tree : contract_->calculations) columns[stored_name(tree)] = tree;
  return columns;
}

std::unique_ptr<storage::Staging> Table::stage() const {
  if (folder() == nullptr) base::make_state_folder(workspace_->state_folder());
  return binding_->stage(staging_folder(*workspace_));
}

void Table::require_writable() const {
  if (const std::string kind = binding_->read_only_kind(); !kind.empty()) {
    fail_invalid("`{}` is bound to {}, which can only be read{}", contract_->name, kind,
                 folder() != nullptr ? "; a write needs a folder" : "");
  }
  const base::Path& own = binding_->location();
  for (const ContractPtr& other : workspace_->other_contracts(contract_->name)) {
    const auto location = location_of(*workspace_, *other);
    if (!location || lies_in(*location, own) == lies_in(own, *location)) continue;
    fail_invalid("the bindings of `{}` and `{}` lie one inside the other; a write needs a folder of its own",
                 contract_->name, other->name);
  }
}

Fit Table::fit(const std::string& path, const db::ParquetFacts& file) const {
  Fit fit = fit_of(path, file, contract_->schema);
  if (fit.fault.empty() && binding_->repeats_partitions()) {
    // Read as constants, they let a filter pass over the file without opening it.
    db::ParquetFacts rest = file;
    const storage::Partition partition = storage::partition_of(path);
    std::erase_if(rest.columns, [&](const cel::Field& column) { return partition.contains(base::lower(column.name)); });
    fit = fit_of(path, rest, contract_->schema);
  }
  for (const std::string& column : fit.absent) {
    if (!contract_->added_columns.contains(column) && !binding_->may_lack(column))
      return {.fault = fmt::format("it has no column `{}`", column)};
  }
  return fit;
}

void Table::fail_misfit(const std::string& path, const Fit& fit) const {
  const base::Path whole = folder() != nullptr ? folder()->path_of(path) : binding_->location() / path;
  fail_invalid("`{}` does not fit the row schema of `{}`: {}", base::printable(whole.string()), contract_->name,
               fit.fault);
}

std::vector<Table> tables_on_binding(const Workspace& workspace, const Table& table) {
  std::vector<Table> tables = {table};
  for (const ContractPtr& other : loadable_contracts(workspace)) {
    if (other->name != table.contract().name && location_of(workspace, *other) == table.binding().location())
      tables.emplace_back(workspace, other);
  }
  return tables;
}

}  // namespace stipule::engine
