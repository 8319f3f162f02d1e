// A table as its original rows plus the changes of edits or a scope. The original is never copied or changed.
#pragma once

#include <any>

#include "datapackage/frame/frame.hpp"
#include "datapackage/source/part.hpp"
#include "duckdb/scan/edited_rows.hpp"

namespace stipule::datapackage {

struct ColumnSlot {
  std::string name;
  std::size_t id = 0;  // The column's index among a piece's cells.
  SchemaField field;
  std::string sql_type;  // A typed table's native type, or the default type of a text table's field.
};

struct OriginalTable {
  std::shared_ptr<Backend> backend;
  std::optional<StoredTable> stored;
  FramePtr parsed;  // The rows in the schema's types.
  FramePtr raw;     // The rows in their native types. Null for CSV and JSON.
  std::vector<ColumnSlot> slots;
  std::int64_t rows = 0;
  std::vector<std::pair<base::Path, base::FileVersion>> files;

  // The indexes that edits have built, by slot id.
  mutable std::mutex mutex;
  mutable std::map<std::size_t, std::any> indexes;

  [[nodiscard]] bool is_text() const { return !raw; }
  [[nodiscard]] bool is_csv() const { return stored && stored->resource.format == "csv"; }
  [[nodiscard]] bool is_unchanged() const;
  // Throws if the files have changed, since row positions would then be meaningless.
  void require_unchanged() const;
  [[nodiscard]] std::vector<text::EditedCells> cells_at(const text::RowPositions& positions,
                                                        const Control& control) const;
};

struct Overlay {
  static OverlayPtr of(const StoredTable& table, const Control& control);
  // The frame must be deterministic.
  static OverlayPtr of(const FramePtr& frame, const Control& control);

  [[nodiscard]] OverlayPtr with(text::PieceTable new_pieces) const;
  [[nodiscard]] OverlayPtr with_columns(const Names& names) const;
  [[nodiscard]] bool has_original_columns() const;
  [[nodiscard]] const ColumnSlot& slot_named(const std::string& name) const;
  // Returns the column's null, which fills a cell that neither the original nor a piece has.
  [[nodiscard]] text::EditedCell null_in(const ColumnSlot& slot) const;
  // Throws if the column is in a CSV file and has no text to write a null with.
  void require_nullable(const ColumnSlot& slot) const;

  std::shared_ptr<const OriginalTable> original;
  std::vector<ColumnSlot> slots;  // The table's columns, in order.
  std::size_t slots_used = 0;
  text::PieceTable pieces;
  std::shared_ptr<const OriginalTable> displaced;  // The text table that this one replaced, if any.
};

FramePtr overlay_frame(OverlayPtr overlay);
// `compute` is not called until the rows are needed.
FramePtr overlay_frame(const FramePtr& source, std::function<OverlayPtr(const Control&)> compute);
// Returns a typed table with no rows, to which rows can be added.
OverlayPtr empty_overlay(std::vector<ColumnSlot> slots);

// Opens all the parts of an edited text table as one stream of records. See source/overlay_records.cpp.
OpenPart open_overlay(const OverlayPtr& overlay);

}  // namespace stipule::datapackage
