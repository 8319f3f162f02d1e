// The fast tokenizer. It works on bit masks of 64 bytes, and finds quoted regions by the parity of the quotes. Highway
// compiles this file once for each instruction set, and picks one at run time.
#include <bit>
#include <cstring>
#include <utility>

#include "formats/csv/tokenizer.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formats/csv/simd_tokenizer.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stipule::formats::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Bits = std::uint64_t;

constexpr std::uint32_t kBlockBytes = 64;

// Each mask has one bit for each of 64 bytes.
struct ByteClasses {
  Bits quotes = 0;
  Bits delimiters = 0;
  Bits carriage_returns = 0;
  Bits line_feeds = 0;
  Bits non_ascii_or_zero = 0;
};

HWY_INLINE ByteClasses classify(const char* bytes, char delimiter, char quote) {
  const hn::CappedTag<std::int8_t, kBlockBytes> lanes;
  ByteClasses found;
  HWY_UNROLL(4)
  for (std::size_t at = 0; at < kBlockBytes; at += hn::Lanes(lanes)) {
    const auto vector = hn::LoadU(lanes, reinterpret_cast<const std::int8_t*>(bytes + at));
    const auto equal_to = [&](char byte) HWY_ATTR {
      return hn::BitsFromMask(lanes, hn::Eq(vector, hn::Set(lanes, static_cast<std::int8_t>(byte)))) << at;
    };
    found.quotes |= equal_to(quote);
    found.delimiters |= equal_to(delimiter);
    found.carriage_returns |= equal_to('\r');
    found.line_feeds |= equal_to('\n');
    found.non_ascii_or_zero |= hn::BitsFromMask(lanes, hn::Lt(vector, hn::Set(lanes, 1))) << at;
  }
  return found;
}

HWY_INLINE std::uint32_t count_of(Bits bits) { return static_cast<std::uint32_t>(std::popcount(bits)); }
HWY_INLINE std::uint32_t lowest_of(Bits bits) { return static_cast<std::uint32_t>(std::countr_zero(bits)); }
HWY_INLINE Bits through_lowest(Bits bits) { return bits ^ (bits - 1); }

// Each bit becomes the parity of those up to it.
HWY_INLINE Bits prefix_xor(Bits bits) {
  HWY_UNROLL(6)
  for (unsigned shift = 1; shift < kBlockBytes; shift *= 2) bits ^= bits << shift;
  return bits;
}

// Shifts a mask by one byte, and carries its last bit into the next block.
HWY_INLINE Bits shifted(Bits bits, Bits& carry) { return (bits << 1U) | std::exchange(carry, bits >> 63U); }

struct ChunkMarks {
  std::int64_t records = 0;
  std::int64_t lines = 0;
  bool is_regular = true;
  bool is_ascii = true;
  bool ends_inside_quotes = false;
};

ChunkMarks mark_separators(const char* bytes, std::size_t size, char delimiter, char quote, text::SeparatorMasks* out) {
  ChunkMarks marks;
  Bits was_inside = 0;
  Bits bound_carry = 1;
  Bits closing_carry = 0;
  Bits return_carry = 0;
  Bits irregular = 0;
  Bits non_ascii = 0;
  for (std::size_t offset = 0; offset <= size; offset += kBlockBytes, ++out) {
    const ByteClasses block = classify(bytes + offset, delimiter, quote);
    const Bits in_bounds = size - offset >= kBlockBytes ? ~Bits{0} : (Bits{1} << (size - offset)) - 1;
    const Bits quotes = block.quotes & in_bounds;
    const Bits bounds = block.delimiters | block.carriage_returns | block.line_feeds | quotes;
    const Bits inside = prefix_xor(quotes) ^ was_inside;
    was_inside = 0 - (inside >> 63U);
    // A quote opens only at the start of a cell and closes only at its end. A doubled one does both.
    irregular |= quotes & inside & ~shifted(bounds, bound_carry);
    irregular |= shifted(quotes & ~inside, closing_carry) & ~bounds & in_bounds;
    const Bits line_ends =
        (block.carriage_returns | (block.line_feeds & ~shifted(block.carriage_returns, return_carry))) & in_bounds;
    *out = {.separators = ((block.delimiters & in_bounds) | line_ends) & ~inside,
            .record_ends = line_ends & ~inside,
            .line_ends = line_ends,
            .opening_quotes = quotes & inside};
    non_ascii |= block.non_ascii_or_zero & in_bounds;
    marks.records += count_of(line_ends & ~inside);
    marks.lines += count_of(line_ends);
  }
  marks.is_regular = irregular == 0;
  marks.is_ascii = non_ascii == 0;
  marks.ends_inside_quotes = was_inside != 0;
  return marks;
}

