// The one CSV reader. It drops, pads and guesses nothing: a fault in the text comes out as a mark on its record.
#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "text/byte_stream.hpp"
#include "text/tokenizer.hpp"

namespace stipule::text {

constexpr std::size_t kLargestRecord = std::size_t{16} << 20U;
constexpr std::size_t kMostColumns = 2000;
constexpr std::size_t kBatchBytes = std::size_t{512} << 10U;

// Records are numbered from 1, comments and empty lines too.
struct Row {
  std::vector<std::string> cells;
  std::int64_t number = 0;
  std::int64_t line = 0;
  QuoteFault fault = QuoteFault::None;
};

class CsvReader : public BatchSource {
 public:
  // `name` is for errors.
  CsvReader(StreamPtr stream, std::string name, std::size_t batch_bytes = kBatchBytes);

  // Up to `count` of the first records, bar comments and blank ones. They are left to be read.
  std::vector<Row> preview(const Dialect& dialect, std::size_t count);
  // Batches leave out comments, the records up to `last_header`, and those in `passed_over`.
  void start(Dialect dialect, std::int64_t last_header, std::set<std::int64_t> passed_over = {});
  // With a way to read the text again, a quoted cell that is past the limit is told from a quote that never closes.
  void set_reopen(std::function<StreamPtr()> reopen) { reopen_ = std::move(reopen); }

  bool next(Batch& batch) override;
  void complete(Batch& batch) const override;
  [[nodiscard]] double fraction_read() const override { return fraction_read_; }

 private:
  Ending fill(std::string& bytes, std::size_t& size, std::size_t wanted);
  [[noreturn]] void fail_too_long() const;
  [[nodiscard]] bool has_later_quote() const;

  StreamPtr stream_;
  std::function<StreamPtr()> reopen_;
  std::size_t bytes_read_ = 0;
  std::string name_;
  std::size_t batch_bytes_;
  Dialect dialect_;
  std::int64_t last_header_ = 0;
  std::set<std::int64_t> passed_over_;
  std::string unread_;  // Taken from the stream, but in no batch yet.
  bool has_ended_ = false;
  std::atomic<double> fraction_read_ = 0;
  std::int64_t line_ = 1;
  std::int64_t record_ = 1;
};

std::string describe(QuoteFault fault);

}  // namespace stipule::text
