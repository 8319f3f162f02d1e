// An edited CSV or JSON table's records. The original's rows keep their lines, and their cells their text.
#include "base/strings.hpp"
#include "datapackage/frame/overlay.hpp"
#include "datapackage/source/table_batch.hpp"

namespace stipule::datapackage {
namespace {

constexpr std::int64_t kAddedRowsInBatch = 2048;

class SplicedRecords : public text::BatchSource {
 public:
  explicit SplicedRecords(OverlayPtr overlay)
      : overlay_(std::move(overlay)),
        original_(*overlay_->original),
        scan_(*original_.stored->model, original_.stored->resource, {}),
        cursor_(overlay_->pieces) {}

  [[nodiscard]] const text::Dialect& dialect() const { return scan_.reader.dialect(); }

  bool next(text::Batch& out) override {
    out.clear();
    out.ends_file = false;
    has_ended_ = has_ended_ || !scan_.take(read_, [] {}, [] {});
    if (!has_ended_) {
      splice(out);
      return true;
    }
    if (scan_.rows() != original_.rows) fail_invalid("the table's file changed while it was being read");
    out.part = read_.batch.part;
    out.first_line = 0;
    while (const auto piece = cursor_.take(0, kAddedRowsInBatch - std::ssize(out.records)))
      add_row(out, *piece, nullptr);
    return !out.records.empty();
  }

  [[nodiscard]] double fraction_read() const override { return scan_.reader.fraction_read(); }

 private:
  void splice(text::Batch& out) {
    text::Batch& in = read_.batch;
    std::swap(out.bytes, in.bytes);
    std::tie(out.size, out.part, out.first_line, out.is_ascii) = std::tie(in.size, in.part, in.first_line, in.is_ascii);
    while (!cursor_.is_past_original()) {
      const auto piece = cursor_.take(scan_.rows(), std::numeric_limits<std::int64_t>::max());
      if (!piece) break;
      if (piece->is_added()) add_row(out, *piece, nullptr);
      for (std::int64_t i = 0; !piece->is_added() && i < piece->count; ++i)
        add_row(out, *piece, read_.rows[static_cast<std::size_t>(piece->first + i - read_.first_row)]);
    }
    for (const RecordFault& fault : read_.faults) {
      if (fault.kind != Misshape::Blank) fail_invalid("the table's file changed while it was being read");
      // In a table of one column, a blank line would be a row.
      if (overlay_->slots.size() > 1) out.records.push_back({.line = fault.record->line});
    }
  }

  void add_row(text::Batch& out, const text::Piece& piece, const text::Record* record) const {
    const std::uint32_t last_line = out.records.empty() ? 0 : out.records.back().line;
    // The quotes say that it is a row, however empty.
    out.records.push_back({.first_cell = static_cast<std::uint32_t>(out.cells.size()),
                           .cell_count = static_cast<std::uint32_t>(overlay_->slots.size()),
                           .line = record == nullptr ? last_line : record->line,
                           .has_quotes = true});
    for (const Slot& slot : overlay_->slots) {
      const text::OwnCell* own = piece.own(slot.id);
      if (own != nullptr || record == nullptr || slot.id >= original_.slots.size()) {
        add_own(out, own != nullptr ? *own : overlay_->null_in(slot));
        continue;
      }
      const std::size_t index = record->first_cell + read_.part().positions[slot.id].value();
      out.cells.push_back(read_.batch.cells.at(index));
      if (!is_csv_) out.kinds.push_back(read_.batch.kinds.at(index));
    }
  }

  void add_own(text::Batch& out, const text::OwnCell& cell) const {
    if (out.size + cell.text.size() > std::numeric_limits<std::uint32_t>::max())
      fail(ErrorKind::Limit, "the edited cells of neighbouring rows are past the limit of 4 GiB");
    out.bytes.resize(out.size);
    out.bytes += cell.text;
    out.cells.push_back({static_cast<std::uint32_t>(std::exchange(out.size, out.bytes.size())),
                         static_cast<std::uint32_t>(cell.text.size())});
    if (!is_csv_) out.kinds.push_back(cell.kind);
    out.is_ascii = false;
  }

  OverlayPtr overlay_;
  const Original& original_;
  bool is_csv_ = original_.is_csv();
  TableScan scan_;
  TableBatch read_{scan_.reader};
  text::PieceCursor cursor_;
  bool has_ended_ = false;
};

}  // namespace

OpenPart open_spliced(const OverlayPtr& overlay) {
  overlay->original->require_unchanged();
  auto records = std::make_unique<SplicedRecords>(overlay);
  OpenPart open{.labels = base::pluck(overlay->slots, &Slot::name),
                .has_order = overlay->original->is_csv(),
                .dialect = records->dialect()};
  open.records = std::move(records);
  return open;
}

}  // namespace stipule::datapackage
