// Overload resolution for the built-in functions and methods, and for custom ones. A bad call throws an ExprError.
#pragma once

#include "cel/ast.hpp"
#include "cel/custom_function.hpp"
#include "cel/expr_tree.hpp"

namespace stipule::cel {

bool is_built_in(const std::string& name);
void require_function(const AstNode& call);
ExprTree apply_function(const AstNode& call, const std::vector<ExprTree>& args);
ExprTree apply_custom(const AstNode& call, const CustomFunction& function, const std::vector<ExprTree>& args);

}  // namespace stipule::cel
