// Whether stored columns can be read as a row schema.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "duckdb/scan/input.hpp"
#include "storage/partitions.hpp"

namespace stipule::engine {

// Whether every value of `stored` is a value of `wanted`, and stays the same when it is read as one.
bool reads_as(const cel::ColumnType& stored, const cel::ColumnType& wanted);

struct Fit {
  storage::Partition constants;                     // What the file's folders give, and a null for each absent column.
  std::map<std::string, std::string> stored_types;  // Of the columns that must be widened.
  std::vector<std::string> absent;
  std::string fault;  // Empty if the rest holds.
};

// `path` is relative to the binding.
Fit fit_of(const std::string& path, const db::ParquetFacts& file, const cel::Schema& wanted);

}  // namespace stipule::engine
