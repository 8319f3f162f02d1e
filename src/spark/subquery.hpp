// Closes a view's query against the operations that a host program adds to it.
#pragma once

#include "engine/sql_fragments.hpp"

namespace stipule::spark {

// The alias under which `as_subquery` gives a query's columns.
constexpr const char* kSubqueryAlias = "seen";

// A filter or a sort on a DataFrame can name any column below its SELECT, hidden ones too, but none below an alias.
inline std::string as_subquery(const std::string& query) {
  return engine::select_sql({{"*"}}, {"(" + query + ")", {kSubqueryAlias}}, std::nullopt);
}

}  // namespace stipule::spark
