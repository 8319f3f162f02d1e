// The type rules of CEL's operators. Each function gives a tree or throws an ExprError.
#pragma once

#include "cel/ast.hpp"
#include "cel/expr_tree.hpp"

namespace stipule::cel {

// Durations reach about 292 years either way, as far as nanoseconds in 64 bits do.
constexpr std::int64_t kMaxDurationMicros = INT64_MAX / 1000;

void require_bool(const ExprTree& tree, Span span);

// For `?:`, the caller must guard against a null condition.
ExprTree apply_operator(const AstNode& ast, const std::vector<ExprTree>& args);
// The list evaluates to an error unless all of `no_error_tests` are true.
ExprTree make_list(const AstNode& ast, const std::vector<ExprTree>& elements,
                   const std::vector<ExprTree>& no_error_tests);
// Builds `needle in [elements]`. A number literal is coerced to the type on the other side.
ExprTree make_membership(const AstNode& ast, ExprTree needle, std::vector<ExprTree> elements,
                         const std::vector<ExprTree>& no_error_tests);

// Gives `value`, which is an int64, as a timestamp, a date or a duration. It evaluates to an error outside that type's
// range.
ExprTree range_checked(const Type& type, ExprTree value);

}  // namespace stipule::cel
