#include "datapackage/source/table_batch.hpp"

#include "base/strings.hpp"
#include "text/csv.hpp"

namespace stipule::datapackage {

using text::CellState;

void TableBatch::sort_records() {
  rows.clear();
  faults.clear();
  const std::size_t width = part().width;
  const bool is_csv = batch.first_line > 0;
  const auto is_blank = [&](const text::Record& record) {
    const bool starts_empty = record.cell_count == 0 || batch.cells[record.first_cell].size == 0;
    return is_csv && (starts_empty || (record.cell_count == 1 && width > 1)) && !record.has_quotes &&
           batch.is_blank(record);
  };
  // Where there is one column, an empty line is how a null is written. Only those that end the file are padding.
  const text::Record* padding = batch.records.data() + (width == 1 ? batch.records.size() : 0);
  while (batch.ends_file && padding != batch.records.data() && is_blank(*(padding - 1))) --padding;
  for (const text::Record& record : batch.records) {
    if (&record >= padding && is_blank(record)) {
      faults.push_back({Misshape::Blank, &record, rows.size()});
      continue;
    }
    if (record.fault != text::QuoteFault::None) {
      faults.push_back({Misshape::Quoting, &record, rows.size(), record.cell_count});
    } else if (record.cell_count != width) {
      faults.push_back({record.cell_count > width ? Misshape::ExtraCell : Misshape::MissingCell, &record, rows.size(),
                        std::min<std::size_t>(width, record.cell_count)});
    }
    for (std::size_t i = 0; !batch.is_text && i < record.cell_count; ++i) {
      if (!text::is_clean_text(batch.text(record, i))) faults.push_back({Misshape::Encoding, &record, rows.size(), i});
    }
    rows.push_back(&record);
  }
}

void TableBatch::gather(std::size_t column, text::Column& out) const {
  const std::size_t position = part().positions[column].value_or(std::numeric_limits<std::size_t>::max());
  out.texts.resize(rows.size());
  out.states.assign(rows.size(), CellState::Good);
  out.kinds.assign(batch.kinds.empty() ? 0 : rows.size(), CellKind::Text);
  out.is_all_good = true;
  out.is_ascii = batch.is_ascii;
  const auto mark = [&](std::size_t row, CellState state) {
    out.states[row] = state;
    out.is_all_good = false;
  };
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const bool has_cell = position < rows[row]->cell_count;
    out.texts[row] = has_cell ? batch.text(*rows[row], position) : std::string_view();
    if (!has_cell) mark(row, CellState::Unread);
  }
  for (std::size_t row = 0; row < out.kinds.size(); ++row) {
    if (out.states[row] == CellState::Good) out.kinds[row] = batch.kinds[rows[row]->first_cell + position];
    if (out.kinds[row] == CellKind::Null) mark(row, CellState::Null);
  }
  if (batch.is_text) return;
  for (const RecordFault& fault : faults) {
    if (fault.kind == Misshape::Encoding && fault.position == position) mark(fault.row, CellState::Unread);
  }
}

void TableBatch::read(std::size_t column, text::Column& out) const {
  gather(column, out);
  read_column(reader_.columns()[column].field, out);
}

std::string TableBatch::describe(const RecordFault& fault) const {
  const std::string& encoding = reader_.resource().encoding;
  switch (fault.kind) {
    case Misshape::Blank: return "this row is blank, and is passed over";
    case Misshape::Quoting: return text::describe(fault.record->fault);
    case Misshape::Encoding:
      return fmt::format("{} is not {} text", shown(batch.text(*fault.record, fault.position)),
                         encoding.empty() ? "UTF-8" : encoding);
    default:
      return fmt::format("this row has {}, and the header has {}", base::counted(fault.record->cell_count, "cell"),
                         part().width);
  }
}

bool TableScan::take(TableBatch& batch, const std::function<void()>& work, const std::function<void()>& in_turn) {
  const auto sort_and_work = [&] {
    if (control_.stop.stop_requested()) fail(ErrorKind::Cancelled, "cancelled");
    batch.sort_records();
    work();
  };
  return queue_.take(batch.batch, sort_and_work, [&] {
    batch.first_row = std::exchange(rows_, rows_ + std::ssize(batch.rows));
    in_turn();
    if (control_.progress) control_.progress(reader.fraction_read());
  });
}

}  // namespace stipule::datapackage
