// Edits of a table whose columns have types of their own. A cell of its own is the text that SQL would cast it to.
#pragma once

#include <stipule/edit.hpp>

#include "duckdb/scan/typed_tables.hpp"
#include "text/pieces.hpp"

namespace stipule::db {

struct SplicedColumn {
  std::string name;
  std::string sql_type;
  std::size_t slot = 0;
  std::optional<std::size_t> source;  // Its place in the rows that `open` gives.
};

// A whole query. `open` gives the original's rows, and is called each time that they are needed.
std::string spliced_query(const Session& session, const std::vector<SplicedColumn>& columns, const text::Pieces& pieces,
                          std::function<std::shared_ptr<Result>()> open);

// These read a whole query's rows in their order.
std::vector<text::OwnCells> cells_at(const Session& session, const std::string& sql, const text::Positions& rows);
// For each column, the rows in which it is true.
std::vector<text::Positions> true_rows(const Session& session, const std::string& sql);

// One column, of BIGINT or of VARCHAR.
struct KeyColumn {
  std::vector<std::int64_t> numbers;  // Or where each text ends.
  std::string texts;
  std::vector<bool> is_null;
};
KeyColumn keys_of(const Session& session, const std::string& sql);

// cell_values.cpp. Empty if a column of that type would change the value.
std::optional<text::OwnCell> own_cell(const Session& session, const std::string& sql_type, const CellValue& value);
CellValue value_of(const Session& session, const std::string& sql_type, const text::OwnCell& cell);

}  // namespace stipule::db
