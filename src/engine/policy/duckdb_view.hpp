#pragma once

#include "engine/table/dataset.hpp"
#include "gate/query.hpp"

namespace stipule::engine {

struct BuiltView {
  db::View view;
  bool all_stored = false;  // Every file has, and is trusted for, all of the contract's flags and calculations.
  std::set<std::size_t> masked;
};

// The rows and columns that the contract leaves to the caller whose values `facts` gives, under the shapes that apply.
BuiltView build_view(const db::Session& session, const Table& table, const Dataset& dataset, const cel::Facts& facts,
                     const std::vector<const contract::Shape*>& shapes, bool use_stored);

}  // namespace stipule::engine
