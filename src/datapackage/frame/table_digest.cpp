// A hash of a table's values.
#include "base/hash.hpp"
#include "base/threads.hpp"
#include "datapackage/frame/frame.hpp"
#include "datapackage/frame/typed_scan.hpp"

namespace stipule::datapackage {
namespace {

void add_marked(std::string& out, char mark, std::string_view text) {
  out.append(text).append({'\xff', mark});  // No UTF-8 text holds that byte.
}

void add_cell(std::string& out, const Field& field, const text::Column& cells, std::size_t row) {
  if (cells.states[row] != text::CellState::Good) {
    const bool is_null = cells.states[row] == text::CellState::Null;
    add_marked(out, is_null ? 'n' : 'b', is_null ? "" : cells.texts[row]);
  } else if (is_own_key(field)) {
    add_marked(out, 'v', cells.texts[row]);
  } else {
    add_marked(out, 'v', key_of(field, cell_at(cells, row)));
  }
}

}  // namespace

std::string digest_of(const Stored& table, const Control& control) {
  Names notes;
  const auto scan = open_inferred_scan(*table.model, table.resource, control, notes);
  const std::vector<TableColumn>& columns = scan->reader.columns();
  std::string header;
  for (const TableColumn& column : columns) add_marked(header, 'c', column.name);
  base::Sha256 hash;
  hash.add(header);
  base::on_threads(table.model->backend.threads(), [&] {
    LoadedBatch loaded({.forgives = true});
    std::string text;
    const auto spell = [&] {
      text.clear();
      for (std::size_t row = 0; row < loaded.batch->rows.size(); ++row) {
        for (std::size_t i = 0; i < columns.size(); ++i) add_cell(text, columns[i].field, loaded.columns[i], row);
      }
    };
    while (loaded.take(*scan, spell, [&] { hash.add(text); })) continue;
  });
  return hash.hex();
}

}  // namespace stipule::datapackage
