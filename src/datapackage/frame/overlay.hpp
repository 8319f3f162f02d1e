// A table as its original rows, and what edits or a scope have made of them. The original is never copied.
#pragma once

#include <any>

#include "datapackage/frame/frame.hpp"
#include "datapackage/source/part.hpp"
#include "duckdb/scan/edited_rows.hpp"

namespace stipule::datapackage {

struct Slot {
  std::string name;
  std::size_t id = 0;  // Among a piece's cells.
  Field field;
  std::string sql_type;  // That of a typed table's own column; for a text table, the usual one for the field.
};

struct Original {
  std::shared_ptr<Backend> home;
  std::optional<Stored> stored;
  FramePtr parsed;  // With its schema's types.
  FramePtr raw;     // With its own types. Null for CSV and JSON.
  std::vector<Slot> slots;
  std::int64_t rows = 0;
  std::vector<std::pair<base::Path, base::Stamp>> files;

  // What edits have learnt of its columns, by slot.
  mutable std::mutex mutex;
  mutable std::map<std::size_t, std::any> indexes;

  [[nodiscard]] bool is_text() const { return !raw; }
  [[nodiscard]] bool is_csv() const { return stored && stored->resource.format == "csv"; }
  [[nodiscard]] bool is_unchanged() const;
  // Positions mean nothing in another file.
  void require_unchanged() const;
  [[nodiscard]] std::vector<text::OwnCells> cells_at(const text::Positions& wanted, const Control& control) const;
};

struct Overlay {
  static OverlayPtr of(const Stored& table, const Control& control);
  // The frame must be fixed.
  static OverlayPtr of(const FramePtr& frame, const Control& control);

  [[nodiscard]] OverlayPtr with(text::Pieces others) const;
  [[nodiscard]] OverlayPtr with_columns(const Names& names) const;
  [[nodiscard]] bool has_original_columns() const;
  [[nodiscard]] const Slot& slot_named(const std::string& name) const;
  // What stands where neither the original nor a piece has a cell.
  [[nodiscard]] text::OwnCell null_in(const Slot& slot) const;
  // Throws if the column is in a CSV file and has no text to write a null with.
  void require_nullable(const Slot& slot) const;

  std::shared_ptr<const Original> original;
  std::vector<Slot> slots;  // Its columns.
  std::size_t slots_used = 0;
  text::Pieces pieces;
  std::shared_ptr<const Original> displaced;  // The text table in whose place it was put.
};

FramePtr overlay_frame(OverlayPtr overlay);
// `find` is called when the rows are first needed.
FramePtr overlay_frame(const FramePtr& source, std::function<OverlayPtr(const Control&)> find);
// A typed table with no original, to which rows are yet to be added.
OverlayPtr empty_overlay(std::vector<Slot> slots);

// spliced_records.cpp: all the parts of a text table, as one.
OpenPart open_spliced(const OverlayPtr& overlay);

}  // namespace stipule::datapackage
