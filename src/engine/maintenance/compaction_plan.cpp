#include "engine/maintenance/compaction_plan.hpp"

#include <span>

#include "base/strings.hpp"
#include "duckdb/parquet/parquet_rewrite.hpp"
#include "duckdb/write/table_file_writer.hpp"
#include "engine/policy/stored_order.hpp"
#include "engine/write/file_rewriter.hpp"

namespace stipule::engine {
namespace {

using cel::ExprOp;

constexpr std::int64_t kSmallFileBytes = std::int64_t{128} << 20U;
constexpr std::int64_t kSmallFilesWorthMerging = 3;

void add_compared_columns(const cel::ExprTree& tree, bool for_equality, std::vector<std::string>& columns) {
  if ((tree->reads & cel::kReadsRow) == 0 || (tree->reads & (cel::kReadsCaller | cel::kReadsNow)) == 0) return;
  if (base::is_any_of(tree->op, ExprOp::And, ExprOp::Or, ExprOp::Not, ExprOp::IsTrue, ExprOp::Guard,
                      ExprOp::Conditional)) {
    for (const cel::ExprTree& arg : tree->args) add_compared_columns(arg, for_equality, columns);
    return;
  }
  const bool is_equality =
      base::is_any_of(tree->op, ExprOp::In, ExprOp::Exists) || base::is_any_of(tree->name, "=", "equal_double");
  if (is_equality != for_equality) return;
  cel::walk(tree, [&](const cel::ExprTree& node) {
    const bool is_plain = node->op == ExprOp::Column && node->type.is_scalar();
    if (is_plain && !base::contains(columns, node->name)) columns.push_back(node->name);
  });
}

std::vector<std::string> compared_columns(const BoundTable& table, bool for_equality) {
  std::vector<std::string> columns;
  for (const contract::CheckRule& admit : table.contract().admits)
    add_compared_columns(admit.tree, for_equality, columns);
  return columns;
}

// Callers who get a mask would have the rows sorted again for each query, unless an equality leaves them one value.
bool may_cluster_by(const std::vector<BoundTable>& tables, const std::string& column) {
  return std::ranges::all_of(tables, [&](const BoundTable& table) {
    return !is_masked(table.contract(), column) || base::contains(compared_columns(table, true), column);
  });
}

bool is_small(const FileEntry& file) { return file.rows < db::kFileRows / 2 && file.bytes < kSmallFileBytes; }

bool has_deletes(const Dataset& dataset, std::size_t file) { return !dataset.manifest->files[file].deletes.empty(); }

using PartitionGroups = std::map<std::array<std::string, 3>, std::vector<std::size_t>>;

// Files can be merged only within a partition. `kind_of` may split a partition further.
PartitionGroups files_by_partition(const Dataset& dataset,
                                   const std::function<std::string(const std::string&)>& kind_of = {}) {
  PartitionGroups groups;
  const std::vector<storage::DataFile>& files = dataset.snapshot->files();
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string& path = files[i].path;
    groups[{folder_of(path), dataset.snapshot->partition_key(path), kind_of ? kind_of(path) : ""}].push_back(i);
  }
  return groups;
}

}  // namespace

CompactionPlanner::CompactionPlanner(const std::vector<BoundTable>& tables) {
  for (const BoundTable& table : tables) {
    for (const bool for_equality : {true, false}) {
      for (const std::string& name : compared_columns(table, for_equality)) {
        if (!base::contains(columns_, name) && may_cluster_by(tables, name)) columns_.push_back(name);
      }
    }
    if (required_prefix_ == 0) required_prefix_ = columns_.size();
    for (const auto& [name, tree] : table.stored_columns()) calculations_.insert(name);
  }
}

std::vector<std::string> CompactionPlanner::order_of(const std::vector<storage::DataFile>& run) const {
  std::vector<std::string> order = columns_;
  for (const storage::DataFile& file : run) {
    for (const std::string& name : file.sorted_by) {
      if (!base::contains(order, name)) order.push_back(name);
    }
  }
  return order;
}

bool CompactionPlanner::is_stale(const Dataset& dataset, std::size_t file) const {
  if (calculations_.empty()) return false;
  return !dataset.is_intact(file) ||
         !std::ranges::includes(dataset.snapshot->files()[file].calculations.names(), calculations_);
}

// Partition folders already separate the rows by their columns.
bool CompactionPlanner::needs_sorting(const storage::FileStats& stats) const {
  return std::ranges::any_of(std::span(columns_).first(required_prefix_),
                             [&](const std::string& name) { return !stats.partition.contains(name); });
}

bool CompactionPlanner::is_clustered(const Dataset& dataset, std::size_t file) const {
  if (!needs_sorting(dataset.manifest->files[file])) return true;
  const std::vector<std::string>& order = dataset.snapshot->files()[file].sorted_by;
  return dataset.is_intact(file) && order.size() >= required_prefix_ &&
         std::ranges::equal(std::span(order).first(required_prefix_), std::span(columns_).first(required_prefix_));
}

std::vector<std::vector<storage::DataFile>> CompactionPlanner::runs(const db::Session& session,
                                                                    const Dataset& dataset) const {
  const bool may_differ = dataset.snapshot->has_external_rows();
  const auto merge_key = [&](const std::string& path) {
    return may_differ ? db::merge_key(*db::read_parquet_schema(session, dataset.snapshot->locate(path))) : "";
  };
  std::vector<std::vector<storage::DataFile>> runs;
  for (const auto& [key, files] : files_by_partition(dataset, merge_key)) {
    std::vector<storage::DataFile> run;
    bool is_needed = false;
    for (const std::size_t i : files) {
      const bool needs_rewrite = has_deletes(dataset, i) || is_stale(dataset, i) || !is_clustered(dataset, i);
      if (needs_rewrite || is_small(dataset.manifest->files[i].entry)) run.push_back(dataset.snapshot->files()[i]);
      is_needed = is_needed || needs_rewrite;
    }
    if (is_needed || run.size() > 1) runs.push_back(std::move(run));
  }
  return runs;
}

std::vector<std::string> CompactionPlanner::advice(const Dataset& dataset) const {
  std::int64_t small_files = 0;
  std::int64_t stale_files = 0;
  std::int64_t unclustered_rows = 0;
  for (const auto& [key, files] : files_by_partition(dataset)) {
    std::int64_t small = 0;
    std::int64_t unclustered = 0;
    for (const std::size_t i : files) {
      const FileEntry& entry = dataset.manifest->files[i].entry;
      const std::vector<std::string>& order = dataset.snapshot->files()[i].sorted_by;
      // An order that suits another contract on the binding is left alone, or each compaction would undo the other's.
      const bool suits_another = !order.empty() && base::contains(columns_, order[0]) && dataset.is_intact(i);
      small += is_small(entry) ? 1 : 0;
      stale_files += is_stale(dataset, i) ? 1 : 0;
      unclustered += is_clustered(dataset, i) || suits_another ? 0 : entry.rows;
    }
    if (small >= kSmallFilesWorthMerging) small_files += small;
    if (unclustered > db::kClusterRows) unclustered_rows += unclustered;
  }
  std::vector<std::string> reasons;
  if (small_files > 0) reasons.push_back(base::pluralize(small_files, "small file"));
  if (stale_files > 0) reasons.push_back(base::pluralize(stale_files, "file") + " without the current flags and masks");
  if (unclustered_rows > 0)
    reasons.push_back(fmt::format("{} rows not clustered by {}", unclustered_rows, fmt::join(columns_, ", ")));
  return reasons;
}

}  // namespace stipule::engine
