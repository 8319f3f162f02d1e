// The contracts, publications and key under `<root>/_peql/`.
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
#include "io/swap.hpp"
#include "storage/binding.hpp"
#include "storage/iceberg/catalog.hpp"

namespace stipule::engine {

using ContractPtr = std::shared_ptr<const contract::Contract>;

// The compiled form is the documents and the row schema, which compile to the same contract in every release.
std::string encode_compiled(const contract::Contract& contract);
contract::Contract read_compiled(const base::Path& path);
// `path` is for errors.
contract::Contract decode_compiled(const base::Path& path, const std::string& stored);

[[noreturn]] void fail_unknown_contract(const std::string& name);
void require_tenant_name(const std::string& name);

// Threads and processes may share one.
class Workspace {
 public:
  // A transient one keeps its state in a private temporary folder, which goes when it does.
  explicit Workspace(const base::Path& root, const EngineOptions& options = {});

  [[nodiscard]] const base::Path& root() const { return root_; }
  [[nodiscard]] const base::Path& state_folder() const { return state_; }

  [[nodiscard]] const iceberg::Catalog& catalog() const { return catalog_; }
  [[nodiscard]] const AsOf& as_of() const { return as_of_; }
  // Null unless the host program has bound one to this contract. It is in memory only.
  [[nodiscard]] std::shared_ptr<const storage::Binding> host_table(const std::string& name) const;
  void set_host_table(const std::string& name, std::shared_ptr<const storage::Binding> table);

  [[nodiscard]] const Functions& functions() const { return *functions_; }
  [[nodiscard]] cel::CallCustom caller_of_functions() const;

  // For a trial: every contract is then bound to one folder inside this workspace, and parents and functions may come
  // from the real one, which must outlive this.
  void stand_in_for(const Workspace& real);
  [[nodiscard]] const Workspace* real() const { return real_; }

  // Where a contract's versions and audiences are stored.
  [[nodiscard]] base::Path folder_of(const std::string& name) const;
  // Sorted.
  [[nodiscard]] std::vector<std::string> names() const;
  // The file of the highest version.
  [[nodiscard]] std::optional<base::Path> current_file(const std::string& name) const;
  // Null for an unknown name. A stored contract that no longer loads is an error; no older version stands in for it.
  // A child is given as `under_current_ancestors` has it.
  [[nodiscard]] ContractPtr find(const std::string& name) const;
  // The same, with the ancestors that it was stored with.
  [[nodiscard]] ContractPtr find_stored(const std::string& name) const;
  // Every contract but this one. One that does not load is an error, since its binding and its keys are not known.
  [[nodiscard]] std::vector<ContractPtr> other_contracts(const std::string& name = {}) const;
  [[nodiscard]] ContractPtr require(const std::string& name) const;
  [[nodiscard]] ContractPtr require(const std::string& name, const std::string& version) const;
  [[nodiscard]] contract::Version require_version(const std::string& name, const std::string& version) const;
  // From the lowest.
  [[nodiscard]] std::vector<std::string> versions(const std::string& name) const;
  // Every version, and its audiences.
  void remove(const std::string& name) const;
  void remove(const std::string& name, const contract::Version& version) const;
  void store(const contract::Contract& contract) const;
  // Stores a contract if, and only if, `commit_id` has been committed to `binding` by the time that the result goes or
  // its process dies. Whoever looks the name up waits until then, and settles which it was.
  [[nodiscard]] base::File store_with_commit(const contract::Contract& contract, const base::Path& binding,
                                             const std::string& commit_id) const;
  // For the holder of that result, once it knows that there will be no such commit.
  void drop_pending(const std::string& name) const;

  // The key of `pseudonym`. It is made for the first contract that needs it, and never again.
  void make_secret() const;
  [[nodiscard]] std::string secret() const;

 private:
  void prepare_folder(const contract::Contract& contract) const;
  // The caller holds the lock on the contract's folder.
  void settle(const std::string& name) const;

  base::Path root_;
  std::unique_ptr<io::Scratch> scratch_;
  base::Path state_;
  std::shared_ptr<const Functions> functions_;
  const Workspace* real_ = nullptr;
  iceberg::Catalog catalog_;
  AsOf as_of_;
  mutable std::mutex mutex_;
  // For each name, the stored text and what it compiled to.
  mutable std::map<std::string, std::pair<std::string, ContractPtr>> compiled_;
  std::map<std::string, std::shared_ptr<const storage::Binding>> host_tables_;
};

// As they were stored. Null too for one that no longer loads, since registering again is how that is mended. A newer
// format is refused.
ContractPtr find_loadable(const Workspace& workspace, const std::string& name);
// For work that a missing contract cannot make unsafe.
std::vector<ContractPtr> loadable_contracts(const Workspace& workspace);

std::optional<contract::Version> version_of(const base::Path& contract_file);

}  // namespace stipule::engine
