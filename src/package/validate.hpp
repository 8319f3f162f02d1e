#pragma once

#include "package/model.hpp"

namespace stipule::package {

ValidationReport validate(const Model& model, const ValidateOptions& options);

// file_hashes.cpp: whether there are paths, and each is a file of the store that a descriptor may name.
bool are_own_files(const Store& store, const Names& paths);
// Sets an entry's `bytes` and `hash`, in the algorithm that it has or else SHA-256.
void refresh_hash(const Store& store, const Names& paths, Json& entry);
void check_hash(const Model& model, const Resource& resource, const Notes& notes);

// locate.cpp: gives each issue of a row that has a place on a map its `x` and `y`.
void locate(const Model& model, const Control& control, ValidationReport& report);

}  // namespace stipule::package
