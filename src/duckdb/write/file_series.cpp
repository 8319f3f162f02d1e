#include "duckdb/write/file_series.hpp"

namespace stipule::db {

FileSeries::FileSeries(Connection& connection, const WriteLayout& layout, const FileSchema& schema,
                       EncodeQueue& encode_queue, std::string name, PartitionValues partition)
    : connection_(connection),
      layout_(layout),
      schema_(schema),
      encode_queue_(encode_queue),
      name_(std::move(name)),
      partition_(std::move(partition)) {}

void FileSeries::queue_row_group(RowCollection rows) {
  if (files_.empty() || files_.back().is_full())
    files_.emplace_back(connection_, layout_, schema_, encode_queue_, fmt::format("{}-{}", name_, files_.size()),
                        partition_);
  files_.back().queue_row_group(std::move(rows));
}

void FileSeries::flush_pending() {
  if (pending_) queue_row_group(std::move(pending_));
}

void FileSeries::append(RowCollection rows) {
  if (layout_.sorted_column) {
    for (DataChunk& chunk : rows->Chunks()) append_sorted(chunk, *layout_.sorted_column);
  } else if (rows->Count() < kRowGroupRows / 2 && rows->SizeInBytes() < row_group_bytes(connection_.context()) / 2) {
    for (DataChunk& chunk : rows->Chunks()) append(chunk);
  } else {
    flush_pending();
    queue_row_group(std::move(rows));
  }
}

void FileSeries::append(DataChunk& rows) {
  if (rows.size() == 0) return;
  // The buffer manager holds the rows, so that many partitions spill instead of passing the memory limit.
  if (!pending_) pending_ = duckdb::make_uniq<duckdb::ColumnDataCollection>(connection_.context(), schema_.types);
  pending_->Append(rows);
  if (pending_->Count() >= kRowGroupRows || pending_->SizeInBytes() >= row_group_bytes(connection_.context()))
    flush_pending();
}

// Cuts row groups where the sort key changes. A tenant with many rows then has row groups of its own, and tenants with
// few share one.
void FileSeries::append_sorted(DataChunk& rows, std::size_t column) {
  const auto is_new = [&](idx_t row) {
    return !duckdb::Value::NotDistinctFrom(rows.GetValue(column, row), last_value_);
  };
  const auto count = static_cast<std::int64_t>(rows.size());
  auto cut = static_cast<idx_t>(std::clamp<std::int64_t>(kClusterRows - rows_in_cluster_, 0, count));
  if (cut > 0) last_value_ = rows.GetValue(column, cut - 1);
  if (cut == rows.size() || !is_new(rows.size() - 1)) {
    rows_in_cluster_ += count;
    append(rows);
    return;
  }
  while (!is_new(cut)) ++cut;
  const auto append_range = [&](idx_t begin, idx_t end) {
    DataChunk part;
    part.InitializeEmpty(schema_.types);
    part.Reference(rows);
    part.Slice(begin, end - begin);
    append(part);
  };
  append_range(0, cut);
  flush_pending();
  append_range(cut, rows.size());
  rows_in_cluster_ = count - static_cast<std::int64_t>(cut);
}

std::vector<WrittenFile> FileSeries::finish() {
  flush_pending();
  encode_queue_.drain();
  std::vector<WrittenFile> written;
  written.reserve(files_.size());
  for (StagedFile& file : files_) written.push_back(file.finish());
  return written;
}

}  // namespace stipule::db
