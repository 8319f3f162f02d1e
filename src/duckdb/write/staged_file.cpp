#include "duckdb/write/staged_file.hpp"

namespace stipule::db {
namespace {

std::int64_t count_misses(Vector& column, idx_t rows, bool is_flag) {
  column.Flatten(rows);
  if (!is_flag) return static_cast<std::int64_t>(rows - duckdb::FlatVector::Validity(column).CountValid(rows));
  const bool* flags = duckdb::FlatVector::GetData<bool>(column);
  return std::count(flags, flags + rows, false);
}

}  // namespace

void Backlog::add(Task task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
}

void Backlog::work_off() {
  while (const Task task = take()) task();
}

Task Backlog::take() {
  const std::scoped_lock lock(mutex_);
  if (tasks_.empty()) return {};
  Task first = std::move(tasks_.front());
  tasks_.pop_front();
  return first;
}

StagedFile::StagedFile(Connection& connection, const WriteLayout& layout, const FileShape& shape, Backlog& backlog,
                       const std::string& name, PartitionValues partition)
    : connection_(connection),
      layout_(layout),
      shape_(shape),
      backlog_(backlog),
      // Not `.parquet`, so that other tools pass over it.
      facts_{.path = fmt::format("{}-{}.staged", layout.path_prefix, name),
             .partition = std::move(partition),
             .misses = std::vector<std::int64_t>(layout.columns.size())} {}

ParquetFile& StagedFile::parquet() {
  std::call_once(opened_, [&] {
    parquet_ = std::make_unique<ParquetFile>(
        connection_, shape_.names, shape_.types, layout_.footer, [this](std::string_view bytes) { write_bytes(bytes); },
        shape_.ids, layout_.original.get());
  });
  return *parquet_;
}

void StagedFile::write_bytes(std::string_view bytes) {
  hash_.add(bytes);
  facts_.bytes += std::ssize(bytes);
  if (!file_) file_ = base::File::open_for_append(facts_.path);
  file_->write(bytes);
}

StagedFile::Encoded StagedFile::encode(duckdb::ColumnDataCollection& rows) {
  Encoded encoded{.rows = static_cast<std::int64_t>(rows.Count()),
                  .misses = std::vector<std::int64_t>(shape_.columns.size())};
  for (DataChunk& chunk : rows.Chunks()) {
    for (std::size_t i = 0; i < shape_.columns.size(); ++i) {
      const bool is_flag = shape_.columns[i] >= layout_.row_columns && shape_.names[i].starts_with("_c_");
      encoded.misses[i] += count_misses(chunk.data[i], chunk.size(), is_flag);
    }
  }
  encoded.group = parquet().encode(rows);
  return encoded;
}

void StagedFile::store(const Encoded& encoded) {
  parquet().append(encoded.group);
  facts_.rows += encoded.rows;
  for (std::size_t i = 0; i < shape_.columns.size(); ++i) facts_.misses[shape_.columns[i]] += encoded.misses[i];
  if (file_) file_->start_sync();
  // A write may have more partitions than a process may have open files.
  file_.reset();
}

void StagedFile::store_in_turn(std::size_t turn, Encoded encoded) {
  const std::scoped_lock lock(storing_);
  early_.emplace(turn, std::move(encoded));
  for (; const auto next = early_.extract(groups_stored_); ++groups_stored_) store(next.mapped());
}

void StagedFile::seal(Collection rows) {
  rows_sealed_ += static_cast<std::int64_t>(rows->Count());
  const std::shared_ptr<duckdb::ColumnDataCollection> group(rows.release());
  backlog_.add([this, group, turn = groups_sealed_++] { store_in_turn(turn, encode(*group)); });
}

WrittenFile StagedFile::finish() {
  if (groups_stored_ != groups_sealed_) fail(ErrorKind::Execution, "a write ended before its last rows");
  parquet().finish();
  parquet_.reset();
  if (file_) file_->start_sync();
  file_.reset();
  for (std::size_t i = 0; i < facts_.partition.size(); ++i) {
    if (!facts_.partition[i]) facts_.misses[layout_.partition_columns[i]] = facts_.rows;
  }
  facts_.sha256 = hash_.hex();
  return facts_;
}

}  // namespace stipule::db
