// What the bounds of `private` and `noise` shapes cut off the stored rows. It is exact, and so for the operator alone.
#pragma once

#include "engine/table/dataset.hpp"

namespace stipule::engine {

// Measures the rows that pass the asserts, and the admits that read no caller.
std::vector<BoundCut> measure_bound_cuts(EngineCore& core, const BoundTable& table, const Dataset& dataset,
                                         const Control& control);

}  // namespace stipule::engine
