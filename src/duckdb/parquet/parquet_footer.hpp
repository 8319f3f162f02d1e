// What a Parquet file's footer says of its columns and rows. No DuckDB type shows here.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <stipule/error.hpp>

#include "base/column_bounds.hpp"
#include "duckdb/session.hpp"

namespace stipule::db {

constexpr const char* kContractHashKey = "parcel.contract_hash";
constexpr const char* kContractKey = "parcel.contract";
constexpr const char* kDurationsKey = "stipule.durations";

// Parquet holds a duration as a plain integer, so the footer gives its unit. Empty if no column has one.
std::string encode_durations(const cel::Schema& columns);

struct ParquetSummary {
  cel::Schema columns;
  std::vector<std::string> untyped;  // Columns of the null type.
  std::int64_t rows = 0;             // Without the deleted ones.
  std::int64_t deleted_rows = 0;
  // The name that the file itself gives each column that it stores, if its table names columns by id.
  std::map<std::string, std::string> stored_names;
  std::string contract_hash;                       // Empty unless a contract engine wrote the file.
  std::map<std::string, base::ValueRange> ranges;  // By column. Text has one only if its ends are short.
};

// Reads the footer. `concealed_error` is as in FileSet.
ParquetSummary inspect_parquet(const Session& session, const base::Path& path, const std::string& concealed_error = {});
ParquetSummary inspect_file(const Session& session, const base::FileLocation& location,
                            const std::string& concealed_error = {});
// The footer's statistics, for a file whose columns have field ids.
base::FileMetrics column_metrics(const Session& session, const base::Path& path);

// The Parquet reader cannot tell a table's file from a write's input, so the fault is put down to the table here.
template <class Work>
auto reading_stored_files(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidInput) throw;
    throw Error(ErrorCode::InvalidState, error.what());
  }
}

}  // namespace stipule::db
