// One change to a binding: its staged files, its commit, and the manifests of every contract on it.
#pragma once

#include "engine/audit/audit_log.hpp"
#include "engine/table/manifest_builder.hpp"
#include "storage/staging.hpp"

namespace stipule::engine {

// What a change does to the rows, which decides how much of each manifest can be kept.
enum class ChangeKind : std::uint8_t { Overwrites, Adds, Rearranges, Removes };

struct CommitOutcome {
  std::optional<storage::Manifest> manifest;  // The target's manifest, unless it is left to be rebuilt.
  std::vector<std::string> notes;
  std::optional<std::int64_t> snapshot_id;
};

class Transaction {
 public:
  // `tables` are the target, then the others on its binding.
  Transaction(db::Session session, std::vector<BoundTable> tables);

  [[nodiscard]] const db::Session& session() const { return session_; }
  [[nodiscard]] const std::vector<BoundTable>& tables() const { return tables_; }
  [[nodiscard]] const BoundTable& target() const { return tables_[0]; }
  [[nodiscard]] const std::string& id() const { return staging_->id(); }
  [[nodiscard]] storage::Staging& staging() const { return *staging_; }

  // Each call of these two gives a new name.
  std::string new_staging_prefix();
  std::string new_file_name();
  void record(const BoundTable& table, storage::FileStats stats);
  // The staged files, with their statistics under the target's contract.
  [[nodiscard]] std::vector<LocatedFile> locate(const std::vector<storage::NewFile>& files) const;
  // Works out, before the commit, what the files add to each manifest. Gives the target's part.
  storage::Manifest summarise_added(const std::vector<storage::NewFile>& files);

  // The caller holds the lock on the manifests from before `commit` until after `update_manifests`.
  void commit(AuditEntry& audit, std::string_view outcome, const storage::UpdatePlanner& plan);
  CommitOutcome update_manifests(ChangeKind kind);
  // As `describes_files`, and false for no manifest. A change asks this before and after its commit, and the files are
  // looked at only once.
  [[nodiscard]] bool describes(const BoundTable& table, const std::shared_ptr<const storage::Manifest>& manifest,
                               const storage::Snapshot& snapshot) const;

 private:
  [[nodiscard]] std::vector<LocatedFile> locate(const BoundTable& table,
                                                const std::vector<storage::NewFile>& files) const;
  [[nodiscard]] std::optional<std::vector<storage::FileStats>> committed_files(const BoundTable& table,
                                                                               const storage::Manifest* earlier) const;
  [[nodiscard]] std::optional<storage::Manifest> derive_manifest(std::size_t index, ChangeKind kind) const;

  db::Session session_;
  std::vector<BoundTable> tables_;
  std::unique_ptr<storage::Staging> staging_;
  int prefixes_ = 0;
  int file_names_ = 0;
  std::map<std::string, std::map<std::string, storage::FileStats>> new_file_stats_;  // By contract, then by path.
  std::vector<storage::Manifest> added_;
  storage::CommitResult committed_;
  std::vector<std::string> notes_;
  mutable std::pair<std::shared_ptr<const storage::Manifest>, std::shared_ptr<const storage::Commit>> described_;
};

}  // namespace stipule::engine
