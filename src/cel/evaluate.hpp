// Works out the parts of a rule that do not depend on the row.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "cel/custom_function.hpp"
#include "cel/expr_tree.hpp"

namespace stipule::cel {

struct Facts {
  // The value of an Input node. It is asked for every one, needed or not, and may throw.
  std::function<Value(const Node&)> input;
  std::set<std::string> columns_without_nulls;
  // Added to the name of a stored column that depends on the secret, so that another key never reads it.
  std::string secret_suffix;
  CallCustom call;  // Needed only for a tree that calls a custom function.
};

// The result has no Input, and is a Literal if the tree reads no row.
Tree fold(const Tree& tree, const Facts& facts);

bool kernel_may_err(const std::string& name);

}  // namespace stipule::cel
