// Engine::compact: rewrites the files that the planner chooses, and commits them if no other change has replaced them.
#include <thread>

#include <unistd.h>

#include "base/strings.hpp"
#include "engine/core.hpp"
#include "engine/maintenance/compaction_plan.hpp"
#include "engine/write/file_rewriter.hpp"
#include "privacy/enforcer.hpp"

namespace stipule {
namespace engine {
namespace {

constexpr int kAttempts = 5;
constexpr std::int64_t kMemoryPerThread = std::int64_t{256} << 20U;

// A sort takes all the memory that it may before it spills, so it gets a limit even if the user has set none. What it
// cannot spill grows with the width of a row, so a larger limit is tried after each that is too small.
std::vector<EngineOptions> limits_to_try(const EngineOptions& configured) {
  std::vector<EngineOptions> all;
  const int threads =
      configured.threads > 0 ? configured.threads : static_cast<int>(std::thread::hardware_concurrency());
  EngineOptions limited{.threads = std::clamp(threads, 1, 8)};
  const std::int64_t physical_memory = std::int64_t{::sysconf(_SC_PHYS_PAGES)} * ::sysconf(_SC_PAGESIZE);
  limited.memory_limit = (1 + limited.threads) * kMemoryPerThread;
  for (; configured.memory_limit == 0 && limited.memory_limit < physical_memory / 2; limited.memory_limit *= 3)
    all.push_back(limited);
  all.push_back(configured);
  return all;
}

class Compaction {
 public:
  Compaction(EngineCore& core, const BoundTable& table, const EngineOptions& limits, const Control& control)
      : core_(core), limits_(limits), control_(control), tables_(readable_tables(table)), planner_(tables_) {}

  CompactReport run() {
    const BoundTable& table = tables_[0];
    CompactReport report{.contract = table.contract().name, .clustered_by = planner_.cluster_columns()};
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const std::vector<storage::FileReplacement> replacements = prepare(report);
      if (replacements.empty()) return report;
      const base::File lock = table.lock_manifests();
      if (!has_all_inputs(*table.binding().open_snapshot())) continue;
      AuditEntry audit(core_.workspace().state_folder(), "compact",
                       {{"contracts", audit_names(table.contract())}, {"rows", report.rows_rewritten}});
      transaction_->commit(audit, "compacted", [&](const storage::Snapshot& stored) {
        // Writers in other workspaces do not take the lock.
        if (!has_all_inputs(stored))
          fail(ErrorCode::Conflict, "write conflict: another writer replaced files of `{}` while it was compacted",
               report.contract);
        return storage::SnapshotUpdate{
            .replacements = replacements, .written_at = last_write_time(stored), .is_compaction = true};
      });
      report.notes = transaction_->update_manifests(ChangeKind::Rearranges).notes;
      return report;
    }
    fail(ErrorCode::Conflict,
         "write conflict: other changes replaced the files of `{}` {} times while it was compacted", report.contract,
         kAttempts);
  }

 private:
  [[nodiscard]] std::vector<BoundTable> readable_tables(const BoundTable& table) const {
    std::ignore = open_dataset(core_, table, control_);
    return with_readable_data(core_, tables_on_binding(core_.workspace(), table), control_);
  }

  [[nodiscard]] db::Session session() const {
    if (limits_.memory_limit == core_.options().memory_limit) return core_.open_session({.control = control_});
    return {privacy::open_gated_database(limits_, core_.new_spill_folder()),
            {.control = control_},
            core_.workspace().function_invoker()};
  }

  // Rewrites each run of files. A run from an earlier attempt is reused if its files have not changed.
  std::vector<storage::FileReplacement> prepare(CompactReport& report) {
    const Dataset dataset = open_dataset(core_, tables_[0], control_);
    std::map<std::string, std::int64_t> rows;
    for (const storage::FileStats& file : dataset.manifest->files) rows[file.entry.path] = file.entry.rows;
    std::vector<storage::FileReplacement> replacements;
    report.files_rewritten = report.files_written = report.rows_rewritten = 0;
    inputs_.clear();
    for (const std::vector<storage::DataFile>& run :
         planner_.runs(core_.open_session({.control = control_}), dataset)) {
      if (!transaction_) transaction_.emplace(session(), tables_);
      inputs_.insert(inputs_.end(), run.begin(), run.end());
      const auto [rewritten, is_new] = rewritten_.try_emplace({base::pluck(run, &storage::DataFile::path),
                                                               base::pluck(run, &storage::DataFile::version),
                                                               base::pluck(run, &storage::DataFile::deletes)});
      if (is_new) rewritten->second = rewrite_together(*transaction_, *dataset.snapshot, run, planner_.order_of(run));
      replacements.push_back(rewritten->second);
      report.files_rewritten += std::ssize(run);
      report.files_written += std::ssize(rewritten->second.files);
      for (const storage::DataFile& file : run) report.rows_rewritten += rows.at(file.path);
    }
    return replacements;
  }

  [[nodiscard]] bool has_all_inputs(const storage::Snapshot& stored) const {
    return storage::file_difference(inputs_, stored.files()).empty();
  }

  EngineCore& core_;
  const EngineOptions& limits_;
  const Control& control_;
  std::vector<BoundTable> tables_;
  CompactionPlanner planner_;
  std::optional<Transaction> transaction_;
  std::vector<storage::DataFile> inputs_;
  // The rewritten runs, by the paths, the versions and the deletes of their files.
  std::map<std::array<std::vector<std::string>, 3>, storage::FileReplacement> rewritten_;
};

}  // namespace
}  // namespace engine

CompactReport Engine::compact(const std::string& name, const Control& control) {
  const engine::BoundTable table(state_->workspace(), state_->workspace().require(name));
  table.require_writable();
  const std::vector<EngineOptions> all = engine::limits_to_try(state_->options());
  for (std::size_t i = 0;; ++i) {
    try {
      return engine::Compaction(*state_, table, all[i], control).run();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Limit || i + 1 == all.size()) throw;
    }
  }
}

}  // namespace stipule
