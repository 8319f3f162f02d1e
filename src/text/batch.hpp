// Records as cells of text, a few thousand at a time, and the queue from which threads take them.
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

struct Cell {
  std::uint32_t begin;
  std::uint32_t size;
};

// What a source that has types of its own, such as JSON or Parquet, says a cell is.
enum class CellKind : std::uint8_t { Text, Null, Number, Boolean, Time, Json };

// Why a record has no more cells: the next one breaks the rules of quoting.
enum class QuoteFault : std::uint8_t { None, NeverClosed, TextAfterQuote };

struct Record {
  std::uint32_t first_cell = 0;
  std::uint32_t cell_count = 0;
  std::uint32_t line = 0;  // How many lines after the batch's first it starts.
  bool has_quotes = false;
  bool is_comment = false;
  QuoteFault fault = QuoteFault::None;

  bool operator==(const Record&) const = default;
};

// For 64 bytes, a bit each: the delimiters and line ends outside quotes, and the line ends among them.
struct Marks {
  std::uint64_t separators;
  std::uint64_t record_ends;
};

// A batch of CSV as its file has it, with the header and the comments.
struct Written {
  std::string bytes;
  std::vector<Record> records;
  std::vector<std::uint32_t> ends;  // Of each record, past its line end.
  std::vector<Cell> cells;          // One for each of the batch's, with its quotes.
  std::int64_t last_header = 0;

  [[nodiscard]] std::string_view record(std::size_t index) const {
    const std::size_t begin = index == 0 ? 0 : ends[index - 1];
    return std::string_view(bytes).substr(begin, ends[index] - begin);
  }
  [[nodiscard]] std::string_view cell(const Record& record, std::size_t position) const {
    const Cell& place = cells[record.first_cell + position];
    return std::string_view(bytes).substr(place.begin, place.size);
  }
};

// Its buffers are reused, so they may be longer than what they hold.
struct Batch {
  std::size_t number = 0;
  std::size_t part = 0;         // Which of a table's files it comes from.
  std::int64_t first_line = 1;  // 0 in a source that has no lines.
  std::int64_t first_record = 1;
  std::string bytes;
  std::size_t size = 0;
  std::vector<Record> records;
  std::vector<Cell> cells;
  std::vector<CellKind> kinds;  // Empty when all are text.
  bool is_text = true;          // False if some cell may not be UTF-8, or may hold a zero byte.
  bool is_ascii = false;        // False if that is not known.
  std::vector<Marks> marks;     // Set until the records have been cut out of the bytes.
  bool has_quotes = false;
  bool ends_file = false;
  std::optional<Written> written;  // Filled only if it is set.

  [[nodiscard]] std::string_view text(Cell cell) const { return {bytes.data() + cell.begin, cell.size}; }
  [[nodiscard]] std::string_view text(const Record& record, std::size_t position) const {
    return text(cells[record.first_cell + position]);
  }
  [[nodiscard]] std::int64_t line(const Record& record) const { return first_line == 0 ? 0 : first_line + record.line; }
  [[nodiscard]] std::vector<std::string> texts(const Record& record) const;
  // Whether no cell holds anything. A lone cell may hold spaces.
  [[nodiscard]] bool is_blank(const Record& record) const;

  // For sources that build a batch cell by cell.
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

  // One thread at a time calls this, so it should leave what it can to `complete`. False at the end.
  virtual bool next(Batch& batch) = 0;
  virtual void complete(Batch& /*batch*/) const {}
  // Any thread may ask.
  [[nodiscard]] virtual double fraction_read() const = 0;
};

// Shares a source among threads, so that what they find, and their first error, is the same for any number of them.
class BatchQueue {
 public:
  explicit BatchQueue(BatchSource& source) : source_(source) {}

  // Fills the batch and calls `work` beside other threads; then, once all earlier batches have had their turn, calls
  // `in_turn` alone. False when no batch is left.
  bool take(Batch& batch, const std::function<void()>& work, const std::function<void()>& in_turn);

 private:
  BatchSource& source_;
  std::mutex reading_;
  std::size_t taken_ = 0;
  bool has_ended_ = false;
  std::mutex turns_;
  std::condition_variable turn_ended_;
  std::size_t finished_ = 0;
  std::exception_ptr failure_;
};

}  // namespace stipule::text
