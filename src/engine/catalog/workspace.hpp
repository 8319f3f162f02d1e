// The contracts, policies, publications and pseudonym key under `<root>/_peql/`.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <stipule/engine.hpp>

#include "base/files.hpp"
#include "contract/contract.hpp"
#include "engine/catalog/function_registry.hpp"
#include "engine/catalog/stored_forms.hpp"
#include "io/scratch_folder.hpp"
#include "storage/open_table.hpp"

namespace stipule::engine {

using contract::ContractPtr;

// Held while one contract's folder is changed. `apply` waits for all of these before it replaces the catalog.
struct ContractLock {
  base::File catalog;
  base::File folder;
};

void require_tenant_name(const std::string& name);

// Threads and processes may share a workspace.
class Workspace {
 public:
  // A transient workspace keeps its state in a private temporary folder, which is removed with it.
  explicit Workspace(const base::Path& root, const EngineOptions& options = {});

  // A draft of `live`: the same workspace, with its catalog in another folder. It takes no locks outside that folder.
  Workspace(const Workspace& live, base::Path catalog_folder);

  [[nodiscard]] const base::Path& root() const { return root_; }
  [[nodiscard]] const base::Path& state_folder() const { return state_folder_; }

  // Holds the contracts, their audiences and the policies, so that one rename can replace them all.
  [[nodiscard]] const base::Path& catalog_folder() const { return catalog_folder_; }
  [[nodiscard]] const iceberg::WorkspaceCatalogs& catalogs() const { return catalogs_; }
  [[nodiscard]] const AsOf& as_of() const { return as_of_; }
  // Gives null unless the host program has bound a table to this contract. That binding is kept in memory only.
  [[nodiscard]] std::shared_ptr<const storage::TableFormat> host_table(const std::string& name) const;
  void set_host_table(const std::string& name, std::shared_ptr<const storage::TableFormat> table);

  [[nodiscard]] const FunctionRegistry& functions() const { return *functions_; }
  [[nodiscard]] cel::CallCustom function_invoker() const;

  // Makes this workspace a sandbox, for a dry run, a diff or a test. Every binding is then a folder inside it, and
  // functions come from the source, which must outlive it. So do parents, policies and other tables, unless it is
  // isolated.
  void make_sandbox_of(const Workspace& source_workspace, bool is_isolated);
  [[nodiscard]] bool is_sandbox() const { return is_sandbox_; }
  // Null unless this is a sandbox that is not isolated.
  [[nodiscard]] const Workspace* source_workspace() const { return source_workspace_; }
  // The workspace in which another contract finds this one: this, or else the source.
  [[nodiscard]] const Workspace& home_of(const std::string& name) const;
  // A test sets this, to see each contract that `find` gives and to take rules out of it.
  std::function<ContractPtr(const ContractPtr&)> contract_filter;

  // What a new document may refer to. It refers to this workspace.
  [[nodiscard]] contract::Catalog references() const;

  [[nodiscard]] Policies policies() const;
  // The caller holds `lock_policies`.
  void store_policies(const Policies& policies) const;
  [[nodiscard]] ContractLock lock_policies() const;
  [[nodiscard]] ContractLock lock_contract(const std::string& name) const;
  [[nodiscard]] base::File lock_catalog(base::LockMode mode) const;

