// Reading a null is an error. These tell that error from the others, for rules that a null may pass.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "cel/ast.hpp"
#include "cel/expr_tree.hpp"

namespace stipule::cel {

// The tree of each part of an expression.
using Subtrees = std::map<const Syntax*, Tree>;

// Whether both name the same field.
bool is_same_field(const Syntax& first, const Syntax& second);
// The first mention of each `row` field whose value the expression reads. `has` reads no value.
std::vector<const Syntax*> fields_read(const Syntax& syntax);

// A test that each field is present, if `tree` is null exactly where one of them is.
std::optional<std::vector<Tree>> presence_tests(const Tree& tree, const std::vector<Tree>& fields);

// True where a condition is true, and where its answer rests on a null. It is not true where some other error, such as
// a division by zero, would fail the condition whatever the nulls stood for.
Tree true_unless_refuted(const Syntax& condition, const Subtrees& subtrees);

}  // namespace stipule::cel
