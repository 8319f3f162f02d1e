// Conversions between DuckDB's types and values and the engine's own.
#pragma once

#include "cel/types.hpp"
#include "duckdb/prelude.hpp"

struct ArrowSchema;

namespace stipule::db {

duckdb::Value to_duck(const cel::Value& value, const LogicalType& type);
cel::Value from_duck(const duckdb::Value& value);

cel::ColumnType column_type_of(const LogicalType& type);
// Adds what Arrow knows and DuckDB does not: that an integer is a duration, that a list has a fixed size, or whether a
// timestamp has a zone.
void refine_from_arrow_field(cel::ColumnType& type, const ArrowSchema& arrow);
// typed_tables.cpp: the nearest Table Schema type, and an interval as a Table Schema duration.
std::string schema_type(const LogicalType& type);
std::string period_text(duckdb::interval_t span);
// The letter for a unit in an Arrow format string.
char arrow_unit(int scale);

// parse_cell.cpp: parses `text` into a flat vector of the type's stored form. False unless it is exactly a value of
// that type.
bool parse_into(Vector& vector, idx_t row, std::string_view text, const cel::ColumnType& type);

}  // namespace stipule::db