// Drops the masks' bits after the last whole record, and gives the extent of what is left.
ChunkExtent keep_whole_records(const ChunkMarks& marks, std::vector<text::SeparatorMasks>& masks) {
  ChunkExtent extent{.lines = marks.lines, .records = marks.records};
  for (; !masks.empty() && masks.back().record_ends == 0; masks.pop_back())
    extent.lines -= count_of(masks.back().line_ends);
  if (masks.empty()) return extent;
  text::SeparatorMasks& last = masks.back();
  const Bits kept = ~Bits{0} >> static_cast<unsigned>(std::countl_zero(last.record_ends));
  extent.lines -= count_of(last.line_ends & ~kept);
  extent.bytes = ((masks.size() - 1) * kBlockBytes) + count_of(kept);
  last.separators &= kept;
  last.opening_quotes &= kept;
  return extent;
}

std::optional<ChunkExtent> index_chunk(const CsvDialect& dialect, ChunkEnd chunk_end, TextBatch& batch) {
  const char* const bytes = batch.bytes.data();
  // A carriage return at the end of the chunk may be the first half of CRLF, so it waits for the next byte.
  const bool holds_back = chunk_end == ChunkEnd::More && batch.size > 0 && bytes[batch.size - 1] == '\r';
  const std::size_t size = batch.size - (holds_back ? 1 : 0);
  batch.masks.resize((size / kBlockBytes) + 1);
  const ChunkMarks marks = mark_separators(bytes, size, dialect.delimiter[0], dialect.quote[0], batch.masks.data());
  if (!marks.is_regular || (chunk_end == ChunkEnd::File && marks.ends_inside_quotes)) return std::nullopt;

  ChunkExtent extent;
  if (chunk_end == ChunkEnd::File && size > 0 && bytes[size - 1] != '\n' && bytes[size - 1] != '\r') {
    // The last record has no line end, so it is given one.
    batch.masks.back().separators |= Bits{1} << (size % kBlockBytes);
    batch.masks.back().record_ends |= Bits{1} << (size % kBlockBytes);
    extent = {size, marks.lines, marks.records + 1};
  } else {
    extent = keep_whole_records(marks, batch.masks);
    if (extent.bytes > 0 && extent.bytes < size && bytes[extent.bytes - 1] == '\r' && bytes[extent.bytes] == '\n')
      ++extent.bytes;
  }
  batch.records.resize(static_cast<std::size_t>(extent.records));
  batch.kinds.clear();
  batch.is_ascii = marks.is_ascii;
  batch.is_text = marks.is_ascii || extent.records == 0;
  return extent;
}

