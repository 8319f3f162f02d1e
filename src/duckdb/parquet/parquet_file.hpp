// Writes one Parquet file with DuckDB's writer.
#pragma once

#include <map>
#include <memory>

#include "duckdb/arrow_plugin.hpp"
#include "duckdb/connection.hpp"

namespace duckdb {
class ParquetWriter;
struct PreparedRowGroup;
}  // namespace duckdb

namespace stipule::db {

struct ParquetSchema;

// The bytes go to `sink`, in order.
class ParquetFileWriter {
 public:
  using RowGroup = std::shared_ptr<duckdb::PreparedRowGroup>;

  // With `original`, the file gets its metadata, and each column that it has is stored as it was there.
  ParquetFileWriter(Connection& connection, const NameList& names, const LogicalTypes& types,
                    const std::map<std::string, std::string>& footer, ByteSink sink,
                    const std::vector<base::FieldId>& ids = {}, const ParquetSchema* original = nullptr);
  ParquetFileWriter(const ParquetFileWriter&) = delete;
  ParquetFileWriter& operator=(const ParquetFileWriter&) = delete;
  ~ParquetFileWriter();

  // Whether Parquet holds every value of this type, which must not be nested, exactly.
  static bool can_store(const LogicalType& type);

  // Threads may encode concurrently, but only one at a time may append.
  RowGroup encode(duckdb::ColumnDataCollection& rows);
  void append(const RowGroup& group);
  void finish();

 private:
  struct FooterState;

  std::unique_ptr<FooterState> footer_state_;
  std::unique_ptr<duckdb::FileSystem> output_;
  std::unique_ptr<duckdb::ParquetWriter> writer_;
};

}  // namespace stipule::db
