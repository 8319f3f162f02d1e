// All that undoing an edit needs, apart from the table as the edit left it.
#pragma once

#include "datapackage/edit/value_converter.hpp"

namespace stipule::edit {

enum class Op : std::uint8_t { AddRows, UpdateRows, DeleteRows, ReplaceTable };
constexpr std::array<std::string_view, 4> kOpNames = {"add_rows", "update_rows", "delete_rows", "replace_table"};

// Rows, kept so that they can be put back in a table of any format.
struct Images {
  struct Column {
    std::string name;
    std::string sql_type;
  };
  struct Cell {
    text::OwnCell written;
    std::optional<CellValue> value;  // Only of a text table's cell, and only if it parses.
  };

  bool is_text = false;
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
};

struct Record {
  Op op = Op::AddRows;
  text::Positions rows;  // In the table that has them: the one after an add, and otherwise the one before.
  Names set;             // The columns that an update gave values.
  Names added_columns;
  std::int64_t rows_before = 0;
  std::int64_t rows_after = 0;
  Images images;  // Of `rows`, in that same table; of a replaced table, all.
};

// images.cpp. One pass over each original serves all the requests.
std::vector<Images> take_images(const std::vector<std::pair<OverlayPtr, text::Positions>>& requests,
                                const Control& control);
// For each row, its cells in those of the table's columns that are named.
std::vector<text::SharedCells> restored_cells(const Overlay& table, const Images& images, const Names& columns);
// A table of these rows alone. A column is text if its type cannot hold them all.
OverlayPtr table_of(const Images& images);

// undo.cpp. The table must be as the edit left it.
OverlayPtr undone(const OverlayPtr& table, const Record& record);
// Makes two edits that followed each other into two that have the same effect in the other order. False if they
// touch the same cells, or if either changed the table's shape for the other.
bool commute(Record& earlier, Record& later);

// record_json.cpp.
base::Json to_json(const Record& record);
Record record_from(const base::Json& json);

}  // namespace stipule::edit

struct stipule::Change::State {
  datapackage::FramePtr before;
  datapackage::FramePtr after;
  datapackage::OverlayPtr imaged;  // The table that has the record's rows. Null once their images have been taken.
  edit::Record record;
  std::mutex mutex;
};
