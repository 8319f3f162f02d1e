// Hashes a table's values, independently of its format.
#include "base/hash.hpp"
#include "base/threads.hpp"
#include "datapackage/frame/frame.hpp"
#include "datapackage/frame/typed_scan.hpp"

namespace stipule::datapackage {
namespace {

void append_tagged(std::string& out, char tag, std::string_view text) {
  out.append(text).append({'\xff', tag});  // No UTF-8 text holds that byte.
}

void add_cell(std::string& out, const SchemaField& field, const text::ParsedColumn& cells, std::size_t row) {
  if (cells.states[row] != text::CellState::Valid) {
    const bool is_null = cells.states[row] == text::CellState::Null;
    append_tagged(out, is_null ? 'n' : 'b', is_null ? "" : cells.texts[row]);
  } else if (is_text_canonical(field)) {
    append_tagged(out, 'v', cells.texts[row]);
  } else {
    append_tagged(out, 'v', canonical_text(field, cell_at(cells, row)));
  }
}

}  // namespace

std::string digest_of(const StoredTable& table, const Control& control) {
  Names notes;
  const auto scan = open_inferred_scan(*table.model, table.resource, control, notes);
  const std::vector<TableColumn>& columns = scan->reader.columns();
  std::string header;
  for (const TableColumn& column : columns) append_tagged(header, 'c', column.name);
  base::Sha256 hash;
  hash.add(header);
  base::run_on_threads(table.model->backend.threads(), [&] {
    ParsedBatch parsed({.tolerates_errors = true});
    std::string text;
    const auto serialize = [&] {
      text.clear();
      for (std::size_t row = 0; row < parsed.batch->rows.size(); ++row) {
        for (std::size_t i = 0; i < columns.size(); ++i) add_cell(text, columns[i].field, parsed.columns[i], row);
      }
    };
    while (parsed.take(*scan, serialize, [&] { hash.add(text); })) continue;
  });
  return hash.hex();
}

}  // namespace stipule::datapackage
