// A contract together with the binding that stores its rows.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "cel/evaluate.hpp"
#include "duckdb/session.hpp"
#include "engine/catalog/bindings.hpp"
#include "engine/table/schema_mapping.hpp"
#include "storage/manifest.hpp"

namespace stipule::engine {

class BoundTable {
 public:
  // With no `binding`, it opens the one that the contract names.
  BoundTable(const Workspace& workspace, ContractPtr contract,
             std::shared_ptr<const storage::TableFormat> binding = nullptr);

  [[nodiscard]] const contract::Contract& contract() const { return *contract_; }
  [[nodiscard]] const storage::TableFormat& binding() const { return *binding_; }
  [[nodiscard]] std::unique_ptr<storage::Staging> stage() const;

  // What a caller is told of a data file that cannot be read.
  [[nodiscard]] std::string concealed_error() const;

  // The context for folding rules that read only the row.
  [[nodiscard]] cel::EvalContext row_context() const;
  [[nodiscard]] const std::string& secret_id() const { return secret_id_; }
  // The flags and calculations that a write stores, by the names of their columns.
  [[nodiscard]] std::map<std::string, cel::ExprTree> stored_columns() const;
  [[nodiscard]] std::string flag_column(const contract::CheckRule& check) const;

  // Refuses a binding that can only be read, or that overlaps another contract's.
  void require_writable() const;

  // The manifest lies beside a local folder's data, and otherwise in the workspace.
  [[nodiscard]] base::Path manifest_path() const;
  // Gives null if there is no manifest, or if it was made under other rules.
  [[nodiscard]] std::shared_ptr<const storage::Manifest> saved_manifest(const storage::Snapshot& snapshot) const;
  // As `saved_manifest`, but a damaged manifest also gives null. One of other rules is of use only for its files'
  // counts.
  [[nodiscard]] std::shared_ptr<const storage::Manifest> usable_manifest(const storage::Snapshot& snapshot,
                                                                         bool under_any_rules = false) const;
  // The newest manifest of any snapshot under these rules, or null. A rebuild keeps its counts of unchanged files.
  [[nodiscard]] std::shared_ptr<const storage::Manifest> earlier_manifest(const storage::Snapshot& snapshot) const;
  // Throws if a later release wrote the manifest, since a change would replace it.
  void refuse_newer_manifest(const storage::Snapshot& snapshot) const;
  [[nodiscard]] base::File lock_manifests() const { return binding_->lock_manifests(workspace_->state_folder()); }
  // False for a reader that has no right to write where the lock is.
  [[nodiscard]] bool may_lock_manifests() const;
  void save(const storage::Snapshot& snapshot, const storage::Manifest& manifest) const;

  [[nodiscard]] TypeSource type_source() const {
    return binding_->has_own_schema() ? TypeSource::Table : TypeSource::File;
  }
  // Maps a file to the row schema. The file may lack only the columns that were added later.
  [[nodiscard]] SchemaMapping map_file(const std::string& path, const db::ParquetSummary& file) const;
  [[noreturn]] void fail_schema_mismatch(const std::string& path, const SchemaMapping& mapping) const;

 private:
  [[nodiscard]] bool has_these_rules(const storage::Manifest& manifest) const;
  [[nodiscard]] std::string stored_name(const cel::ExprTree& stored) const;
  [[nodiscard]] std::shared_ptr<const storage::Manifest> find_manifest(const storage::Snapshot& snapshot,
                                                                       bool under_any_rules) const;

  const Workspace* workspace_;
  ContractPtr contract_;
  std::shared_ptr<const storage::TableFormat> binding_;
  std::string secret_;
  std::string secret_id_;
};

// The table, then the others on its binding.
std::vector<BoundTable> tables_on_binding(const Workspace& workspace, const BoundTable& table);

base::Path manifest_in(const base::Path& state_folder, const std::string& contract);

// Where a workspace keeps the files of a change that cannot be made beside the data.
base::Path staging_folder(const Workspace& workspace);

}  // namespace stipule::engine
