// Compares a query's rows with those that a test expects, as values of the result's types.
#pragma once

#include <stipule/rows.hpp>

#include "base/json.hpp"

namespace stipule::engine {

// Gives the lines of TestReport::Case::difference, which are none if the rows match.
std::vector<std::string> row_difference(const Rows& rows, const base::Json& expected, bool is_ordered);

}  // namespace stipule::engine
