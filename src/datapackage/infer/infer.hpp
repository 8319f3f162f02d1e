#pragma once

#include "datapackage/model.hpp"

namespace stipule::datapackage {

Inferred infer(const Model& model, const InferOptions& options);

// suggest_keys.cpp: gives tables that have a schema the primary and foreign keys that their names suggest and that
// every row keeps.
void suggest_keys(const Model& model, std::vector<Resource>& tables, const Control& control);

// A name that either version of the standard allows.
std::string package_name(const Model& model);

}  // namespace stipule::datapackage
