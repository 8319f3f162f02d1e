// Counts of the rows that break a key. Spark groups and joins NaN with NaN, and -0 with 0, as DuckDB does.
#pragma once

#include "spark/sql_literals.hpp"

namespace stipule::spark {

struct KeySource {
  std::string rows;   // A table, or a query in brackets.
  StringList values;  // The key's columns, over those rows with the alias `t`.
};

// A query in brackets that gives the values as `k0`, `k1` and so on.
std::string key_values(const KeySource& key_source);
// Tests that `values` equal the key values of the relation `other`.
std::string are_equal(const StringList& values, const std::string& other);
std::string has_no_null(const StringList& values);

// Each of these is a query in brackets that gives one number. A key with a null part is exempt, unless it is primary.
std::string repeated_rows(const KeySource& key_source, bool is_primary);
// With no parent table, every row that has the key is an orphan.
std::string orphan_rows(const KeySource& key_source, const std::optional<KeySource>& parent);

// Whether Spark compares stored values of these types exactly.
bool are_comparable(const cel::ColumnType& left, const cel::ColumnType& right);

}  // namespace stipule::spark
