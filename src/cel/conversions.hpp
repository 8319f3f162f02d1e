// The conversions that the type checker inserts, all of which are exact, and the arithmetic of decimals across scales.
#pragma once

#include "cel/ast.hpp"
#include "cel/expr_tree.hpp"

namespace stipule::cel {

// Converts a literal to `target`, if that is exact: a number to another type of number, or text to a UUID. Any other
// tree is returned unchanged.
ExprTree coerce_literal(const ExprTree& tree, const Type& target);

// As `coerce_literal`, and also takes an integer or a decimal to a decimal of no smaller scale, and a UUID to text or
// the reverse. A value that does not convert evaluates to an error.
ExprTree coerce(const ExprTree& tree, const Type& target);

// Gives an integer, a number literal or a decimal as a decimal, at the least scale that holds it. Otherwise a null
// pointer.
ExprTree as_decimal(const ExprTree& tree);

// Gives two decimals one scale.
void align_scales(ExprTree& left, ExprTree& right);

// `op` is a comparison in SQL. The result is exact at any two scales.
ExprTree compare_decimals(const std::string& op, const ExprTree& left, const ExprTree& right);

ExprTree round_decimal(const ExprTree& decimal, int scale);

// 10 to this power, as an unscaled decimal.
ExprTree decimal_unit(int digits);

// A timestamp in microseconds as a decimal, with the nanoseconds of a column or a literal that has them.
ExprTree exact_microseconds(const ExprTree& timestamp);
// Whether one of these timestamps has nanoseconds, and none has lost its own. Otherwise all compare in microseconds.
bool compare_in_nanoseconds(const std::vector<ExprTree>& operands);

}  // namespace stipule::cel
