// Captures the rows that an edit changes, and restores them to a table.
#include "base/strings.hpp"
#include "datapackage/edit/undo_record.hpp"

namespace stipule::edit {
namespace {

struct FetchedRows {
  text::RowPositions rows;
  std::vector<text::EditedCells> cells;
};

std::vector<RowImages::ImageCell> image_of(const Overlay& table, const text::RowPiece& piece,
                                           const FetchedRows& fetched) {
  const auto found =
      static_cast<std::size_t>(std::ranges::lower_bound(fetched.rows, piece.first) - fetched.rows.begin());
  std::vector<RowImages::ImageCell> row;
  for (const ColumnSlot& slot : table.slots) {
    const text::EditedCell* source = piece.edited_cell(slot.id);
    const bool is_original = source == nullptr && !piece.is_added() && slot.id < table.original->slots.size();
    if (is_original) source = &fetched.cells.at(found).at(slot.id).value();
    RowImages::ImageCell& cell = row.emplace_back(source != nullptr ? *source : table.null_in(slot));
    if (table.original->is_text()) cell.value = text_value(slot.field, cell.written);
  }
  return row;
}

// A text value that has become a null marker cannot be restored, since it would read back as null.
std::optional<text::EditedCell> exact_cell(const Overlay& table, const ColumnSlot& slot, const CellValue& value,
                                           ValueConverter& values) {
  const bool is_lost = value.kind == CellValue::Kind::Text && slot.field.is_null_marker(value.text);
  return is_lost ? std::nullopt : values.cell_for(table, slot, value);
}

std::optional<text::EditedCell> restore_cell(const Overlay& table, const ColumnSlot& slot, const RowImages& images,
                                             std::size_t column, const RowImages::ImageCell& cell,
                                             ValueConverter& values) {
  const datapackage::OriginalTable& original = *table.original;
  const std::string& sql_type = images.columns[column].sql_type;
  if (!images.is_text) {
    if (!original.is_text() && slot.sql_type == sql_type) return cell.written;
    return exact_cell(table, slot, values.typed_value(sql_type, cell.written), values);
  }
  const bool can_hold =
      original.is_csv() ? cell.written.kind == text::CellKind::Text : original.is_text() || slot.sql_type == "VARCHAR";
  if (can_hold && (!cell.value || text_value(slot.field, cell.written) == cell.value)) return cell.written;
  return exact_cell(table, slot, cell.value.value_or(CellValue{CellValue::Kind::Text, cell.written.text}), values);
}

}  // namespace

std::vector<RowImages> capture_images(const std::vector<std::pair<OverlayPtr, text::RowPositions>>& requests,
                                      const Control& control) {
  std::map<const datapackage::OriginalTable*, FetchedRows> fetched;
  for (const auto& [table, rows] : requests) {
    text::RowPositions& positions = fetched[table->original.get()].rows;
    for (const std::int64_t row : rows) {
      if (const text::RowPiece piece = table->pieces.at(row); !piece.is_added()) positions.push_back(piece.first);
    }
  }
  for (auto& [original, batch] : fetched) {
    std::ranges::sort(batch.rows);
    batch.rows.erase(std::ranges::unique(batch.rows).begin(), batch.rows.end());
    batch.cells = original->cells_at(batch.rows, control);
  }
  std::vector<RowImages> all;
  for (const auto& [table, rows] : requests) {
    RowImages& images = all.emplace_back(table->original->is_text());
    for (const ColumnSlot& slot : table->slots) images.columns.push_back({slot.name, slot.sql_type});
    for (const std::int64_t row : rows)
      images.rows.push_back(image_of(*table, table->pieces.at(row), fetched.at(table->original.get())));
  }
  return all;
}

std::vector<text::SharedCells> restored_cells(const Overlay& table, const RowImages& images, const Names& columns) {
  std::vector<text::EditedCells> rows(images.rows.size(), text::EditedCells(table.slots_used));
  ValueConverter values(*table.original);
  for (std::size_t column = 0; column < images.columns.size(); ++column) {
    if (!base::contains(columns, images.columns[column].name)) continue;
    const ColumnSlot& slot = table.slot_named(images.columns[column].name);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const RowImages::ImageCell& cell = images.rows[row][column];
      rows[row][slot.id] = restore_cell(table, slot, images, column, cell, values);
      if (rows[row][slot.id]) continue;
      fail_state("{} can no longer hold {}, which it had", datapackage::backquoted(slot.name),
                 datapackage::backquoted(cell.written.text));
    }
  }
  std::vector<text::SharedCells> shared;
  shared.reserve(rows.size());
  for (text::EditedCells& cells : rows) shared.push_back(std::make_shared<const text::EditedCells>(std::move(cells)));
  return shared;
}

OverlayPtr table_from_images(const RowImages& images) {
  std::vector<ColumnSlot> slots;
  slots.reserve(images.columns.size());
  for (const RowImages::ImageColumn& column : images.columns)
    slots.push_back({column.name, slots.size(), {.name = column.name, .missing_values = {}}, column.sql_type});
  Overlay table = *datapackage::empty_overlay(slots);
  ValueConverter values(*table.original);
  RowImages as_text = images;
  for (ColumnSlot& slot : table.slots) {
    const auto fits = [&](const auto& row) { return restore_cell(table, slot, images, slot.id, row[slot.id], values); };
    if (std::ranges::all_of(images.rows, [&](const auto& row) { return fits(row).has_value(); })) continue;
    slot.sql_type = "VARCHAR";
    for (auto& row : as_text.rows) {
      if (row[slot.id].value != CellValue()) row[slot.id].value.reset();
    }
  }
  const auto rows = restored_cells(table, as_text, base::pluck(slots, &ColumnSlot::name));
  return table.with(table.pieces.with_inserted(text::RowPositions(rows.size()), rows));
}

}  // namespace stipule::edit
