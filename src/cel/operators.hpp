// The typing of CEL's operators. Each call gives a tree or throws a Fault.
#pragma once

#include "cel/ast.hpp"
#include "cel/expr_tree.hpp"

namespace stipule::cel {

// Durations reach about 292 years either way, as far as nanoseconds in 64 bits do.
constexpr std::int64_t kLongestDuration = INT64_MAX / 1000;

void require_bool(const Tree& tree, Span span);

// The caller guards `?:` against a null condition.
Tree apply_operator(const Syntax& syntax, const std::vector<Tree>& args);
// The list is an error unless every test in `sound` is true.
Tree make_list(const Syntax& syntax, const std::vector<Tree>& elements, const std::vector<Tree>& sound);
// `needle in [elements]`, where number literals take the type beside them.
Tree make_membership(const Syntax& syntax, Tree needle, std::vector<Tree> elements, const std::vector<Tree>& sound);

// `value`, held as an int64, if it lies in the range of `type`; otherwise an error.
Tree in_range(const Type& type, Tree value);

}  // namespace stipule::cel
