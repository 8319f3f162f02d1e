// DuckDB's reader of one Parquet file, adapted to the engine. Other folders reach it through parquet_scan.hpp.
#pragma once

#include <parquet_reader.hpp>

#include "duckdb/scan/deleted_rows.hpp"

namespace stipule::db {

// Timestamps are read as the engine stores them, deleted rows are left out, and errors are the engine's.
class ParquetFileReader : public duckdb::ParquetReader {
 public:
  // `concealed_error` is as in FileSet. Columns are read with the labels that they have in `wanted`.
  static duckdb::shared_ptr<ParquetFileReader> open(ClientContext& context, const base::FileLocation& location,
                                                    const std::string& concealed_error, const cel::Schema& wanted = {});
  ParquetFileReader(ClientContext& context, const base::FileLocation& location, std::string concealed_error,
                    const cel::Schema& wanted);

  // The type of each column in the file, with its own labels.
  [[nodiscard]] const std::vector<cel::ColumnType>& stored_types() const { return stored_types_; }
  // The name of each column in the file, before its table named it.
  [[nodiscard]] const std::vector<std::string>& stored_names() const { return stored_names_; }

  [[nodiscard]] std::int64_t deleted_rows() const { return deleted_ ? deleted_->count() : 0; }
  // Adds the row number to the columns that have been chosen, if the file has deleted rows to leave out.
  void prepare_deletes();

  void PrepareScan(ClientContext& context, duckdb::GlobalTableFunctionState& global,
                   duckdb::LocalTableFunctionState& local) override;
  duckdb::AsyncResult Scan(ClientContext& context, duckdb::GlobalTableFunctionState& global,
                           duckdb::LocalTableFunctionState& local, DataChunk& chunk) override;

  // Reports what DuckDB threw while it read this file.
  [[noreturn]] void fail_reading(const std::exception& exception) const;

 private:
  void count(const duckdb::LocalTableFunctionState& local, DataChunk& chunk, bool finished, ScanCounters& counters);

  Connection& connection_;
  std::string concealed_error_;
  std::vector<cel::ColumnType> stored_types_;
  std::vector<std::string> stored_names_;
  std::shared_ptr<const DeletedRows> deleted_;  // Null if there are none.
  std::optional<idx_t> row_number_column_;
  std::mutex mutex_;
  std::map<const duckdb::LocalTableFunctionState*, int> steps_in_group_;
};

}  // namespace stipule::db
