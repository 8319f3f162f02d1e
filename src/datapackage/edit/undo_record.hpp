// The undo record of an edit: all that undoing it needs, apart from the edited table.
#pragma once

#include "datapackage/edit/value_converter.hpp"

namespace stipule::edit {

enum class EditOp : std::uint8_t { AddRows, UpdateRows, DeleteRows, ReplaceTable };
constexpr std::array<std::string_view, 4> kOpNames = {"add_rows", "update_rows", "delete_rows", "replace_table"};

// Copies of rows, in a form that can be restored to a table of any format.
struct RowImages {
  struct ImageColumn {
    std::string name;
    std::string sql_type;
  };
  struct ImageCell {
    text::EditedCell written;
    std::optional<CellValue> value;  // Set only for a text table's cell that parses.
  };

  bool is_text = false;
  std::vector<ImageColumn> columns;
  std::vector<std::vector<ImageCell>> rows;
};

struct UndoRecord {
  EditOp op = EditOp::AddRows;
  text::RowPositions rows;  // Positions after the edit for an add, and before it otherwise.
  Names updated_columns;    // The columns that an update set.
  Names added_columns;
  std::int64_t rows_before = 0;
  std::int64_t rows_after = 0;
  RowImages images;  // The contents of `rows`, or of every row of a replaced table.
};

// Copies the requested rows, in one pass over each original table. See row_images.cpp.
std::vector<RowImages> capture_images(const std::vector<std::pair<OverlayPtr, text::RowPositions>>& requests,
                                      const Control& control);
// Converts each image to a row of the table's cells, for the named columns only.
std::vector<text::SharedCells> restored_cells(const Overlay& table, const RowImages& images, const Names& columns);
// Builds a table of only these rows. A column becomes text if its type cannot hold all of its cells.
OverlayPtr table_from_images(const RowImages& images);

// Returns the table as it was before the edit. `table` must be as the edit left it. See undo.cpp.
OverlayPtr apply_undo(const OverlayPtr& table, const UndoRecord& record);
// Reorders two consecutive edits so that they have the same effect in the other order. Returns false if they touch the
// same cells, if either replaces the table, or if the earlier one adds columns.
bool commute(UndoRecord& earlier, UndoRecord& later);

// These give the record's stored form. See undo_record_json.cpp.
base::Json to_json(const UndoRecord& record);
UndoRecord undo_record_from(const base::Json& json);

}  // namespace stipule::edit

struct stipule::Change::State {
  datapackage::FramePtr before;
  datapackage::FramePtr after;
  datapackage::OverlayPtr image_source;  // The table with the record's rows; null once they are captured.
  edit::UndoRecord record;
  std::mutex mutex;
};
