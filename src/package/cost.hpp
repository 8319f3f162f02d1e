#pragma once

#include "package/part.hpp"

namespace stipule::package {

double estimated_seconds(const Model& model, Operation operation);

}  // namespace stipule::package
