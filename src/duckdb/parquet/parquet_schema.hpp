// What a Parquet footer says of its columns beyond their SQL types. A rewrite puts all of it back.
#pragma once

#include <optional>

#include <parquet_types.h>

#include "duckdb/prelude.hpp"

namespace stipule::db {

constexpr const char* kArrowSchemaKey = "ARROW:schema";
constexpr const char* kPandasKey = "pandas";
constexpr const char* kSparkSchemaKey = "org.apache.spark.sql.parquet.row.metadata";

// A column, or a part of one. The parts are those of its SQL type: a list has one, and a map is a list of structs.
struct ParquetColumn {
  std::string name;         // The name that a scan gives it, which is unique whatever the letter case.
  std::string stored_name;  // The name in the file.
  bool is_required = false;
  std::optional<int> field_id;
  std::optional<duckdb_parquet::SchemaElement> leaf;  // Only its physical and logical types.
  std::vector<ParquetColumn> children;
  // A whole column's field in the footer's Arrow schema, if there is one: its position, and all that it says.
  std::optional<int> arrow_position;
  std::string arrow_field;
};

struct ParquetSchema {
  std::vector<ParquetColumn> columns;
  std::map<std::string, std::string> metadata;

  // Drops the other columns, from the GeoParquet metadata too.
  void keep_columns(const std::vector<std::string>& names);
  // A covering column has each row's bounding box, which a new geometry may lie outside.
  void drop_coverings();
  // Keeps what is true of both schemas, which have the same columns. If they store a column in different ways, gives
  // its name.
  std::optional<std::string> merge(const ParquetSchema& other);
  [[nodiscard]] bool has_geometry() const;

  // Adds the metadata to the finished footer of a file with these columns. Keys that the footer has are left alone.
  void restore_metadata(ClientContext& context, const NameList& names, const LogicalTypes& types,
                        duckdb_parquet::FileMetaData& footer) const;
};

// The digits of a second that a time or a timestamp is stored with. Empty for any other leaf, and for INT96.
std::optional<int> time_digits(const duckdb_parquet::SchemaElement& leaf);

}  // namespace stipule::db
