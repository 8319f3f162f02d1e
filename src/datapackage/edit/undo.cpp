// Applies undo records, and reorders them so that an earlier edit can be undone beneath a later one.
#include "base/strings.hpp"
#include "datapackage/edit/undo_record.hpp"

namespace stipule::edit {
namespace {

using text::RowPositions;

// Converts row positions to the gaps that those rows leave when removed (`sign` -1), or gaps back to positions (+1).
RowPositions shifted(RowPositions rows, std::int64_t sign) {
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] += sign * static_cast<std::int64_t>(i);
  return rows;
}

Names names_in(const RowImages& images) { return base::pluck(images.columns, &RowImages::ImageColumn::name); }

// Undoes a replacement. A text table gets its rows back as text, so that their formatting survives.
OverlayPtr restore_table(const Overlay& table, const RowImages& images) {
  const auto& original = table.original->is_text() ? table.original : table.displaced;
  if (!images.is_text || !original || !original->is_unchanged()) {
    const auto typed = std::make_shared<Overlay>(*table_from_images(images));
    typed->displaced = original;
    return typed;
  }
  Overlay restored{.original = original, .slots_used = original->slots.size(), .pieces = text::PieceTable()};
  for (std::size_t column = 0; column < images.columns.size(); ++column) {
    const RowImages::ImageColumn& image_column = images.columns[column];
    if (const ColumnSlot* existing = base::find_by(original->slots, &ColumnSlot::name, image_column.name)) {
      restored.slots.push_back(*existing);
      continue;
    }
    std::vector<const CellValue*> values;
    for (const auto& row : images.rows) {
      if (row[column].value) values.push_back(&*row[column].value);
    }
    add_slot(restored, image_column.name, values);
  }
  return restored.with(restored.pieces.with_inserted(RowPositions(images.rows.size()),
                                                     restored_cells(restored, images, names_in(images))));
}

// The rows or gaps that one of two consecutive edits touches, as positions in the table between the two.
struct EditFootprint {
  EditFootprint(const UndoRecord& record, EditOp removing_op)
      : are_gaps(record.op != EditOp::UpdateRows && record.op != removing_op),
        are_removed(record.op == removing_op),
        positions(are_gaps ? shifted(record.rows, -1) : record.rows) {}

  // Maps the other edit's positions across this edit, as an operational transform does.
  [[nodiscard]] RowPositions transform(const EditFootprint& other, bool other_goes_first) const {
    RowPositions result = other.positions;
    for (std::int64_t& position : result) {
      const auto before = std::ranges::lower_bound(positions, position) - positions.begin();
      const auto through = std::ranges::upper_bound(positions, position) - positions.begin();
      if (are_removed) position -= before;
      if (are_gaps) position += other.are_gaps && other_goes_first ? before : through;
    }
    return other.are_gaps ? shifted(std::move(result), 1) : result;
  }

  bool are_gaps;
  bool are_removed;
  RowPositions positions;
};

}  // namespace

OverlayPtr apply_undo(const OverlayPtr& table, const UndoRecord& record) {
  if (table->pieces.rows() != record.rows_after) {
    fail_state("the table has {}, and the edit left it with {}", base::pluralize(table->pieces.rows(), "row"),
               record.rows_after);
  }
  if (record.op == EditOp::ReplaceTable) return restore_table(*table, record.images);
  Names columns = base::pluck(table->slots, &ColumnSlot::name);
  std::erase_if(columns, [&](const std::string& name) { return base::contains(record.added_columns, name); });
  const OverlayPtr narrowed = table->with_columns(columns);
  const text::PieceTable& pieces = table->pieces;
  if (record.op == EditOp::AddRows) return narrowed->with(pieces.with_removed(record.rows));
  if (record.op == EditOp::UpdateRows)
    return narrowed->with(
        pieces.with_updated(record.rows, restored_cells(*table, record.images, record.updated_columns)));
  return narrowed->with(
      pieces.with_inserted(shifted(record.rows, -1), restored_cells(*table, record.images, names_in(record.images))));
}

bool commute(UndoRecord& earlier, UndoRecord& later) {
  if (base::is_any_of(EditOp::ReplaceTable, earlier.op, later.op) || !earlier.added_columns.empty()) return false;
  const EditFootprint first(earlier, EditOp::AddRows);
  const EditFootprint second(later, EditOp::DeleteRows);
  const bool are_disjoint =
      earlier.op == EditOp::UpdateRows && later.op == EditOp::UpdateRows &&
      std::ranges::find_first_of(earlier.updated_columns, later.updated_columns) == earlier.updated_columns.end();
  const auto is_shared = [&](std::int64_t row) { return std::ranges::binary_search(second.positions, row); };
  if (!first.are_gaps && !second.are_gaps && !are_disjoint && std::ranges::any_of(first.positions, is_shared))
    return false;
  later.rows = first.transform(second, false);
  earlier.rows = second.transform(first, true);
  const std::int64_t middle = earlier.rows_before + later.rows_after - later.rows_before;
  later.rows_before = std::exchange(earlier.rows_before, middle);
  earlier.rows_after = std::exchange(later.rows_after, middle);
  return true;
}

}  // namespace stipule::edit
