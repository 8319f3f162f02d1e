// What a caller is told of a contract: its columns, and how this caller gets them.
#pragma once

#include "engine/policy/access.hpp"

namespace stipule::engine {

// It makes the checks of `admit_caller`, and reads no row of the contract.
Description describe(EngineCore& core, const std::string& name, const Caller& caller, bool is_served);

// This redacts its errors.
Description describe_served(EngineCore& core, const std::string& name, const Caller& caller);
// The contracts that the caller may query, by name.
std::vector<Description> describe_all(EngineCore& core, const Caller& caller, bool is_served);

}  // namespace stipule::engine
