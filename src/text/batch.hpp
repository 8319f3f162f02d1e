// Batches of records whose cells are still text, and the queue from which threads take them.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stipule::text {

constexpr std::size_t kMaxColumns = 2000;

struct CellSpan {
  std::uint32_t begin;
  std::uint32_t size;
};

// A cell's type in a source that has types of its own, such as JSON or Parquet.
enum class CellKind : std::uint8_t {
  Text,
  Null,
  Number,
  Boolean,
  Time,
  Json,
  Day,    // A sheet's date and time that may stand for its date: it is at midnight, or the sheet shows only the date.
  Error,  // A formula's error, such as `#DIV/0!`, or a formula with no saved value.
};

// Why a record was cut short.
enum class SyntaxError : std::uint8_t {
  None,
  UnterminatedQuote,
  TextAfterQuote,
  Json,        // It is not JSON, or is not an object or an array as the other rows are.
  UnknownKey,  // A JSON object has a key that is no column.
};

struct TextRecord {
  std::uint32_t first_cell = 0;
  std::uint32_t cell_count = 0;
  std::uint32_t line = 0;            // The line on which it starts, relative to the batch's first line.
  std::uint32_t dropped_before = 0;  // How many of the batch's earlier records were removed, as headers or comments.
  bool has_quotes = false;
  bool is_comment = false;
  SyntaxError syntax_error = SyntaxError::None;

  bool operator==(const TextRecord&) const = default;
};

// Bit masks over 64 bytes of CSV.
struct SeparatorMasks {
  std::uint64_t separators;      // The unquoted delimiters and line ends.
  std::uint64_t record_ends;     // The unquoted line ends.
  std::uint64_t line_ends;       // Quoted or not.
  std::uint64_t opening_quotes;  // A cell's first quote, and the second of each doubled one.
};

// A batch's CSV byte for byte, with the header and the comments, for writers that preserve a file's layout.
struct RawCsv {
  std::string bytes;
  std::vector<TextRecord> records;
  std::vector<std::uint32_t> ends;  // The offset past each record's line end.
  std::vector<CellSpan> cells;      // One for each cell of the batch, with its quotes.
  std::int64_t last_header = 0;

  [[nodiscard]] std::string_view record(std::size_t index) const {
    const std::size_t begin = index == 0 ? 0 : ends[index - 1];
    return std::string_view(bytes).substr(begin, ends[index] - begin);
  }
  [[nodiscard]] std::string_view cell(const TextRecord& record, std::size_t position) const {
    const CellSpan& span = cells[record.first_cell + position];
    return std::string_view(bytes).substr(span.begin, span.size);
  }
};

// A few thousand records. The buffers are reused, so they may be longer than their contents.
struct TextBatch {
  std::size_t number = 0;
  std::size_t part = 0;         // The index of the table's file that the batch comes from.
  std::int64_t first_line = 1;  // 0 in a source that has no lines.
  std::int64_t first_record = 1;
  std::string bytes;
  std::size_t size = 0;
  std::vector<TextRecord> records;
  std::vector<CellSpan> cells;
  std::vector<CellKind> kinds;        // Empty when every cell is text.
  bool is_text = true;                // False if some cell may not be UTF-8, or may hold a zero byte.
  bool is_ascii = false;              // True only if every byte is known to be ASCII.
  std::vector<SeparatorMasks> masks;  // Not empty between `index_records` and `split_records`.
  bool has_error_cells = false;
  bool ends_file = false;
  std::optional<RawCsv> raw;  // The reader fills this only if the caller has engaged it.

  [[nodiscard]] std::string_view text(CellSpan cell) const { return {bytes.data() + cell.begin, cell.size}; }
  [[nodiscard]] std::string_view text(const TextRecord& record, std::size_t position) const {
    return text(cells[record.first_cell + position]);
  }
  [[nodiscard]] std::int64_t line(const TextRecord& record) const {
    return first_line == 0 ? 0 : first_line + record.line;
  }
  [[nodiscard]] CellKind kind(const TextRecord& record, std::size_t position) const {
    return kinds.empty() ? CellKind::Text : kinds[record.first_cell + position];
  }
  // The number of one of `records` in its file, from 1, counting the header and blank rows.
  [[nodiscard]] std::int64_t number_of(const TextRecord& record) const {
    return first_record + (&record - records.data()) + record.dropped_before;
  }
  // The text of a record with a syntax error, from where its cells end.
  [[nodiscard]] std::string_view unparsed(const TextRecord& record) const { return text(record, record.cell_count); }
  [[nodiscard]] std::vector<std::string> texts(const TextRecord& record) const;
  // Whether every cell is empty. A record of one unquoted cell of spaces is blank too.
  [[nodiscard]] bool is_blank(const TextRecord& record) const;

  // These three serve sources that build a batch cell by cell.
  void clear();
  void add_record();
  void add_cell(std::string_view text, CellKind kind);
};

// Whether the bytes are UTF-8 with no zero among them.
bool is_clean_text(std::string_view bytes);

class BatchSource {
 public:
  BatchSource() = default;
  BatchSource(const BatchSource&) = delete;
  BatchSource& operator=(const BatchSource&) = delete;
  virtual ~BatchSource() = default;

  // Reads the next batch, or gives false at the end. Calls are serialised, so it should leave what it can to
  // `complete`.
  virtual bool next(TextBatch& batch) = 0;
  virtual void complete(TextBatch& /*batch*/) const {}
  // Any thread may call this.
  [[nodiscard]] virtual double fraction_read() const = 0;
};

// Shares a source among threads, so that the results and the first error are the same at any thread count.
class BatchQueue {
 public:
  explicit BatchQueue(BatchSource& source) : source_(source) {}

  // Fills the batch and calls `work`, in parallel with other threads. Then calls `in_order`, alone, once every earlier
  // batch has finished. Gives false when no batch is left.
  bool take(TextBatch& batch, const std::function<void()>& work, const std::function<void()>& in_order);

 private:
  BatchSource& source_;
  std::mutex source_mutex_;
  std::size_t started_ = 0;
  bool has_ended_ = false;
  std::mutex order_mutex_;
  std::condition_variable batch_finished_;
  std::size_t finished_ = 0;
  std::exception_ptr failure_;
};

}  // namespace stipule::text
