// Counts of the rows that break a key. Spark groups and joins NaN with NaN, and -0 with 0, as DuckDB does.
#pragma once

#include "spark/sql_literals.hpp"

namespace stipule::spark {

struct Keyed {
  std::string rows;  // A table, or a query in brackets.
  Names values;      // Over those rows, as `t`.
};

// A query in brackets that gives the values as `k0`, `k1` and so on.
std::string key_values(const Keyed& keyed);
// Of `values` and the key values of the table `other`.
std::string are_equal(const Names& values, const std::string& other);
std::string has_no_null(const Names& values);

// Each of these is a query in brackets that gives one number. A key with a null part is exempt, unless it is primary.
std::string repeated_rows(const Keyed& keyed, bool is_primary);
// With no parent, it counts every row that has the key.
std::string orphan_rows(const Keyed& keyed, const std::optional<Keyed>& parent);

// Whether Spark compares stored values of these types exactly.
bool are_comparable(const cel::ColumnType& left, const cel::ColumnType& right);

}  // namespace stipule::spark
