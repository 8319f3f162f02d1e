// The places in a query where the twin-dataset test puts an expression.
#pragma once

#include <string>
#include <vector>

#include "support/support.hpp"

namespace stipule::test {

// In each query, `$` stands for the expression.
struct Role {
  std::string name;
  std::string probe;          // Binds only for an expression that can play this role.
  std::string everywhere;     // Gives every value of the expression, as `id` and `v`.
  std::vector<Lines> places;  // Each kind of place, as several queries that have it.
};

// In the order in which to probe them. The first is that of a scalar, and its first place is a filter.
const std::vector<Role>& roles();

}  // namespace stipule::test