  // The folder in which a contract's versions and audiences are stored.
  [[nodiscard]] base::Path folder_of(const std::string& name) const;
  // The names of the registered contracts, sorted. It runs `recover_pending` for each.
  [[nodiscard]] std::vector<std::string> list_contracts() const;
  // Finds the file of the highest version, after `recover_pending`.
  [[nodiscard]] std::optional<base::Path> find_current_file(const std::string& name) const;
  // It is known even if the contract no longer loads.
  [[nodiscard]] std::optional<contract::SemanticVersion> current_version(const std::string& name) const;
  // Throws for an unknown name. A contract that no longer loads passes.
  void require_registered(const std::string& name) const;
  // Gives null for an unknown name. A stored contract that no longer loads is an error, and no older version is served
  // in its place. A child is given as `under_current_ancestors` has it.
  [[nodiscard]] ContractPtr find(const std::string& name) const;
  // As `find`, but a child has the ancestors that it was stored with.
  [[nodiscard]] ContractPtr find_stored(const std::string& name) const;
  // Names every contract whose binding overlaps the location, and perhaps others.
  [[nodiscard]] std::vector<std::string> names_near(const std::optional<storage::TableLocation>& location) const;
  // Those of these contracts that are registered, other than `except`. One that does not load is an error, since its
  // binding and its keys are not known.
  [[nodiscard]] std::vector<ContractPtr> load_all(const std::vector<std::string>& names,
                                                  const std::string& except = {}) const;
  [[nodiscard]] std::vector<ContractPtr> contracts_near(const std::optional<storage::TableLocation>& location,
                                                        const std::string& except = {}) const {
    return load_all(names_near(location), except);
  }
  // Every version that is stored or pending. It takes no lock.
  [[nodiscard]] std::vector<ContractPtr> stored_versions(const std::string& name) const;
  [[nodiscard]] ContractPtr require(const std::string& name) const;
  [[nodiscard]] ContractPtr require(const std::string& name, const std::string& version) const;
  [[nodiscard]] contract::SemanticVersion require_version(const std::string& name, const std::string& version) const;
  // A contract's versions, from the lowest.
  [[nodiscard]] std::vector<std::string> versions(const std::string& name) const;
  // Removes every version of a contract, and its audiences.
  void remove(const std::string& name) const;
  void remove(const std::string& name, const contract::SemanticVersion& version) const;
  void store(const contract::Contract& contract) const;
  // Stores a contract if, and only if, `commit_id` has been committed to `binding` by the time that the returned lock
  // is released or its process dies. A lookup of the name waits until then, and finds out which it was.
  [[nodiscard]] ContractLock store_with_commit(const contract::Contract& contract,
                                               const storage::TableLocation& binding,
                                               const std::string& commit_id) const;
  // Finishes or undoes a `store_with_commit` whose writer has gone, and waits for one that is at work. Every lookup of
  // a name does this first.
  void recover_pending(const std::string& name) const;
  // Cancels a `store_with_commit`. The caller holds its lock, and knows that there will be no such commit.
  void drop_pending(const std::string& name) const;

  // Makes the key of `pseudonym`, unless there is one. The key is never replaced.
  void make_secret() const;
  [[nodiscard]] bool has_secret() const;
  [[nodiscard]] std::string secret() const;

 private:
  struct CompiledFile {
    std::string text;
    std::string policies_text;  // Empty unless the contract has tags.
    ContractPtr contract;
  };

  [[nodiscard]] std::string policies_text() const;
  [[nodiscard]] ContractPtr compile_cached(const base::Path& path, const std::string& text) const;
  void prepare_folder(const contract::Contract& contract) const;
  // The caller holds the lock on the contract's folder.
  void recover_pending_locked(const std::string& name) const;

  base::Path root_;
  std::unique_ptr<io::ScratchFolder> scratch_;
  base::Path state_folder_;
  base::Path catalog_folder_;
  bool is_draft_ = false;
  bool is_sandbox_ = false;
  std::shared_ptr<const FunctionRegistry> functions_;
  const Workspace* source_workspace_ = nullptr;
  iceberg::WorkspaceCatalogs catalogs_;
  AsOf as_of_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, CompiledFile> compiled_;  // By path.
  std::map<std::string, std::shared_ptr<const storage::TableFormat>> host_tables_;
};

// As `find_stored`, but a contract that no longer loads also gives null, since registering it again is how that is
// mended. A newer format is refused.
ContractPtr find_loadable(const Workspace& workspace, const std::string& name);
// The same for `find`.
ContractPtr find_served(const Workspace& workspace, const std::string& name);
// Every contract that loads. Use it only for work that a missing contract cannot make unsafe.
std::vector<ContractPtr> loadable_contracts(const Workspace& workspace);
std::vector<ContractPtr> loadable_contracts(const Workspace& workspace, const std::vector<std::string>& names);

std::optional<contract::SemanticVersion> version_of(std::string_view contract_file);

}  // namespace stipule::engine
