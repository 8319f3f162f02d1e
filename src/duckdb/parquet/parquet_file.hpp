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

// DuckDB's Parquet writer, with its bytes sent to a sink of the engine's.
class ParquetFile {
 public:
  using RowGroup = std::shared_ptr<duckdb::PreparedRowGroup>;

  // With `original`, the file gets its metadata, and each column that it has is stored as it was there.
  ParquetFile(Connection& connection, const Names& names, const LogicalTypes& types,
              const std::map<std::string, std::string>& footer, ByteSink sink,
              const std::vector<base::FieldId>& ids = {}, const ParquetSchema* original = nullptr);
  ParquetFile(const ParquetFile&) = delete;
  ParquetFile& operator=(const ParquetFile&) = delete;
  ~ParquetFile();

  // Whether Parquet holds every value of this type, which must not be nested, exactly.
  static bool holds(const LogicalType& type);

  // Threads may encode at once. Groups are appended by one at a time.
  RowGroup encode(duckdb::ColumnDataCollection& rows);
  void append(const RowGroup& group);
  void finish();

 private:
  struct Kept;

  std::unique_ptr<Kept> kept_;
  std::unique_ptr<duckdb::FileSystem> output_;
  std::unique_ptr<duckdb::ParquetWriter> writer_;
};

}  // namespace stipule::db
