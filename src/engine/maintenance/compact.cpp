#include <thread>

#include <unistd.h>

#include "base/strings.hpp"
#include "engine/maintenance/compaction_plan.hpp"
#include "engine/write/file_rewriter.hpp"

namespace stipule {
namespace engine {
namespace {

constexpr int kAttempts = 5;
constexpr std::int64_t kMemoryPerThread = std::int64_t{256} << 20U;

// A sort takes all the memory that it may before it spills, so without a limit of the user's it gets one of its own.
// What it cannot spill grows with the width of a row, so a larger limit is tried after each that is too small.
std::vector<EngineOptions> limits_to_try(const EngineOptions& given) {
  std::vector<EngineOptions> all;
  const int threads = given.threads > 0 ? given.threads : static_cast<int>(std::thread::hardware_concurrency());
  EngineOptions own{.threads = std::clamp(threads, 1, 8)};
  const std::int64_t machine = std::int64_t{::sysconf(_SC_PHYS_PAGES)} * ::sysconf(_SC_PAGESIZE);
  own.memory_limit = (1 + own.threads) * kMemoryPerThread;
  for (; given.memory_limit == 0 && own.memory_limit < machine / 2; own.memory_limit *= 3) all.push_back(own);
  all.push_back(given);
  return all;
}

class Compaction {
 public:
  Compaction(Engine::State& state, const Table& table, const EngineOptions& limits, const Control& control)
      : state_(state), limits_(limits), control_(control), tables_(readable_tables(table)), layout_(tables_) {}

  CompactReport run() {
    const Table& table = tables_[0];
    CompactReport report{.contract = table.contract().name, .clustered_by = layout_.cluster_columns()};
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const std::vector<storage::Replacement> replacements = prepare(report);
      if (replacements.empty()) return report;
      const base::File lock = table.lock_manifests();
      if (!holds_all(*table.binding().snapshot())) continue;
      AuditEntry audit(state_.workspace.state_folder(), "compact",
                       {{"contracts", audit_names(table.contract())}, {"rows", report.rows_rewritten}});
      transaction_->commit(audit, "compacted", [&](const storage::Snapshot& stored) {
        // Writers in other workspaces do not take the lock.
        if (!holds_all(stored))
          fail(ErrorKind::Conflict, "write conflict: another writer replaced files of `{}` while it was compacted",
               report.contract);
        return storage::Edit{
            .replacements = replacements, .written_at = last_write_time(stored), .only_rearranges = true};
      });
      report.notes = transaction_->update_manifests(Effect::Rearranges).notes;
      return report;
    }
    fail(ErrorKind::Conflict,
         "write conflict: other changes replaced the files of `{}` {} times while it was compacted", report.contract,
         kAttempts);
  }

 private:
  [[nodiscard]] std::vector<Table> readable_tables(const Table& table) const {
    std::ignore = open_dataset(state_, table, control_, Audience::Operator);
    return with_readable_data(state_, tables_on_binding(state_.workspace, table), control_);
  }

  [[nodiscard]] db::Session session() const {
    if (limits_.memory_limit == state_.options.memory_limit) return state_.session({.control = control_});
    return {db::open_database(limits_, state_.new_spill_folder()),
            {.control = control_},
            state_.workspace.caller_of_functions()};
  }

  // A run from an earlier attempt is used again if nothing has touched its files.
  std::vector<storage::Replacement> prepare(CompactReport& report) {
    const Dataset dataset = open_dataset(state_, tables_[0], control_, Audience::Operator);
    std::map<std::string, std::int64_t> rows;
    for (const storage::FileFacts& file : dataset.manifest->files) rows[file.entry.path] = file.entry.rows;
    std::vector<storage::Replacement> replacements;
    report.files_rewritten = report.files_written = report.rows_rewritten = 0;
    inputs_.clear();
    for (const std::vector<storage::DataFile>& run : layout_.runs(state_.session({.control = control_}), dataset)) {
      if (!transaction_) transaction_.emplace(session(), tables_);
      inputs_.insert(inputs_.end(), run.begin(), run.end());
      const auto [done, is_new] = done_.try_emplace(
          {base::pluck(run, &storage::DataFile::path), base::pluck(run, &storage::DataFile::version)});
      if (is_new) done->second = rewrite_together(*transaction_, *dataset.snapshot, run, layout_.order_of(run));
      replacements.push_back(done->second);
      report.files_rewritten += std::ssize(run);
      report.files_written += std::ssize(done->second.files);
      for (const storage::DataFile& file : run) report.rows_rewritten += rows.at(file.path);
    }
    return replacements;
  }

  [[nodiscard]] bool holds_all(const storage::Snapshot& stored) const {
    return storage::files_gone(inputs_, stored.files()).empty();
  }

  Engine::State& state_;
  const EngineOptions& limits_;
  const Control& control_;
  std::vector<Table> tables_;
  Layout layout_;
  std::optional<Transaction> transaction_;
  std::vector<storage::DataFile> inputs_;
  // By the paths and the versions of their files.
  std::map<std::array<std::vector<std::string>, 2>, storage::Replacement> done_;
};

}  // namespace
}  // namespace engine

CompactReport Engine::compact(const std::string& name, const Control& control) {
  const engine::Table table(state_->workspace, state_->workspace.require(name));
  table.require_writable();
  const std::vector<EngineOptions> all = engine::limits_to_try(state_->options);
  for (std::size_t i = 0;; ++i) {
    try {
      return engine::Compaction(*state_, table, all[i], control).run();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Limit || i + 1 == all.size()) throw;
    }
  }
}

}  // namespace stipule
