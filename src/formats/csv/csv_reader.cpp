#include "formats/csv/csv_reader.hpp"

#include "base/strings.hpp"
#include "text/inconclusive.hpp"

namespace stipule::formats {
namespace {

using text::fail_inconclusive;
using text::kByteOrderMark;
constexpr std::size_t kFirstPreviewBytes = 4096;

}  // namespace

CsvReader::CsvReader(ByteStreamPtr stream, std::string name, std::size_t batch_bytes)
    : stream_(std::move(stream)), name_(std::move(name)), batch_bytes_(batch_bytes) {
  std::size_t size = 0;
  fill(pending_, size, kByteOrderMark.size());
  pending_.resize(size);
  if (pending_ == kByteOrderMark) pending_.clear();
}

void CsvReader::fail_too_long() const {
  fail_inconclusive("{}:{}: this record is past the limit of {} MiB", base::printable(name_), line_,
                    kMaxRecordBytes >> 20U);
}

ChunkEnd CsvReader::fill(std::string& bytes, std::size_t& size, std::size_t target_size) {
  if (bytes.size() < std::max(size, target_size) + kSimdPadding)
    bytes.resize(std::max(size, target_size) + kSimdPadding);
  if (size < target_size && !has_ended_) {
    const std::size_t count = stream_->read(bytes.data() + size, target_size - size);
    size += count;
    bytes_read_ += count;
    has_ended_ = size < target_size;
    fraction_read_ = stream_->fraction_read();
    // The file is closed early, since a table may have more files than a process may have open.
    if (has_ended_) stream_.reset();
  }
  if (has_ended_) return ChunkEnd::File;
  return target_size > kMaxRecordBytes ? ChunkEnd::Limit : ChunkEnd::More;
}

bool CsvReader::has_later_quote() const {
  std::size_t skipped = bytes_read_;
  bool is_found = false;
  const ByteStreamPtr reopened = reopen_();
  for (std::string block(kBatchBytes, '\0'); !is_found && !block.empty();) {
    block.resize(reopened->read(block.data(), block.size()));
    is_found = block.find(dialect_.quote[0], skipped) != std::string::npos;
    skipped -= std::min(skipped, block.size());
  }
  return is_found;
}

std::vector<PreviewRow> CsvReader::preview(const CsvDialect& dialect, std::size_t count) {
  TextBatch batch;
  for (std::size_t target_size = kFirstPreviewBytes;; target_size = std::min(4 * target_size, kMaxRecordBytes + 1)) {
    std::size_t size = pending_.size();
    const ChunkEnd chunk_end = fill(pending_, size, target_size);
    pending_.resize(size);
    tokenize_scalar(pending_, dialect, chunk_end, batch);
    std::vector<PreviewRow> rows;
    for (std::size_t i = 0; i < batch.records.size() && rows.size() < count; ++i) {
      const TextRecord& record = batch.records[i];
      if (record.is_comment || is_padding(batch, record)) continue;
      if (record.cell_count > kMaxColumns && !rows.empty()) return rows;
      if (record.cell_count > kMaxColumns) {
        fail_inconclusive("{}:{}: more than the limit of {} columns", base::printable(name_), batch.line(record),
                          kMaxColumns);
      }
      rows.push_back({batch.texts(record), static_cast<std::int64_t>(i) + 1, batch.line(record), record.syntax_error});
    }
    const bool has_seen_enough = batch.records.size() > kMaxPreviewRecords;
    if (has_seen_enough && rows.empty() && chunk_end != ChunkEnd::File) {
      fail_inconclusive("`{}` starts with more than the limit of {} blank rows or comments", base::printable(name_),
                        kMaxPreviewRecords);
    }
    if (chunk_end == ChunkEnd::Limit && rows.empty()) fail_too_long();
    if (rows.size() == count || chunk_end != ChunkEnd::More || has_seen_enough) return rows;
  }
}

void CsvReader::start(CsvDialect dialect, std::int64_t last_header) {
  dialect_ = std::move(dialect);
  last_header_ = last_header;
}

bool CsvReader::next(TextBatch& batch) {
  if (batch.bytes.size() < pending_.size()) batch.bytes.resize(pending_.size());
  std::size_t size = pending_.copy(batch.bytes.data(), pending_.size());
  for (std::size_t target_size = batch_bytes_;; target_size = std::min(4 * target_size, kMaxRecordBytes + 1)) {
    const ChunkEnd chunk_end = fill(batch.bytes, size, target_size);
    if (size == 0) {
      pending_.shrink_to_fit();
      return false;
    }
    batch.size = size;
    std::optional<ChunkExtent> extent = batch.raw ? std::nullopt : index_records(dialect_, chunk_end, batch);
    if (extent) {
      pending_.assign(batch.bytes, extent->bytes, size - extent->bytes);
    } else {
      pending_.assign(batch.bytes, 0, size);
      extent = tokenize_scalar(pending_, dialect_, chunk_end, batch);
      pending_.erase(0, extent->bytes);
      if (extent->records == 0) batch.bytes = pending_;
    }
    if (extent->records > 0) {
      const bool is_open = !batch.records.empty() && batch.records[0].syntax_error == SyntaxError::UnterminatedQuote;
      if (chunk_end == ChunkEnd::Limit && is_open && reopen_ && has_later_quote()) fail_too_long();
      batch.ends_file = chunk_end == ChunkEnd::File;
      if (batch.raw) batch.raw->last_header = last_header_;
      batch.first_line = std::exchange(line_, line_ + extent->lines);
      batch.first_record = std::exchange(record_, record_ + extent->records);
      return true;
    }
    if (chunk_end == ChunkEnd::Limit) fail_too_long();
  }
}

void CsvReader::complete(TextBatch& batch) const { split_records(dialect_, batch); }

}  // namespace stipule::formats
