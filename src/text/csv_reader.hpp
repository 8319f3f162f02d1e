// The one CSV reader. It drops, pads and guesses nothing: bad quoting is reported on the record that has it.
#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "text/byte_stream.hpp"
#include "text/tokenizer.hpp"

namespace stipule::text {

constexpr std::size_t kMaxRecordBytes = std::size_t{16} << 20U;
constexpr std::size_t kMaxColumns = 2000;
constexpr std::size_t kBatchBytes = std::size_t{512} << 10U;

// One of a file's first records. Records are numbered from 1, counting comments and empty lines.
struct PreviewRow {
  std::vector<std::string> cells;
  std::int64_t number = 0;
  std::int64_t line = 0;
  QuoteError quote_error = QuoteError::None;
};

class CsvReader : public BatchSource {
 public:
  // `name` is used in error messages.
  CsvReader(ByteStreamPtr stream, std::string name, std::size_t batch_bytes = kBatchBytes);

  // Gives up to `count` of the first records, except comments and blank ones, without consuming them.
  std::vector<PreviewRow> preview(const CsvDialect& dialect, std::size_t count);
  // Sets how batches are read. They omit comments, the records up to `last_header`, and `skipped_records`.
  void start(CsvDialect dialect, std::int64_t last_header, std::set<std::int64_t> skipped_records = {});
  // Lets the reader scan the text again, to tell a quoted cell that is past the size limit from an unterminated quote.
  void set_reopen(std::function<ByteStreamPtr()> reopen) { reopen_ = std::move(reopen); }

  bool next(TextBatch& batch) override;
  void complete(TextBatch& batch) const override;
  [[nodiscard]] double fraction_read() const override { return fraction_read_; }

 private:
  ChunkEnd fill(std::string& bytes, std::size_t& size, std::size_t target_size);
  [[noreturn]] void fail_too_long() const;
  [[nodiscard]] bool has_later_quote() const;

  ByteStreamPtr stream_;
  std::function<ByteStreamPtr()> reopen_;
  std::size_t bytes_read_ = 0;
  std::string name_;
  std::size_t batch_bytes_;
  CsvDialect dialect_;
  std::int64_t last_header_ = 0;
  std::set<std::int64_t> skipped_records_;
  std::string pending_;  // Bytes that have been read from the stream, but are in no batch yet.
  bool has_ended_ = false;
  std::atomic<double> fraction_read_ = 0;
  std::int64_t line_ = 1;
  std::int64_t record_ = 1;
};

std::string describe(QuoteError quote_error);

}  // namespace stipule::text
