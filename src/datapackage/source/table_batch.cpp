#include "datapackage/source/table_batch.hpp"

#include "base/strings.hpp"

namespace stipule::datapackage {

using text::CellState;

namespace {

RecordErrorKind kind_of_error(text::SyntaxError error) {
  if (error == text::SyntaxError::Json) return RecordErrorKind::Json;
  return error == text::SyntaxError::UnknownKey ? RecordErrorKind::UnknownKey : RecordErrorKind::Quoting;
}

// A spreadsheet program picks a cell's type by its looks, so the field decides what the cell is. A postcode that has
// become a number is still text.
void fit_sheet_cell(const SchemaField& field, std::string_view& text, CellKind& kind) {
  using enum FieldType;
  constexpr std::size_t kDateSize = 10;
  constexpr std::size_t kMonthSize = 7;
  if (field.is_null_marker(text)) {
    kind = CellKind::Text;
  } else if (kind == CellKind::Day && field.type != Any) {
    const bool is_midnight = text.ends_with("T00:00:00");
    if (field.type == Date || (is_midnight && field.type == Yearmonth)) text = text.substr(0, kDateSize);
    kind = CellKind::Time;
  }
  if (field.type == Yearmonth && kind == CellKind::Time && text.size() == kDateSize && text.ends_with("-01"))
    text = text.substr(0, kMonthSize);
  if (!base::is_any_of(field.type, String, List, Yearmonth, Duration)) return;
  if (kind == CellKind::Boolean) text = text == "true" ? "TRUE" : "FALSE";
  kind = CellKind::Text;
}

}  // namespace

std::string code_of(RecordErrorKind kind) {
  constexpr std::array kCodes = {"blank_row", "extra_cell", "missing_cell", "quoting",
                                 "encoding",  "json",       "extra_key",    "error_cell"};
  return std::string("structural.") + kCodes.at(static_cast<std::size_t>(kind));
}

void TableBatch::find_cell_errors(const text::TextRecord& record) {
  const auto& positions = part().positions;
  for (std::size_t i = 0; i < record.cell_count; ++i) {
    if (!batch.is_text && !text::is_clean_text(batch.text(record, i)))
      errors.push_back({RecordErrorKind::Encoding, &record, rows.size(), i});
    if (batch.kind(record, i) != CellKind::Error) continue;
    const auto column = static_cast<std::size_t>(std::ranges::find(positions, i) - positions.begin());
    if (column < positions.size() && !reader_.columns()[column].field.is_null_marker(batch.text(record, i)))
      errors.push_back({RecordErrorKind::ErrorCell, &record, rows.size(), i});
  }
}

void TableBatch::classify_records() {
  rows.clear();
  errors.clear();
  const std::size_t width = part().file.width;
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
    if (record.syntax_error != text::SyntaxError::None) {
      errors.push_back({kind_of_error(record.syntax_error), &record, rows.size(), record.cell_count});
    } else if (record.cell_count != width) {
      errors.push_back({record.cell_count > width ? RecordErrorKind::ExtraCell : RecordErrorKind::MissingCell, &record,
                        rows.size(), std::min<std::size_t>(width, record.cell_count)});
    }
    if (!batch.is_text || batch.has_error_cells) find_cell_errors(record);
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
  out.is_padded = batch.kinds.empty() && batch.bytes.size() >= batch.size + text::ParsedColumn::kPadding;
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
  if (reader_.resource().is_in(formats::FormatFamily::Workbook)) {
    const SchemaField& field = reader_.columns()[column].field;
    for (std::size_t row = 0; row < out.kinds.size(); ++row) {
      if (!base::is_any_of(out.kinds[row], CellKind::Text, CellKind::Null))
        fit_sheet_cell(field, out.texts[row], out.kinds[row]);
    }
  }
  for (const RecordError& error : errors) {
    if (base::is_any_of(error.kind, RecordErrorKind::Encoding, RecordErrorKind::ErrorCell) &&
        error.position == position)
      set_state(error.row, CellState::Unparsed);
  }
}

void TableBatch::read(std::size_t column, text::ParsedColumn& out) const {
  gather(column, out);
  read_column(reader_.columns()[column].field, out);
}

std::optional<std::size_t> TableBatch::column_of(const RecordError& error) const {
  const auto& positions = part().positions;
  const auto column = std::ranges::find(positions, error.position);
  if (base::is_any_of(error.kind, RecordErrorKind::Blank, RecordErrorKind::Json) || column == positions.end())
    return std::nullopt;
  return column - positions.begin();
}

std::string TableBatch::describe(const RecordError& error) const {
  const std::size_t constants = part().file.constants.size();
  switch (error.kind) {
    case RecordErrorKind::Blank: return "this row is blank, and is passed over";
    case RecordErrorKind::Encoding:
      return formats::describe_bad_text(batch.text(*error.record, error.position), reader_.resource().encoding);
    case RecordErrorKind::ErrorCell: return formats::describe_error_cell(batch.text(*error.record, error.position));
    case RecordErrorKind::ExtraCell:
    case RecordErrorKind::MissingCell:
      return formats::describe_width(error.record->cell_count - constants, part().file.width - constants);
    default: return formats::describe_syntax_error(batch, *error.record);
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
