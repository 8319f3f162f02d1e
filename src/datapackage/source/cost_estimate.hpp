#pragma once

#include "datapackage/source/part.hpp"

namespace stipule::datapackage {

// Of a table's files, unless they lie in an archive.
std::int64_t stored_bytes(const Model& model, const Resource& resource);
double estimated_seconds(const Model& model, Operation operation);

}  // namespace stipule::datapackage
