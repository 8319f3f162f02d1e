#include "datapackage/source/table_batch.hpp"

#include "base/strings.hpp"
#include "text/csv_reader.hpp"

namespace stipule::datapackage {

using text::CellState;

void TableBatch::classify_records() {
  rows.clear();
  errors.clear();
  const std::size_t width = part().width;
  const bool is_csv = batch.first_line > 0;
  const auto is_blank = [&](const text::TextRecord& record) {
    const bool starts_empty = record.cell_count == 0 || batch.cells[record.first_cell].size == 0;
    return is_csv && (starts_empty || (record.cell_count == 1 && width > 1)) && !record.has_quotes &&
           batch.is_blank(record);
  };
  // In a table of one column an empty line is a null, so only those that end the file are padding.
  const text::TextRecord* padding = batch.records.data() + (width == 1 ? batch.records.size() : 0);
  while (batch.ends_file && padding != batch.records.data() && is_blank(*(padding - 1))) --padding;
  for (const text::TextRecord& record : batch.records) {
    if (&record >= padding && is_blank(record)) {
      errors.push_back({RecordErrorKind::Blank, &record, rows.size()});
      continue;
    }
    if (record.quote_error != text::QuoteError::None) {
      errors.push_back({RecordErrorKind::Quoting, &record, rows.size(), record.cell_count});
    } else if (record.cell_count != width) {
      errors.push_back({record.cell_count > width ? RecordErrorKind::ExtraCell : RecordErrorKind::MissingCell, &record,
                        rows.size(), std::min<std::size_t>(width, record.cell_count)});
    }
    for (std::size_t i = 0; !batch.is_text && i < record.cell_count; ++i) {
      if (!text::is_clean_text(batch.text(record, i)))
        errors.push_back({RecordErrorKind::Encoding, &record, rows.size(), i});
    }
    rows.push_back(&record);
  }
}

void TableBatch::gather(std::size_t column, text::ParsedColumn& out) const {
  const std::size_t position = part().positions[column].value_or(std::numeric_limits<std::size_t>::max());
  out.texts.resize(rows.size());
  out.states.assign(rows.size(), CellState::Valid);
  out.kinds.assign(batch.kinds.empty() ? 0 : rows.size(), CellKind::Text);
  out.is_all_valid = true;
  out.is_ascii = batch.is_ascii;
  const auto set_state = [&](std::size_t row, CellState state) {
    out.states[row] = state;
    out.is_all_valid = false;
  };
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const bool has_cell = position < rows[row]->cell_count;
    out.texts[row] = has_cell ? batch.text(*rows[row], position) : std::string_view();
    if (!has_cell) set_state(row, CellState::Unparsed);
  }
  for (std::size_t row = 0; row < out.kinds.size(); ++row) {
    if (out.states[row] == CellState::Valid) out.kinds[row] = batch.kinds[rows[row]->first_cell + position];
    if (out.kinds[row] == CellKind::Null) set_state(row, CellState::Null);
  }
  if (batch.is_text) return;
  for (const RecordError& error : errors) {
    if (error.kind == RecordErrorKind::Encoding && error.position == position)
      set_state(error.row, CellState::Unparsed);
  }
}

void TableBatch::read(std::size_t column, text::ParsedColumn& out) const {
  gather(column, out);
  read_column(reader_.columns()[column].field, out);
}

std::string TableBatch::describe(const RecordError& error) const {
  const std::string& encoding = reader_.resource().encoding;
  switch (error.kind) {
    case RecordErrorKind::Blank: return "this row is blank, and is passed over";
    case RecordErrorKind::Quoting: return text::describe(error.record->quote_error);
    case RecordErrorKind::Encoding:
      return fmt::format("{} is not {} text", backquoted(batch.text(*error.record, error.position)),
                         encoding.empty() ? "UTF-8" : encoding);
    default:
      return fmt::format("this row has {}, and the header has {}", base::pluralize(error.record->cell_count, "cell"),
                         part().width);
  }
}

bool TableScan::take(TableBatch& batch, const std::function<void()>& work, const std::function<void()>& in_order) {
  const auto classify_and_work = [&] {
    if (control_.stop.stop_requested()) fail(ErrorCode::Cancelled, "cancelled");
    batch.classify_records();
    work();
  };
  return queue_.take(batch.batch, classify_and_work, [&] {
    batch.first_row = std::exchange(rows_, rows_ + std::ssize(batch.rows));
    in_order();
    if (control_.progress) control_.progress(reader.fraction_read());
  });
}

}  // namespace stipule::datapackage
