// The built-in functions and methods. Each call throws a Fault for a mistake.
#pragma once

#include "cel/custom_function.hpp"
#include "cel/ast.hpp"
#include "cel/expr_tree.hpp"

namespace stipule::cel {

bool is_built_in(const std::string& name);
void require_function(const Syntax& call);
Tree apply_function(const Syntax& call, const std::vector<Tree>& args);
Tree apply_custom(const Syntax& call, const CustomFunction& function, const std::vector<Tree>& args);

}  // namespace stipule::cel