// Gives the offset past the last record's last cell.
std::uint32_t cut_cells(TextBatch& batch) {
  constexpr std::uint32_t kCellsAtOnce = 4;
  std::size_t separators = kCellsAtOnce;
  for (const text::SeparatorMasks& masks : batch.masks) separators += count_of(masks.separators);
  if (batch.cells.size() < separators) batch.cells.resize(separators + (separators / 8));
  const char* const bytes = batch.bytes.data();
  CellSpan* const cells = batch.cells.data();
  TextRecord* record = batch.records.data();
  TextRecord next;
  std::uint32_t offset = 0;
  std::uint32_t cell_count = 0;
  std::uint32_t lines = 0;
  std::uint32_t start = 0;
  for (const text::SeparatorMasks masks : batch.masks) {
    // A fixed number of cells is written, needed or not, since a branch on their count could not be predicted.
    CellSpan* cell = cells + cell_count;
    std::uint32_t begin = start;
    Bits left = masks.separators;
    do {
      HWY_UNROLL(4)
      for (std::uint32_t i = 0; i < kCellsAtOnce; ++i, left &= left - 1) {
        const std::uint32_t end = offset + lowest_of(left);
        *cell++ = {begin, end - begin};
        begin = end + 1;
      }
    } while (left != 0);
    const auto used = static_cast<std::uint32_t>(std::bit_width(masks.separators));
    start = used == 0 ? start : offset + used;
    for (Bits ends = masks.record_ends; ends != 0; ends &= ends - 1) {
      const std::uint32_t cells_so_far = cell_count + count_of(masks.separators & through_lowest(ends));
      CellSpan& first = cells[next.first_cell];
      // A line feed that is not a separator is the second half of CRLF.
      if (first.size > 0 && bytes[first.begin] == '\n') first = {first.begin + 1, first.size - 1};
      next.cell_count = cells_so_far - next.first_cell;
      *record++ = next;
      next.first_cell = cells_so_far;
      next.line = lines + count_of(masks.line_ends & through_lowest(ends));
    }
    cell_count += count_of(masks.separators);
    lines += count_of(masks.line_ends);
    offset += kBlockBytes;
  }
  return start - 1;
}

// Makes each doubled quote of the cell one, in place.
void undouble(char* bytes, char quote, CellSpan& cell) {
  std::string_view rest(bytes + cell.begin, cell.size);
  char* out = bytes + cell.begin;
  while (!rest.empty()) {
    const std::size_t kept = std::min(rest.find(quote), rest.size() - 1) + 1;
    std::memmove(out, rest.data(), kept);
    out += kept;
    rest.remove_prefix(std::min(kept + 1, rest.size()));
  }
  cell.size = static_cast<std::uint32_t>(out - (bytes + cell.begin));
}

void unquote_cells(char quote, TextBatch& batch) {
  CellSpan* cells = batch.cells.data();
  TextRecord* records = batch.records.data();
  const CellSpan* stripped = nullptr;
  const CellSpan* undoubled = nullptr;
  for (const text::SeparatorMasks& masks : batch.masks) {
    for (Bits quotes = masks.opening_quotes; quotes != 0; quotes &= quotes - 1) {
      CellSpan& cell = cells[count_of(masks.separators & through_lowest(quotes))];
      if (std::exchange(stripped, &cell) != &cell) {
        cell = {cell.begin + 1, cell.size - 2};
        records[count_of(masks.record_ends & through_lowest(quotes))].has_quotes = true;
      } else if (std::exchange(undoubled, &cell) != &cell) {
        undouble(batch.bytes.data(), quote, cell);
      }
    }
    cells += count_of(masks.separators);
    records += count_of(masks.record_ends);
  }
}

void split_chunk(const CsvDialect& dialect, TextBatch& batch) {
  const std::uint32_t end = cut_cells(batch);
  if (!batch.is_text) batch.is_text = text::is_clean_text({batch.bytes.data(), end});
  unquote_cells(dialect.quote[0], batch);
  batch.masks.clear();
}

}  // namespace
}  // namespace stipule::formats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stipule::formats {

HWY_EXPORT(index_chunk);
HWY_EXPORT(split_chunk);

std::optional<ChunkExtent> index_records(const CsvDialect& dialect, ChunkEnd chunk_end, TextBatch& batch) {
  const bool is_usual = dialect.delimiter.size() == 1 && dialect.quote.size() == 1 && dialect.double_quote &&
                        dialect.line_end.empty() && dialect.escape.empty() && dialect.comment.empty() &&
                        !dialect.skip_initial_space;
  if (!is_usual || chunk_end == ChunkEnd::Limit) return std::nullopt;
  return HWY_DYNAMIC_DISPATCH(index_chunk)(dialect, chunk_end, batch);
}

void split_records(const CsvDialect& dialect, TextBatch& batch) {
  if (!batch.masks.empty()) HWY_DYNAMIC_DISPATCH(split_chunk)(dialect, batch);
}

}  // namespace stipule::formats
#endif
