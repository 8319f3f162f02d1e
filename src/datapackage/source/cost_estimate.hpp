// Estimates how long work on a package will take, from the sizes of its files.
#pragma once

#include "datapackage/source/part.hpp"

namespace stipule::datapackage {

// Returns the size of a table's files, or 0 if they are inside an archive.
std::int64_t stored_bytes(const PackageModel& model, const Resource& resource);
double estimated_seconds(const PackageModel& model, Operation operation);

}  // namespace stipule::datapackage
