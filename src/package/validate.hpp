#pragma once

#include "package/model.hpp"

namespace stipule::package {

ValidationReport validate(const Model& model, const ValidateOptions& options);

// file_hashes.cpp: of a resource's files as they are stored, end to end. The hash is empty for an unknown algorithm.
struct FileFacts {
  std::string hash;  // As a descriptor writes it.
  std::int64_t bytes = 0;
};
FileFacts measure_files(const Store& store, const Names& paths, const std::string& algorithm);
// The algorithm that a descriptor's `hash` names.
std::string algorithm_of(const std::string& hash);
void check_hash(const Model& model, const Resource& resource, const Notes& notes);

// locate.cpp: gives each issue of a row that has a place on a map its `x` and `y`.
void locate(const Model& model, const Control& control, ValidationReport& report);

}  // namespace stipule::package
