// SQL that repeats one expression for each of several columns.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cel/sql_writer.hpp"

namespace stipule::engine {

// `pattern` has `{0}` for a column's name.
inline std::string for_each_column(const std::vector<std::string>& columns, std::string_view pattern,
                                   std::string_view separator) {
  std::vector<std::string> parts;
  parts.reserve(columns.size());
  for (const std::string& name : columns) parts.push_back(fmt::format(fmt::runtime(pattern), cel::quote_name(name)));
  return fmt::format("{}", fmt::join(parts, separator));
}

// The columns of the relation `t`, separated by commas.
inline std::string column_list(const std::vector<std::string>& columns) {
  return for_each_column(columns, "t.{0}", ", ");
}

}  // namespace stipule::engine
