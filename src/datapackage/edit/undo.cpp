#include "base/strings.hpp"
#include "datapackage/edit/undo_record.hpp"

namespace stipule::edit {
namespace {

using text::Positions;

// Between the positions that rows have, and the gaps that they leave in the table without them.
Positions shifted(Positions rows, std::int64_t sign) {
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] += sign * static_cast<std::int64_t>(i);
  return rows;
}

Names names_in(const Images& images) { return base::pluck(images.columns, &Images::Column::name); }

// A text table gets its rows back as text, under its own fields, so that they are spelt as they were.
OverlayPtr put_back(const Overlay& table, const Images& images) {
  const auto& original = table.original->is_text() ? table.original : table.displaced;
  if (!images.is_text || !original || !original->is_unchanged()) {
    const auto typed = std::make_shared<Overlay>(*table_of(images));
    typed->displaced = original;
    return typed;
  }
  Overlay whole{.original = original, .slots_used = original->slots.size(), .pieces = text::Pieces()};
  for (std::size_t column = 0; column < images.columns.size(); ++column) {
    const Images::Column& wanted = images.columns[column];
    if (const Slot* known = base::find_by(original->slots, &Slot::name, wanted.name)) {
      whole.slots.push_back(*known);
      continue;
    }
    std::vector<const CellValue*> values;
    for (const auto& row : images.rows) {
      if (row[column].value) values.push_back(&*row[column].value);
    }
    add_slot(whole, wanted.name, values);
  }
  return whole.with(whole.pieces.with(Positions(images.rows.size()), restored_cells(whole, images, names_in(images))));
}

// How an edit touches the table that lies between it and another.
struct Touch {
  Touch(const Record& record, Op puts_rows_there)
      : are_gaps(record.op != Op::UpdateRows && record.op != puts_rows_there),
        vanish(record.op == puts_rows_there),
        places(are_gaps ? shifted(record.rows, -1) : record.rows) {}

  // Where another edit's places are on this one's far side.
  [[nodiscard]] Positions moved(const Touch& other, bool other_goes_first) const {
    Positions result = other.places;
    for (std::int64_t& place : result) {
      const auto before = std::ranges::lower_bound(places, place) - places.begin();
      const auto through = std::ranges::upper_bound(places, place) - places.begin();
      if (vanish) place -= before;
      if (are_gaps) place += other.are_gaps && other_goes_first ? before : through;
    }
    return other.are_gaps ? shifted(std::move(result), 1) : result;
  }

  bool are_gaps;
  bool vanish;
  Positions places;
};

}  // namespace

OverlayPtr undone(const OverlayPtr& table, const Record& record) {
  if (table->pieces.rows() != record.rows_after) {
    fail_invalid("the table has {}, and the edit left it with {}", base::counted(table->pieces.rows(), "row"),
                 record.rows_after);
  }
  if (record.op == Op::ReplaceTable) return put_back(*table, record.images);
  Names columns = base::pluck(table->slots, &Slot::name);
  std::erase_if(columns, [&](const std::string& name) { return base::contains(record.added_columns, name); });
  const OverlayPtr narrowed = table->with_columns(columns);
  const text::Pieces& pieces = table->pieces;
  if (record.op == Op::AddRows) return narrowed->with(pieces.without(record.rows));
  if (record.op == Op::UpdateRows)
    return narrowed->with(pieces.patched(record.rows, restored_cells(*table, record.images, record.set)));
  return narrowed->with(
      pieces.with(shifted(record.rows, -1), restored_cells(*table, record.images, names_in(record.images))));
}

bool commute(Record& earlier, Record& later) {
  if (base::is_any_of(Op::ReplaceTable, earlier.op, later.op) || !earlier.added_columns.empty()) return false;
  const Touch first(earlier, Op::AddRows);
  const Touch second(later, Op::DeleteRows);
  const bool are_apart = earlier.op == Op::UpdateRows && later.op == Op::UpdateRows &&
                         std::ranges::find_first_of(earlier.set, later.set) == earlier.set.end();
  const auto is_shared = [&](std::int64_t row) { return std::ranges::binary_search(second.places, row); };
  if (!first.are_gaps && !second.are_gaps && !are_apart && std::ranges::any_of(first.places, is_shared)) return false;
  later.rows = first.moved(second, false);
  earlier.rows = second.moved(first, true);
  const std::int64_t middle = earlier.rows_before + later.rows_after - later.rows_before;
  later.rows_before = std::exchange(earlier.rows_before, middle);
  earlier.rows_after = std::exchange(later.rows_after, middle);
  return true;
}

}  // namespace stipule::edit
