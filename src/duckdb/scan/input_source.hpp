// Rows on their way in: from CSV, Parquet or an Arrow stream.
#pragma once

#include <map>
#include <memory>
#include <string>

#include <stipule/rows.hpp>

#include "duckdb/session.hpp"

namespace stipule::db {

constexpr const char* kContractHashKey = "parcel.contract_hash";
constexpr const char* kContractKey = "parcel.contract";
constexpr const char* kDurationsKey = "stipule.durations";

// Parquet holds a duration as a plain integer, so the footer gives its unit. Empty if no column has one.
std::string encode_durations(const cel::Schema& columns);

struct ParquetFacts {
  cel::Schema columns;
  std::vector<std::string> untyped;  // Columns of the null type.
  std::int64_t rows = 0;
  std::string contract_hash;  // Empty unless a contract engine wrote the file.
};

// Reads the footer. `concealed_error` is as in FileSet.
ParquetFacts inspect_parquet(const Session& session, const base::Path& path, const std::string& concealed_error = {});
ParquetFacts inspect_place(const Session& session, const base::Place& place, const std::string& concealed_error = {});
// Of a file whose columns have ids.
base::Metrics column_metrics(const Session& session, const base::Path& path);

class ArrowInput;
// Takes the stream over.
std::shared_ptr<ArrowInput> adopt_arrow_stream(ArrowArrayStream* stream);

struct InputSource {
  base::Path path;
  FileOptions options;
  std::shared_ptr<ArrowInput> arrow;  // Set in place of a path.
};

struct InputColumns {
  cel::Schema columns;
  std::vector<std::string> untyped;  // Those that hold no value to tell a type by.
};

// The same type with each of its timestamps in microseconds.
cel::ColumnType in_microseconds(cel::ColumnType type);

// For CSV this reads every row, and columns that `known` has take their type from it. In typed input they take only
// the unit of their timestamps.
InputColumns describe_input(const Session& session, const InputSource& input, const cel::Schema& known);

// A query that gives the input as exactly these columns. A value that would change on the way is an error.
std::string select_input(const Session& session, const InputSource& input, const cel::Schema& wanted,
                         bool ignore_extra);

}  // namespace stipule::db
