// The fault: some of DuckDB's JSON and LIKE functions recurse as deep as an argument says, and overflow the stack.
#pragma once

#include <string_view>

#include "duckdb/prelude.hpp"

namespace stipule::db {

// The most levels that JSON may have, and the most wildcards that a pattern may have.
constexpr std::size_t kMaxArgumentDepth = 1000;
std::size_t wildcard_count(std::string_view pattern);

// Makes those functions raise an error for an argument past the limit.
void register_depth_limits(duckdb::ExtensionLoader& loader);

}  // namespace stipule::db
