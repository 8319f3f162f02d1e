// The JSON that the engine's reports share with those of import, export and diff.
#pragma once

#include <stipule/reports.hpp>

#include "base/json.hpp"

namespace stipule::engine {

base::Json change_json(const ContractChange& change);
base::Json interval_json(const NoiseInterval& interval);
base::Json bound_cut_json(const BoundCut& cut);

}  // namespace stipule::engine
