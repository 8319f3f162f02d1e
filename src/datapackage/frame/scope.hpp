// Selects a subset of a package's tables, rows and columns.
#pragma once

#include "datapackage/frame/selection.hpp"

namespace stipule::datapackage {

struct ScopedTable {
  FramePtr frame;
  std::optional<RowPredicate> predicate;
  bool is_only_referenced = false;  // The table was not requested, but others refer to it.
};
using ScopedTables = std::map<std::string, ScopedTable>;

// With `requires_geometry`, an area that no table can be tested against is an error.
std::map<std::string, Frame> scope(const std::shared_ptr<const PackageModel>& model, const ScopeOptions& options,
                                   bool requires_geometry);

// Replaces each table's frame with its rows in the closure, which is computed when any of them is first read.
void follow_keys(const std::shared_ptr<const PackageModel>& model, ScopedTables& tables, const Control& control);

}  // namespace stipule::datapackage
