// A copy of a workspace's catalog, changed to match some definitions. Nothing reads it until it is swapped in.
#pragma once

#include "engine/catalog/definitions.hpp"
#include "engine/catalog/workspace.hpp"

namespace stipule::engine {

class EngineCore;

// The rows from which a contract takes its row schema, by the contract's name. Others have the one that they declare.
using Samples = std::map<std::string, contract::InferredSchema>;

class CatalogDraft {
 public:
  // `folder` must not exist yet. With `is_final`, writers to the changed tables wait for as long as the draft lives.
  CatalogDraft(EngineCore& core, const base::Path& folder, bool is_final);

  // Throws if the definitions do not compile, or do not fit the stored data.
  void match(const Definitions& definitions, const Samples& samples, bool prune);

  [[nodiscard]] const Workspace& workspace() const { return draft_; }
  // What the changes mean for the stored rows, and the compiler's warnings.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  [[nodiscard]] const std::vector<Diagnostic>& warnings() const { return warnings_; }

  // Whether any file differs from the workspace's.
  [[nodiscard]] bool is_changed() const;
  // Makes this the workspace's catalog, in one step that a crash cannot split. Throws Conflict if that has changed.
  void swap_in() const;

 private:
  void match_all(bool prune);
  void match_policies(bool prune);
  [[nodiscard]] ContractPtr outline_of(const std::string& name, std::size_t depth = 0) const;
  ContractPtr settle(const std::string& name);
  [[nodiscard]] ContractPtr compile_defined(const Definitions::Parsed& definition);
  [[nodiscard]] ContractPtr follow_ancestors(const std::string& name);
  ContractPtr store(const ContractPtr& contract);

  EngineCore& core_;
  const Workspace& live_;
  Workspace draft_;
  bool is_final_;
  std::string live_digest_;
  const Definitions* definitions_ = nullptr;
  const Samples* samples_ = nullptr;
  std::map<std::string, ContractPtr> settled_;  // Null while its ancestors are being settled, or if it does not load.
  std::map<storage::TableLocation, std::optional<base::File>> writer_locks_;
  std::vector<std::string> notes_;
  std::vector<Diagnostic> warnings_;
  bool uses_secret_ = false;
};

}  // namespace stipule::engine
