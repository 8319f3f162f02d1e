#include "text/csv_reader.hpp"

#include "base/strings.hpp"
#include "text/inconclusive.hpp"

namespace stipule::text {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::size_t kFirstPreviewBytes = 4096;
constexpr std::size_t kMostPreviewRecords = 100'000;

}  // namespace

CsvReader::CsvReader(StreamPtr stream, std::string name, std::size_t batch_bytes)
    : stream_(std::move(stream)), name_(std::move(name)), batch_bytes_(batch_bytes) {
  std::size_t size = 0;
  fill(unread_, size, kByteOrderMark.size());
  unread_.resize(size);
  if (unread_ == kByteOrderMark) unread_.clear();
}

void CsvReader::fail_too_long() const {
  fail_inconclusive("{}:{}: this record is past the limit of {} MiB", base::printable(name_), line_,
                    kLargestRecord >> 20U);
}

Ending CsvReader::fill(std::string& bytes, std::size_t& size, std::size_t wanted) {
  if (bytes.size() < std::max(size, wanted) + kPadding) bytes.resize(std::max(size, wanted) + kPadding);
  if (size < wanted && !has_ended_) {
    const std::size_t count = stream_->read(bytes.data() + size, wanted - size);
    size += count;
    bytes_read_ += count;
    has_ended_ = size < wanted;
    fraction_read_ = stream_->fraction_read();
    // A table may have more parts than a process may have open files.
    if (has_ended_) stream_.reset();
  }
  if (has_ended_) return Ending::File;
  return wanted > kLargestRecord ? Ending::Limit : Ending::More;
}

bool CsvReader::has_later_quote() const {
  std::size_t skipped = bytes_read_;
  bool is_found = false;
  const StreamPtr again = reopen_();
  for (std::string block(kBatchBytes, '\0'); !is_found && !block.empty();) {
    block.resize(again->read(block.data(), block.size()));
    is_found = block.find(dialect_.quote[0], skipped) != std::string::npos;
    skipped -= std::min(skipped, block.size());
  }
  return is_found;
}

std::vector<Row> CsvReader::preview(const Dialect& dialect, std::size_t count) {
  Batch batch;
  for (std::size_t wanted = kFirstPreviewBytes;; wanted = std::min(4 * wanted, kLargestRecord + 1)) {
    std::size_t size = unread_.size();
    const Ending ending = fill(unread_, size, wanted);
    unread_.resize(size);
    tokenize_plain(unread_, dialect, ending, batch);
    std::vector<Row> rows;
    for (std::size_t i = 0; i < batch.records.size() && rows.size() < count; ++i) {
      const Record& record = batch.records[i];
      if (record.is_comment || (batch.is_blank(record) && !record.has_quotes)) continue;
      if (record.cell_count > kMostColumns && !rows.empty()) return rows;
      if (record.cell_count > kMostColumns) {
        fail_inconclusive("{}:{}: more than the limit of {} columns", base::printable(name_), batch.line(record),
                          kMostColumns);
      }
      rows.push_back({batch.texts(record), static_cast<std::int64_t>(i) + 1, batch.line(record), record.fault});
    }
    const bool has_seen_enough = batch.records.size() > kMostPreviewRecords;
    if (has_seen_enough && rows.empty() && ending != Ending::File) {
      fail_inconclusive("`{}` starts with more than the limit of {} blank rows or comments", base::printable(name_),
                        kMostPreviewRecords);
    }
    if (ending == Ending::Limit && rows.empty()) fail_too_long();
    if (rows.size() == count || ending != Ending::More || has_seen_enough) return rows;
  }
}

void CsvReader::start(Dialect dialect, std::int64_t last_header, std::set<std::int64_t> passed_over) {
  dialect_ = std::move(dialect);
  last_header_ = last_header;
  passed_over_ = std::move(passed_over);
}

bool CsvReader::next(Batch& batch) {
  if (batch.bytes.size() < unread_.size()) batch.bytes.resize(unread_.size());
  std::size_t size = unread_.copy(batch.bytes.data(), unread_.size());
  for (std::size_t wanted = batch_bytes_;; wanted = std::min(4 * wanted, kLargestRecord + 1)) {
    const Ending ending = fill(batch.bytes, size, wanted);
    if (size == 0) {
      unread_.shrink_to_fit();
      return false;
    }
    batch.size = size;
    std::optional<Extent> whole = batch.written ? std::nullopt : mark_records(dialect_, ending, batch);
    if (whole) {
      unread_.assign(batch.bytes, whole->bytes, size - whole->bytes);
    } else {
      unread_.assign(batch.bytes, 0, size);
      whole = tokenize_plain(unread_, dialect_, ending, batch);
      unread_.erase(0, whole->bytes);
      if (whole->records == 0) batch.bytes = unread_;
    }
    if (whole->records > 0) {
      const bool is_open = !batch.records.empty() && batch.records[0].fault == QuoteFault::NeverClosed;
      if (ending == Ending::Limit && is_open && reopen_ && has_later_quote()) fail_too_long();
      batch.ends_file = ending == Ending::File;
      if (batch.written) batch.written->last_header = last_header_;
      batch.first_line = std::exchange(line_, line_ + whole->lines);
      batch.first_record = std::exchange(record_, record_ + whole->records);
      return true;
    }
    if (ending == Ending::Limit) fail_too_long();
  }
}

void CsvReader::complete(Batch& batch) const {
  if (!batch.marks.empty()) cut_records(dialect_, batch);
  if (batch.first_record > last_header_ && passed_over_.empty() && dialect_.comment.empty()) return;
  std::size_t kept = 0;
  std::int64_t number = batch.first_record;
  for (const Record record : batch.records) {
    if (number > last_header_ && !record.is_comment && !passed_over_.contains(number)) batch.records[kept++] = record;
    ++number;
  }
  batch.records.resize(kept);
}

std::string describe(QuoteFault fault) {
  if (fault == QuoteFault::NeverClosed) {
    return fmt::format("a quote opens in this record and is never closed, or not within the limit of {} MiB",
                       kLargestRecord >> 20U);
  }
  return "text follows a closing quote; a quote inside a quoted cell is written twice";
}

}  // namespace stipule::text
