// Chooses the files that a compaction rewrites, and the order of their rows.
#pragma once

#include "engine/table/dataset.hpp"

namespace stipule::engine {

class CompactionPlanner {
 public:
  // `tables` are those on one binding. The first one's admit rules lead the order.
  explicit CompactionPlanner(const std::vector<BoundTable>& tables);

  // The columns that admit rules compare with the caller, those compared for equality first.
  [[nodiscard]] const std::vector<std::string>& cluster_columns() const { return columns_; }
  // The cluster columns, and then any that these files were sorted by. The rows would still follow that order, and a
  // view must know of it.
  [[nodiscard]] std::vector<std::string> order_of(const std::vector<storage::DataFile>& run) const;
  // The files to rewrite. Those of one run can be merged into one file.
  [[nodiscard]] std::vector<std::vector<storage::DataFile>> runs(const db::Session& session,
                                                                 const Dataset& dataset) const;
  // Says why queries would gain from a compaction. A gain too small to notice is left out.
  [[nodiscard]] std::vector<std::string> advice(const Dataset& dataset) const;

 private:
  [[nodiscard]] bool is_stale(const Dataset& dataset, std::size_t file) const;
  [[nodiscard]] bool needs_sorting(const storage::FileStats& stats) const;
  [[nodiscard]] bool is_clustered(const Dataset& dataset, std::size_t file) const;

  std::vector<std::string> columns_;
  std::size_t required_prefix_ = 0;  // How many of `columns_` a file's order must start with.
  std::set<std::string> calculations_;
};

}  // namespace stipule::engine
