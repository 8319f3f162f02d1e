// The keys under which rows are cached.
#pragma once

#include "engine/policy/policy_plan.hpp"

namespace stipule::engine {

// Whether the same rules give the same rows again, while the manifest stays as it is.
bool is_repeatable(const BoundTable& table, const Dataset& dataset);
// Covers the rules and the data.
std::string fingerprint_of(const BoundTable& table, const Dataset& dataset);
// Repeatable plans with the same key give the same rows. It depends on the caller only through what the rules fold to,
// so callers whom the contract treats alike share it. It throws if a rule reads a value that the caller lacks.
std::string view_key(const PolicyPlan& plan);

}  // namespace stipule::engine
