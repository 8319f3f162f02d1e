// What a compaction would change in a table's files.
#pragma once

#include "engine/table/dataset.hpp"

namespace stipule::engine {

class Layout {
 public:
  // `tables` are those on one binding. The first one's admit rules lead the order.
  explicit Layout(const std::vector<Table>& tables);

  // The columns that admit rules compare with the caller, those compared for equality first.
  [[nodiscard]] const std::vector<std::string>& cluster_columns() const { return columns_; }
  // Those, and then any that these files were clustered by. Their rows would still follow them, and a view must know.
  [[nodiscard]] std::vector<std::string> order_of(const std::vector<storage::DataFile>& run) const;
  // The files to write again. Those of one run can share a file.
  [[nodiscard]] std::vector<std::vector<storage::DataFile>> runs(const db::Session& session,
                                                                 const Dataset& dataset) const;
  // Why queries would gain from it. A gain too small to notice is left out.
  [[nodiscard]] std::vector<std::string> advice(const Dataset& dataset) const;

 private:
  [[nodiscard]] bool is_stale(const Dataset& dataset, std::size_t file) const;
  [[nodiscard]] bool needs_sorting(const storage::FileFacts& facts) const;
  [[nodiscard]] bool is_clustered(const Dataset& dataset, std::size_t file) const;

  std::vector<std::string> columns_;
  std::size_t leading_ = 0;  // How many of them a file's order must start with.
  std::set<std::string> calculations_;
};

}  // namespace stipule::engine
