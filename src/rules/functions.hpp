// The built-in functions and methods. Each call throws a Fault for a mistake.
#pragma once

#include "rules/syntax.hpp"
#include "rules/tree.hpp"

namespace stipule::rules {

void require_function(const Syntax& call);
Tree apply_function(const Syntax& call, const std::vector<Tree>& args);

}  // namespace stipule::rules
