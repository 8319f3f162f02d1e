// A DataFrame's columns, read as a row schema.
#pragma once

#include <map>

#include "spark/sql_literals.hpp"

namespace stipule::spark {

struct DataFrameColumn {
  std::string name;    // As the DataFrame spells it.
  std::string stored;  // SQL over `t`, of the type that `stored_type` gives. It raises where a write would.
  bool may_fail = false;
};

// Gives the DataFrame's column for each of `wanted`. `schema` is Spark's JSON. It refuses what a write would refuse.
std::vector<DataFrameColumn> dataframe_columns(const std::string& schema, const cel::Schema& wanted, bool ignore_extra);

}  // namespace stipule::spark
