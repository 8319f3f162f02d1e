// What the text of a query says, before any of its names is resolved.
#pragma once

#include <set>
#include <string>

namespace stipule::db {

struct SqlOutline {
  std::set<std::string> words;  // Its identifiers and strings, without their quotes. Any table's name is among them.
  bool orders_rows = false;     // Its outermost query has an ORDER BY.
};

// SQL that does not parse orders no rows.
SqlOutline outline_of_sql(const std::string& sql);

}  // namespace stipule::db
