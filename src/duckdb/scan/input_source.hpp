// The input of a write: a CSV file, a Parquet file or an Arrow stream.
#pragma once

#include <map>
#include <memory>
#include <string>

#include <stipule/rows.hpp>

#include "duckdb/parquet/parquet_footer.hpp"
#include "duckdb/session.hpp"

namespace stipule::db {

class ArrowInput;
// Takes ownership of the stream.
std::shared_ptr<ArrowInput> adopt_arrow_stream(ArrowArrayStream* stream);

struct InputSource {
  base::Path path;
  FileOptions options;
  std::shared_ptr<ArrowInput> arrow;  // Set in place of a path.
};

struct InputColumns {
  cel::Schema columns;
  std::vector<std::string> untyped;  // The columns that hold no value to infer a type from.
};

// The same type with each of its timestamps in microseconds.
cel::ColumnType in_microseconds(cel::ColumnType type);

// Whether the type is a time of day in nanoseconds, which the engine reads and cannot write.
bool is_nanosecond_time(const cel::ColumnType& type);
// The type that input of this type is written as. A write refuses a value that the change would truncate.
cel::ColumnType writable_type(cel::ColumnType type);

// For CSV this reads every row, and columns that `known` has take their type from it. In typed input they take only
// what the input leaves open, such as the unit of their timestamps.
InputColumns describe_input(const Session& session, const InputSource& input, const cel::Schema& known);

// A query that gives the input as exactly these columns. A value that would change on the way is an error.
std::string select_input(const Session& session, const InputSource& input, const cel::Schema& target,
                         bool ignore_extra);

}  // namespace stipule::db
