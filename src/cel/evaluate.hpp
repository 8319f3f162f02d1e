// Constant folding: an interpreter evaluates the parts of a rule that do not depend on the row.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "cel/custom_function.hpp"
#include "cel/expr_tree.hpp"

namespace stipule::cel {

struct EvalContext {
  // Gives the value of an Input node. It is called for every one, even in an untaken branch, and may throw.
  std::function<Value(const ExprNode&)> input;
  std::set<std::string> columns_without_nulls;
  // Appended to the name of a stored column that depends on the secret, so that it is never read under another key.
  std::string secret_suffix;
  CallCustom call;  // Needed only for a tree that calls a custom function.
  // Gives the values of a lookup's Input node, in place of `input`. It is called only if the answer needs them.
  std::function<std::shared_ptr<const ValueSet>(const ExprNode&)> lookup;
  // If set, `in` tests a large lookup as a set. Otherwise every lookup becomes a list.
  bool has_sets = false;
};

// Folds constants. The result has no Input node, and is a Literal if the tree reads no row.
ExprTree fold(const ExprTree& tree, const EvalContext& context);

bool kernel_may_fail(const std::string& name);

}  // namespace stipule::cel
