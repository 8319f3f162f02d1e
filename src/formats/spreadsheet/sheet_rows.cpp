#include "formats/spreadsheet/sheet_rows.hpp"

#include <atomic>

#include "base/strings.hpp"
#include "formats/spreadsheet/workbook_limits.hpp"
#include "text/inconclusive.hpp"

namespace stipule::formats::spreadsheet {
namespace {

constexpr std::size_t kFirstSheetBatchBytes = std::size_t{16} << 10U;
constexpr std::size_t kBatchPadding = 64;

// Rows are parsed in `next`, since a row's number, its shared strings and the size of a batch all depend on what came
// before.
class SheetBatches : public BatchSource {
 public:
  SheetBatches(std::unique_ptr<RowReader> rows, std::size_t width, std::size_t file_size)
      : rows_(std::move(rows)),
        width_(width),
        size_limit_(std::max(kSheetExpansionThreshold, file_size * kMaxSheetExpansion)) {}

  bool next(TextBatch& batch) override {
    if (rows_ && row_.number == 0) read_ahead();
    if (!rows_) return false;
    batch.clear();
    batch.bytes.clear();
    batch.first_line = batch.first_record = next_number_;
    while (rows_ && size_of(batch) < batch_bytes_) {
      batch.add_record();
      batch.records.back().line = static_cast<std::uint32_t>(next_number_ - batch.first_line);
      if (next_number_ >= row_.number) copy_row(batch);
      if (++next_number_ == row_.number + row_.repeats) read_ahead();
    }
    batch.size = batch.bytes.size();
    batch.bytes.append(kBatchPadding, '\0');
    batch.ends_file = !rows_;
    batch_bytes_ = std::min(4 * batch_bytes_, kBatchBytes);
    fraction_read_ = rows_ ? rows_->fraction_read() : 1;
    return true;
  }

  void complete(TextBatch& batch) const override {
    // XML is valid UTF-8, but the escape `_x0000_` is a zero byte.
    batch.is_text = std::string_view(batch.bytes.data(), batch.size).find('\0') == std::string_view::npos;
    batch.has_error_cells = base::contains(batch.kinds, CellKind::Error);
  }
  [[nodiscard]] double fraction_read() const override { return fraction_read_; }

 private:
  static std::size_t size_of(const TextBatch& batch) {
    return batch.bytes.size() + (4 * batch.cells.size()) + (sizeof(TextRecord) * batch.records.size());
  }

  void read_ahead() {
    if (!rows_->next(row_)) {
      // A preview, which has no width, need not pay for the sheets that follow.
      if (width_ > 0) rows_->drain();
      // The file is closed early, since a table may have more files than a process may have open.
      rows_.reset();
      return;
    }
    size_as_csv_ += (row_.text_size + std::max(width_, row_.cells.size())) * static_cast<std::size_t>(row_.repeats);
    if (size_as_csv_ > size_limit_) {
      text::fail_inconclusive("{}: repeated cells take the sheet past the limit of {} MiB, or {} times the file's size",
                              rows_->name().place(row_.number), kSheetExpansionThreshold >> 20U, kMaxSheetExpansion);
    }
  }

  void copy_row(TextBatch& batch) const {
    const auto offset = static_cast<std::uint32_t>(batch.bytes.size());
    const std::size_t count = std::max(width_, row_.cells.size());
    const std::size_t end = batch.cells.size() + count;
    batch.bytes += row_.bytes;
    for (const CellSpan cell : row_.cells) batch.cells.push_back({offset + cell.begin, cell.size});
    batch.kinds.insert(batch.kinds.end(), row_.kinds.begin(), row_.kinds.end());
    batch.cells.resize(end, {offset, 0});
    batch.kinds.resize(end, CellKind::Null);
    batch.records.back().cell_count = static_cast<std::uint32_t>(count);
  }

  std::unique_ptr<RowReader> rows_;  // Null after the last row.
  std::size_t width_;
  std::size_t size_limit_;
  std::size_t size_as_csv_ = 0;
  std::size_t batch_bytes_ = kFirstSheetBatchBytes;
  SheetRow row_;  // The next that has a value.
  std::int64_t next_number_ = 1;
  std::atomic<double> fraction_read_ = 0;
};

}  // namespace

std::string SheetName::place(std::int64_t row, std::optional<std::size_t> column) const {
  return fmt::format("{}: {}", base::printable(file), cell_reference(sheet, column, row));
}

bool RowReader::next(SheetRow& row) {
  do {
    row.clear();
    if (!read_row(row)) return false;
  } while (row.cells.empty());
  if (row.number + row.repeats - 1 > max_rows_) {
    text::fail_inconclusive("{}: this row is past the limit of {} rows",
                            name_.place(std::max(row.number, max_rows_ + 1)), max_rows_);
  }
  return true;
}

void RowReader::add_cells(SheetRow& row, std::size_t begin, CellKind kind, std::size_t column,
                          std::size_t repeats) const {
  const std::size_t size = row.bytes.size() - begin;
  if (size == 0) return;
  if (column + repeats > kMaxColumns) {
    text::fail_inconclusive("{}: this cell is past the limit of {} columns",
                            name_.place(row.number, std::max(column, kMaxColumns)), kMaxColumns);
  }
  row.text_size += size * repeats;
  if (row.text_size > kMaxRecordBytes)
    text::fail_inconclusive("{}: this row is past the limit of {} MiB", name_.place(row.number),
                            kMaxRecordBytes >> 20U);
  while (row.cells.size() < column + repeats) {
    const bool is_gap = row.cells.size() < column;
    row.cells.push_back({static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(is_gap ? 0 : size)});
    row.kinds.push_back(is_gap ? CellKind::Null : kind);
  }
}

std::unique_ptr<BatchSource> batches_of(std::unique_ptr<RowReader> rows, std::size_t width, std::size_t file_size) {
  return std::make_unique<SheetBatches>(std::move(rows), width, file_size);
}

}  // namespace stipule::formats::spreadsheet
