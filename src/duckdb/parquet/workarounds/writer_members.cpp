#include "duckdb/parquet/workarounds/writer_members.hpp"

namespace stipule::db {
namespace {

ColumnWriters& private_writers(duckdb::ParquetWriter& writer);
duckdb_parquet::FileMetaData& private_footer(duckdb::ParquetWriter& writer);

template <auto kWriters, auto kFooter>
struct WriterMembers {
  friend ColumnWriters& private_writers(duckdb::ParquetWriter& writer) { return writer.*kWriters; }
  friend duckdb_parquet::FileMetaData& private_footer(duckdb::ParquetWriter& writer) { return writer.*kFooter; }
};
// An explicit instantiation may name private members.
template struct WriterMembers<&duckdb::ParquetWriter::column_writers, &duckdb::ParquetWriter::file_meta_data>;

}  // namespace

ColumnWriters& writers_of(duckdb::ParquetWriter& writer) { return private_writers(writer); }

duckdb_parquet::FileMetaData& footer_of(duckdb::ParquetWriter& writer) { return private_footer(writer); }

}  // namespace stipule::db
