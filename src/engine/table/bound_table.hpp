// A contract and the place of its data.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "cel/evaluate.hpp"
#include "duckdb/session.hpp"
#include "engine/catalog/bindings.hpp"
#include "engine/table/schema_mapping.hpp"
#include "storage/local/folder.hpp"
#include "storage/manifest.hpp"

namespace stipule::engine {

class Table {
 public:
  // By default on the binding that the contract has.
  Table(const Workspace& workspace, ContractPtr contract, std::shared_ptr<const storage::Binding> binding = nullptr);

  [[nodiscard]] const contract::Contract& contract() const { return *contract_; }
  [[nodiscard]] const storage::Binding& binding() const { return *binding_; }
  // Null for any other kind of binding.
  [[nodiscard]] const storage::Folder* folder() const { return dynamic_cast<const storage::Folder*>(binding_.get()); }
  [[nodiscard]] std::unique_ptr<storage::Staging> stage() const;

  // What a caller is told of a data file that cannot be read.
  [[nodiscard]] std::string concealed_error() const;

  // For folding rules that read only the row.
  [[nodiscard]] cel::Facts row_facts() const;
  [[nodiscard]] const std::string& secret_id() const { return secret_id_; }
  // The flags and calculations that a write stores, by the names of their columns.
  [[nodiscard]] std::map<std::string, cel::Tree> stored_columns() const;
  [[nodiscard]] std::string flag_column(const contract::Check& check) const;

  // Refuses a binding that can only be read, or that overlaps another contract's.
  void require_writable() const;

  // Beside a folder's data, and otherwise in the workspace.
  [[nodiscard]] base::Path manifest_path() const;
  // Null if there is none, or if it was made under other rules.
  [[nodiscard]] std::shared_ptr<const storage::Manifest> saved_manifest(const storage::Snapshot& snapshot) const;
  // The same, but a damaged one counts as none.
  [[nodiscard]] std::shared_ptr<const storage::Manifest> usable_manifest(const storage::Snapshot& snapshot) const;
  // Writers hold this from their commit until its manifests are saved, so that others can wait instead of rebuilding.
  // Beyond a folder, it binds only this workspace.
  [[nodiscard]] base::File lock_manifests() const;
  void save(const storage::Snapshot& snapshot, const storage::Manifest& manifest) const;

  // How a file reads as the row schema. It may lack only the columns that were added later.
  [[nodiscard]] Fit fit(const std::string& path, const db::ParquetFacts& file) const;
  [[noreturn]] void fail_misfit(const std::string& path, const Fit& fit) const;

 private:
  [[nodiscard]] std::string stored_name(const cel::Tree& stored) const;
  [[nodiscard]] std::shared_ptr<const storage::Manifest> find_manifest(const storage::Snapshot& snapshot) const;

  const Workspace* workspace_;
  ContractPtr contract_;
  std::shared_ptr<const storage::Binding> binding_;
  std::string secret_;
  std::string secret_id_;
  base::Memo<storage::Manifest> manifests_;
};

// The table, then the others on its binding.
std::vector<Table> tables_on_binding(const Workspace& workspace, const Table& table);

base::Path manifest_in(const base::Path& state_folder, const std::string& contract);
// See Table::lock_manifests.
base::File lock_manifests_of(const Workspace& workspace, const storage::Binding& binding);

// Where a workspace keeps the files of a change that cannot be made beside the data.
base::Path staging_folder(const Workspace& workspace);

}  // namespace stipule::engine
