// Stores columns as an Iceberg table's schema says, where DuckDB's own choice would differ.
#pragma once

#include "duckdb/connection.hpp"
#include "duckdb/parquet/parquet_schema.hpp"

namespace stipule::db {

// Sets, in `schema`, the Parquet type of each such column. With no ids, it changes nothing.
void use_field_types(ParquetSchema& schema, const NameList& names, const LogicalTypes& types,
                     const std::vector<base::FieldId>& ids);

}  // namespace stipule::db
