// Reading structs, maps and lists, and building the structs that a mask gives. A bad read throws an ExprError.
#pragma once

#include "cel/ast.hpp"
#include "cel/expr_tree.hpp"

namespace stipule::cel {

// A struct's field, or a map's value for that key.
ExprTree select_field(const ExprTree& operand, const std::string& name, Span span);

// A list's element, or a map's value. It is null if there is none.
ExprTree select_index(const ExprTree& operand, const ExprTree& index, Span span);

// A map stands for the list of its keys in `in`, `size` and the macros. Any other tree is returned unchanged.
ExprTree keys_if_map(const ExprTree& operand);

// The struct with `value`, held as `field.type`, in place of its field of that name.
ExprTree with_field(const ExprTree& operand, const Field& field, const ExprTree& value);

// The value without the struct fields that `declared` does not list. `level` is the first free level for a variable.
// Gives a null pointer if such a field lies inside a map, which no rule can rebuild.
ExprTree listed_fields(const ExprTree& operand, const ColumnType& declared, unsigned level = 0);

}  // namespace stipule::cel
