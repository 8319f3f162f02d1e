// Edits of a table with typed columns. An edited cell is held as the text that SQL would cast its value to.
#pragma once

#include <stipule/edit.hpp>

#include "duckdb/scan/typed_tables.hpp"
#include "text/piece_table.hpp"

namespace stipule::db {

struct EditedColumn {
  std::string name;
  std::string sql_type;
  std::size_t slot = 0;
  std::optional<std::size_t> source;  // Its position in the rows that `open` gives.
};

// A whole query for the edited table. `open` gives the original's rows, and is called each time that they are needed.
std::string edited_rows_query(const Session& session, const std::vector<EditedColumn>& columns,
                              const text::PieceTable& pieces, std::function<std::shared_ptr<Result>()> open);

// These read a whole query's rows in their order.
std::vector<text::EditedCells> cells_at(const Session& session, const std::string& sql, const text::RowPositions& rows);
// For each column, the rows in which it is true.
std::vector<text::RowPositions> true_rows(const Session& session, const std::string& sql);

// One column, of BIGINT or of VARCHAR.
struct KeyColumn {
  std::vector<std::int64_t> numbers;  // For VARCHAR, these are the offsets at which the texts end.
  std::string texts;
  std::vector<bool> is_null;
};
KeyColumn keys_of(const Session& session, const std::string& sql);

// cell_values.cpp. Empty if a column of that type would change the value.
std::optional<text::EditedCell> encode_cell(const Session& session, const std::string& sql_type,
                                            const CellValue& value);
CellValue decode_cell(const Session& session, const std::string& sql_type, const text::EditedCell& cell);

}  // namespace stipule::db
