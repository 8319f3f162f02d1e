#include <array>
#include <bit>
#include <utility>

#include "text/classify.hpp"
#include "text/tokenizer.hpp"

namespace stipule::text {
namespace {

using Bits = std::uint64_t;

constexpr std::size_t kBlock = 64;
constexpr std::size_t kBlocksInStrip = 128;

// Each bit becomes the parity of those up to it.
Bits running_parity(Bits bits) {
  for (unsigned shift = 1; shift < kBlock; shift *= 2) bits ^= bits << shift;
  return bits;
}

// Moves each bit to the next byte, and the last into the next block.
class Shifter {
 public:
  explicit Shifter(Bits first = 0) : carry_(first) {}
  Bits operator()(Bits bits) { return (bits << 1U) | std::exchange(carry_, bits >> 63U); }

 private:
  Bits carry_;
};

// The count of set bits, for words that have few. It needs no instruction that a processor may lack.
std::int64_t count_few(Bits bits) {
  std::int64_t count = 0;
  for (; bits != 0; bits &= bits - 1) ++count;
  return count;
}

class Marker {
 public:
  // False if the block's quoting is irregular. `within` says which of its bytes count.
  bool mark(ByteClasses block, Bits within, std::size_t offset, Marks& out) {
    const Bits quotes = block.quotes & within;
    const Bits bounds = block.delimiters | block.returns | block.feeds | quotes;
    const Bits inside = quotes == 0 ? inside_ : running_parity(quotes) ^ inside_;
    inside_ = 0 - (inside >> 63U);
    // A quote opens only at the start of a cell and closes only at its end. A doubled one does both.
    const Bits irregular = (quotes & inside & ~after_bound_(bounds)) | (after_closing_(quotes & ~inside) & ~bounds);
    const Bits line_ends = (block.returns | (block.feeds & ~after_return_(block.returns))) & within;
    out.record_ends = line_ends & ~inside;
    out.separators = (block.delimiters & within & ~inside) | out.record_ends;
    all_quotes |= quotes;
    all_unusual |= block.unusual & within;

    const std::int64_t ends = count_few(out.record_ends);
    const Bits quoted_ends = line_ends & inside;
    if (ends > 0) {
      const auto used = kBlock - static_cast<std::size_t>(std::countl_zero(out.record_ends));
      whole.bytes = offset + used;
      whole.records += ends;
      whole.lines = whole.records + quoted_lines_ + count_few(quoted_ends << (kBlock - used));
    }
    quoted_lines_ += count_few(quoted_ends);
    return (irregular & within) == 0;
  }

  [[nodiscard]] bool is_inside_quotes() const { return inside_ != 0; }
  [[nodiscard]] std::int64_t all_lines() const { return whole.records + quoted_lines_; }

  Extent whole;
  Bits all_quotes = 0;
  Bits all_unusual = 0;

