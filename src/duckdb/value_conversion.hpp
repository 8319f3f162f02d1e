// Between DuckDB's types and values and the engine's own.
#pragma once

#include "cel/types.hpp"
#include "duckdb/prelude.hpp"

struct ArrowSchema;

namespace stipule::db {

duckdb::Value to_duck(const cel::Value& value, const LogicalType& type);
cel::Value from_duck(const duckdb::Value& value);

cel::ColumnType column_type_of(const LogicalType& type);
// Adds what Arrow knows and DuckDB does not: that an integer is a duration, or that a list has a fixed size.
void refine(cel::ColumnType& type, const ArrowSchema& arrow);
// typed_tables.cpp: the nearest type of Table Schema, and an interval in its form.
std::string schema_type(const LogicalType& type);
std::string period_text(duckdb::interval_t span);
// The letter for a unit in an Arrow format string.
char arrow_unit(int scale);

// Stores the value that `text` spells in a flat vector of the type's stored form. False if it spells none exactly.
bool parse_into(Vector& vector, idx_t row, std::string_view text, const cel::ColumnType& type);

}  // namespace stipule::db
