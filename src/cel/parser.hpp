// The recursive-descent parser, from CEL text to an AST. Its limits bound the recursion of every later pass.
#pragma once

#include <string_view>

#include "cel/ast.hpp"

namespace stipule::cel {

constexpr std::size_t kMaxExpressionBytes = 65536;
constexpr int kMaxExpressionDepth = 100;

// Throws an ExprError at the first syntax error.
AstNode parse(std::string_view source);

}  // namespace stipule::cel
