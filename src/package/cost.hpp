#pragma once

#include "package/part.hpp"

namespace stipule::package {

// Of a table's files, unless they lie in an archive.
std::int64_t stored_bytes(const Model& model, const Resource& resource);
double estimated_seconds(const Model& model, Operation operation);

}  // namespace stipule::package
