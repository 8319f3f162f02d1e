#include <thread>

#include "base/strings.hpp"
#include "engine/layout.hpp"
#include "engine/rewrite.hpp"

namespace stipule {
namespace engine {
namespace {

constexpr int kAttempts = 5;
constexpr std::int64_t kSortingMemory = std::int64_t{256} << 20U;
constexpr std::int64_t kMemoryPerThread = std::int64_t{256} << 20U;

// A sort takes all the memory that it may before it spills, so without a limit of the user's it gets one of its own.
db::Session bounded_session(Engine::State& state, const Control& control) {
  if (state.options.memory_limit > 0) return state.session({.control = control});
  EngineOptions options = state.options;
  const int threads = options.threads > 0 ? options.threads : static_cast<int>(std::thread::hardware_concurrency());
  options.threads = std::clamp(threads, 1, 8);
  options.memory_limit = kSortingMemory + (options.threads * kMemoryPerThread);
  return {db::open_database(options, state.new_spill_folder()), {.control = control}};
}

class Compaction {
 public:
  Compaction(Engine::State& state, const Table& table, const Control& control)
      : state_(state), control_(control), tables_(readable_tables(table)), layout_(tables_) {}

  CompactReport run() {
    const Table& table = tables_[0];
    CompactReport report{.contract = table.contract().name, .clustered_by = layout_.cluster_columns()};
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const std::vector<storage::Replacement> replacements = prepare(report);
      if (replacements.empty()) return report;
      const base::File lock = table.lock_manifests();
      if (!holds_all(*table.binding().snapshot(), replacements)) continue;
      AuditEntry audit(state_.workspace.state_folder(), "compact",
                       {{"contracts", audit_names(table.contract())}, {"rows", report.rows_rewritten}});
      transaction_->commit(audit, "compacted", [&](const storage::Snapshot& stored) {
        return storage::Edit{.replacements = replacements, .written_at = written_at(table, stored)};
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

  // A run from an earlier attempt is used again if nothing has touched its files.
  std::vector<storage::Replacement> prepare(CompactReport& report) {
    const Dataset dataset = open_dataset(state_, tables_[0], control_, Audience::Operator);
    std::map<std::string, std::int64_t> rows;
    for (const storage::FileFacts& file : dataset.manifest->files) rows[file.entry.path] = file.entry.rows;
    std::vector<storage::Replacement> replacements;
    report.files_rewritten = report.files_written = report.rows_rewritten = 0;
    for (const std::vector<storage::DataFile>& run : layout_.runs(dataset)) {
      if (!transaction_) transaction_.emplace(bounded_session(state_, control_), tables_);
      const auto [done, is_new] = done_.try_emplace(base::pluck(run, &storage::DataFile::path));
      if (is_new) done->second = rewrite_together(*transaction_, run, layout_.cluster_columns());
      replacements.push_back(done->second);
      report.files_rewritten += std::ssize(run);
      report.files_written += std::ssize(done->second.files);
      for (const storage::DataFile& file : run) report.rows_rewritten += rows.at(file.path);
    }
    return replacements;
  }

  static bool holds_all(const storage::Snapshot& stored, const std::vector<storage::Replacement>& replacements) {
    std::set<std::string_view> paths;
    for (const storage::DataFile& file : stored.files()) paths.insert(file.path);
    return std::ranges::all_of(replacements, [&](const storage::Replacement& each) {
      return std::ranges::all_of(each.old_paths, [&](const std::string& path) { return paths.contains(path); });
    });
  }

  Engine::State& state_;
  const Control& control_;
  std::vector<Table> tables_;
  Layout layout_;
  std::optional<Transaction> transaction_;
  std::map<std::vector<std::string>, storage::Replacement> done_;
};

}  // namespace
}  // namespace engine

CompactReport Engine::compact(const std::string& name, const Control& control) {
  const engine::Table table(state_->workspace, state_->workspace.require(name));
  table.require_folder();
  return engine::Compaction(*state_, table, control).run();
}

}  // namespace stipule