 private:
  Bits inside_ = 0;
  Shifter after_bound_{1};
  Shifter after_closing_;
  Shifter after_return_;
  std::int64_t quoted_lines_ = 0;
};

bool is_usual(const Dialect& dialect) {
  return dialect.delimiter.size() == 1 && dialect.quote.size() == 1 && dialect.double_quote &&
         dialect.line_end.empty() && dialect.escape.empty() && dialect.comment.empty() && !dialect.skip_initial_space;
}

// Takes a cell's quotes off where it lies, and gives the number of line ends in it.
std::uint32_t unquote(char* bytes, char quote, Cell& cell) {
  char* const text = bytes + ++cell.begin;
  const std::uint32_t size = cell.size - 2;
  std::uint32_t lines = 0;
  char previous = quote;
  cell.size = 0;
  for (std::uint32_t i = 0; i < size; ++i) {
    const char byte = text[i];
    lines += byte == '\r' || (byte == '\n' && previous != '\r') ? 1 : 0;
    text[cell.size++] = previous = byte;
    if (byte == quote) ++i;
  }
  return lines;
}

void unquote_all(char quote, Batch& batch) {
  std::uint32_t quoted_lines = 0;
  for (Record& record : batch.records) {
    record.line += quoted_lines;
    for (Cell& cell : std::span(batch.cells).subspan(record.first_cell, record.cell_count)) {
      if (cell.size == 0 || batch.bytes[cell.begin] != quote) continue;
      record.has_quotes = true;
      quoted_lines += unquote(batch.bytes.data(), quote, cell);
    }
  }
}

}  // namespace

std::optional<Extent> mark_records(const Dialect& dialect, Ending ending, Batch& batch) {
  if (!is_usual(dialect) || ending == Ending::Limit) return std::nullopt;
  const char* const bytes = batch.bytes.data();
  // A last carriage return waits for the byte that follows it.
  const bool holds_back = ending == Ending::More && batch.size > 0 && bytes[batch.size - 1] == '\r';
  const std::size_t size = batch.size - (holds_back ? 1 : 0);
  batch.marks.resize((size / kBlock) + 1);

  Marker marker;
  std::array<ByteClasses, kBlocksInStrip> strip{};
  for (std::size_t first = 0; first < batch.marks.size(); first += kBlocksInStrip) {
    const std::size_t count = std::min(kBlocksInStrip, batch.marks.size() - first);
    classify(bytes + (first * kBlock), dialect.delimiter[0], dialect.quote[0], std::span(strip).first(count));
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t offset = (first + i) * kBlock;
      const Bits within = size - offset >= kBlock ? ~Bits{0} : (Bits{1} << (size - offset)) - 1;
      if (!marker.mark(strip[i], within, offset, batch.marks[first + i])) return std::nullopt;
    }
  }

  Extent whole = marker.whole;
  if (whole.bytes > 0 && whole.bytes < size && bytes[whole.bytes - 1] == '\r' && bytes[whole.bytes] == '\n') {
    ++whole.bytes;
  }
  if (ending == Ending::File && whole.bytes < size) {
    if (marker.is_inside_quotes()) return std::nullopt;
    // The last record has no line end, so it is given one.
    batch.bytes[size] = '\n';
    batch.marks.back().separators |= Bits{1} << (size % kBlock);
    batch.marks.back().record_ends |= Bits{1} << (size % kBlock);
    whole = {size, marker.all_lines(), whole.records + 1};
  }
  batch.records.resize(static_cast<std::size_t>(whole.records));
  batch.kinds.clear();
  batch.has_quotes = marker.all_quotes != 0;
  batch.is_ascii = batch.is_text = marker.all_unusual == 0;
  return whole;
}

void cut_records(const Dialect& dialect, Batch& batch) {
  const char* const bytes = batch.bytes.data();
  Record* record = batch.records.data();
  const Record* const last = record + batch.records.size();
  std::uint32_t start = 0;
  std::uint32_t cell_count = 0;
  std::uint32_t first_cell = 0;
  std::uint32_t line = 0;
  for (std::uint32_t block = 0; record != last; ++block) {
    if (batch.cells.size() < cell_count + kBlock) batch.cells.resize(2 * (cell_count + kBlock));
    Cell* const cells = batch.cells.data();
    const Marks marks = batch.marks[block];
    for (Bits left = marks.separators; left != 0; left &= left - 1) {
      const std::uint32_t at = (block * kBlock) + static_cast<std::uint32_t>(std::countr_zero(left));
      cells[cell_count++] = {start, at - start};
      start = at + 1;
      if ((marks.record_ends & left & (0 - left)) == 0) continue;
      *record = {.first_cell = first_cell, .cell_count = cell_count - first_cell, .line = line++};
      ++record;
      first_cell = cell_count;
      if (record == last) break;
      if (bytes[at] == '\r' && bytes[start] == '\n') ++start;
    }
  }
  batch.marks.clear();
  if (!batch.is_text) batch.is_text = is_clean_text({bytes, start});
  if (batch.has_quotes) unquote_all(dialect.quote[0], batch);
}

}  // namespace stipule::text
