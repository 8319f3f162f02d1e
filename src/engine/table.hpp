// A contract and the place of its data.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "db/session.hpp"
#include "engine/workspace.hpp"
#include "rules/evaluate.hpp"
#include "storage/binding.hpp"
#include "storage/manifest.hpp"

namespace stipule::engine {

// Empty for a binding that this release cannot reach.
std::optional<base::Path> local_location(const Workspace& workspace, const contract::Contract& contract);

class Table {
 public:
  Table(const Workspace& workspace, ContractPtr contract);

  [[nodiscard]] const contract::Contract& contract() const { return *contract_; }
  [[nodiscard]] const storage::Binding& binding() const { return binding_; }

  // What a caller is told of a data file that cannot be read.
  [[nodiscard]] std::string concealed_error() const;

  // For folding rules that read only the row.
  [[nodiscard]] rules::Facts row_facts() const;
  [[nodiscard]] const std::string& secret_id() const { return secret_id_; }
  // The flags and calculations that a write stores, by the names of their columns.
  [[nodiscard]] std::map<std::string, rules::Tree> stored_columns() const;
  [[nodiscard]] std::string flag_column(const contract::Check& check) const;

  // Empty if there is none, or if it was made under other rules.
  [[nodiscard]] std::optional<storage::Manifest> saved_manifest() const;
  // The same, but a damaged one counts as none.
  [[nodiscard]] std::optional<storage::Manifest> usable_manifest() const;
  // Writers hold this from their commit until its manifests are saved, so that others can wait instead of rebuilding.
  [[nodiscard]] base::File lock_manifests() const;
  void save(const storage::Manifest& manifest) const;

  // The values of the columns that the file leaves to its folders. Throws if it does not hold the row schema.
  [[nodiscard]] storage::Partition check_fits(const std::string& path, const rules::Schema& columns,
                                              const std::vector<std::string>& untyped) const;

 private:
  [[nodiscard]] base::Path manifest_path() const;
  [[nodiscard]] std::string stored_name(const rules::Tree& stored) const;

  const Workspace* workspace_;
  ContractPtr contract_;
  storage::Binding binding_;
  std::string secret_;
  std::string secret_id_;
};

// Whether data stored as `stored` reads as `wanted` with no value changed.
bool reads_as(const rules::ColumnType& stored, const rules::ColumnType& wanted);

// Files that can be read as one table, because their folders give the same columns.
class FileGroup {
 public:
  FileGroup(const rules::Schema& schema, const storage::Partition& example);
  void add(const base::Path& path, const storage::FileFacts& facts);

  db::FileSet files;
};

// The names of the columns that a file's folders give.
std::set<std::string> partition_columns(const storage::FileFacts& file);

}  // namespace stipule::engine
