// Cutting a part out of a package.
#pragma once

#include "datapackage/frame/selection.hpp"

namespace stipule::datapackage {

struct ScopedTable {
  FramePtr frame;
  std::optional<RowTest> test;
  bool is_only_needed = false;  // It was not asked for, but others refer to it.
};
using ScopedTables = std::map<std::string, ScopedTable>;

// With `needs_shapes`, an area that no table can be tested against is an error.
std::map<std::string, Frame> scope(const std::shared_ptr<const Model>& model, const ScopeOptions& options,
                                   bool needs_shapes);

// follow_keys.cpp: gives each table its rows, which are found when any are first needed.
void follow_keys(const std::shared_ptr<const Model>& model, ScopedTables& tables, const Control& control);

}  // namespace stipule::datapackage
