// Maps the columns of a stored file to a row schema.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "duckdb/scan/input_source.hpp"
#include "formats/hive_partitions.hpp"

namespace stipule::engine {

// A table with a schema of its own stores narrow integers in 32 bits, and may have widened a date to a timestamp. A
// value that does not fit fails the check of its file.
enum class TypeSource : std::uint8_t { File, Table };

// Whether every value of the type `labelled`, which a file has, is a value of `target`, and stays the same when it is
// read as one.
bool is_readable_as(const cel::ColumnType& labelled, const cel::ColumnType& target,
                    TypeSource source = TypeSource::File);

struct SchemaMapping {
  formats::HivePartition constants;                 // The partition's values, and a null for each absent column.
  std::map<std::string, std::string> stored_types;  // Only for columns that must be widened.
  std::vector<std::string> absent;
  std::string mismatch;  // Why the file cannot be read as the schema. If it is set, the other members are not.
};

// `path` is relative to the binding.
SchemaMapping map_schema(const std::string& path, const db::ParquetSummary& file, const cel::Schema& target,
                         TypeSource source);

}  // namespace stipule::engine
