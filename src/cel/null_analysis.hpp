// Null analysis. Reading a null is an error, and a rule with `on_null: pass` must tell that error from all others.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "cel/ast.hpp"
#include "cel/expr_tree.hpp"

namespace stipule::cel {

// The typed tree of each subexpression.
using TreesByAstNode = std::map<const AstNode*, ExprTree>;

// Whether two field selections name the same field.
bool is_same_field(const AstNode& first, const AstNode& second);
// The first mention of each `row` field whose value the expression reads. `has` reads no value.
std::vector<const AstNode*> row_fields_read(const AstNode& ast);

// One not-null test for each field, if `tree` is null exactly where one of the fields is. Otherwise nothing.
std::optional<std::vector<ExprTree>> presence_tests(const ExprTree& tree, const std::vector<ExprTree>& fields);

// Builds a test that is true where the condition is true, or where its result depends on a null. The test is not true
// where another error, such as a division by zero, would fail the condition whatever the nulls stood for.
ExprTree true_unless_refuted(const AstNode& condition, const TreesByAstNode& subtrees);

}  // namespace stipule::cel
