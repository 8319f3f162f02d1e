#include "duckdb/write/staged_file.hpp"

#include <numeric>

#include "base/strings.hpp"

namespace stipule::db {
namespace {

std::int64_t count_null_or_false(Vector& column, idx_t rows, bool is_flag) {
  column.Flatten(rows);
  if (!is_flag) return static_cast<std::int64_t>(rows - duckdb::FlatVector::Validity(column).CountValid(rows));
  const bool* flags = duckdb::FlatVector::GetData<bool>(column);
  return std::count(flags, flags + rows, false);
}

bool has_required_member(const base::FieldId& field) {
  return std::ranges::any_of(field.children,
                             [](const base::FieldId& each) { return each.is_required || has_required_member(each); });
}

// `rows` are the rows of the flat `vector` that lie in no null struct or list.
void refuse_required_nulls(Vector& vector, std::vector<idx_t> rows, const base::FieldId& field,
                           const std::string& path) {
  if (std::erase_if(rows, [&](idx_t row) { return duckdb::FlatVector::IsNull(vector, row); }) > 0 && field.is_required)
    fail_input("the table requires `{}`, which is null in some of these rows; nothing was written",
               base::printable(path));
  if (!has_required_member(field)) return;
  Vector* parent = &vector;
  if (vector.GetType().InternalType() == duckdb::PhysicalType::LIST) {
    const auto* lists = duckdb::FlatVector::GetData<duckdb::list_entry_t>(vector);
    for (const idx_t row : std::exchange(rows, {})) {
      for (idx_t i = 0; i < lists[row].length; ++i) rows.push_back(lists[row].offset + i);
    }
    parent = &duckdb::ListVector::GetEntry(vector);
    parent->Flatten(duckdb::ListVector::GetListSize(vector));
  }
  for (std::size_t i = 0; i < field.children.size(); ++i) {
    const bool is_element = vector.GetType().id() == LogicalTypeId::LIST;
    refuse_required_nulls(is_element ? *parent : *duckdb::StructVector::GetEntries(*parent).at(i), rows,
                          field.children[i], path + "." + field.children[i].name);
  }
}

}  // namespace

void EncodeQueue::add(WriteTask task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
}

void EncodeQueue::drain() {
  while (const WriteTask task = take()) task();
}

WriteTask EncodeQueue::take() {
  const std::scoped_lock lock(mutex_);
  if (tasks_.empty()) return {};
  WriteTask first = std::move(tasks_.front());
  tasks_.pop_front();
  return first;
}

StagedFile::StagedFile(Connection& connection, const WriteLayout& layout, const FileSchema& schema,
                       EncodeQueue& encode_queue, const std::string& name, PartitionValues partition)
    : connection_(connection),
      layout_(layout),
      schema_(schema),
      encode_queue_(encode_queue),
      // The name does not end in `.parquet`, so that other tools ignore the file.
      written_{.path = fmt::format("{}-{}.staged", layout.path_prefix, name),
               .partition = std::move(partition),
               .null_or_false_counts = std::vector<std::int64_t>(layout.columns.size())} {}

ParquetFileWriter& StagedFile::parquet() {
  std::call_once(opened_, [&] {
    parquet_ = std::make_unique<ParquetFileWriter>(
        connection_, schema_.names, schema_.types, layout_.footer,
        [this](std::string_view bytes) { write_bytes(bytes); }, schema_.ids, layout_.original.get());
  });
  return *parquet_;
}

void StagedFile::write_bytes(std::string_view bytes) {
  hash_.add(bytes);
  written_.bytes += std::ssize(bytes);
  if (!file_) file_ = base::File::open_for_append(written_.path);
  file_->write(bytes);
}

StagedFile::EncodedRowGroup StagedFile::encode(duckdb::ColumnDataCollection& rows) {
  EncodedRowGroup encoded{.rows = static_cast<std::int64_t>(rows.Count()),
                          .null_or_false_counts = std::vector<std::int64_t>(schema_.columns.size())};
  for (DataChunk& chunk : rows.Chunks()) {
    for (std::size_t i = 0; i < schema_.columns.size(); ++i) {
      const bool is_flag = schema_.columns[i] >= layout_.row_columns && schema_.names[i].starts_with("_c_") &&
                           (schema_.ids.empty() || schema_.ids[i].id >= base::kFirstCalculationId);
      encoded.null_or_false_counts[i] += count_null_or_false(chunk.data[i], chunk.size(), is_flag);
      if (schema_.ids.empty() || !has_required_member(schema_.ids[i])) continue;
      std::vector<idx_t> all(chunk.size());
      std::iota(all.begin(), all.end(), 0);
      connection_.in_callback([&] { refuse_required_nulls(chunk.data[i], all, schema_.ids[i], schema_.names[i]); });
    }
  }
  encoded.group = parquet().encode(rows);
  return encoded;
}

void StagedFile::store(const EncodedRowGroup& encoded) {
  parquet().append(encoded.group);
  written_.rows += encoded.rows;
  for (std::size_t i = 0; i < schema_.columns.size(); ++i)
    written_.null_or_false_counts[schema_.columns[i]] += encoded.null_or_false_counts[i];
  if (file_) file_->start_sync();
  // A write may have more partitions than a process may have open files.
  file_.reset();
}

void StagedFile::store_in_order(std::size_t sequence, EncodedRowGroup encoded) {
  const std::scoped_lock lock(storing_);
  out_of_order_.emplace(sequence, std::move(encoded));
  for (; const auto next = out_of_order_.extract(groups_stored_); ++groups_stored_) store(next.mapped());
}

void StagedFile::queue_row_group(RowCollection rows) {
  rows_queued_ += static_cast<std::int64_t>(rows->Count());
  const std::shared_ptr<duckdb::ColumnDataCollection> group(rows.release());
  encode_queue_.add([this, group, sequence = groups_queued_++] { store_in_order(sequence, encode(*group)); });
}

WrittenFile StagedFile::finish() {
  if (groups_stored_ != groups_queued_) fail(ErrorCode::Execution, "a write ended before its last rows");
  parquet().finish();
  parquet_.reset();
  if (file_) file_->start_sync();
  file_.reset();
  for (std::size_t i = 0; i < written_.partition.size(); ++i) {
    const std::size_t column = layout_.partitions[i].column;
    if (!written_.partition[i] && !base::contains(schema_.columns, column))
      written_.null_or_false_counts[column] = written_.rows;
  }
  written_.sha256 = hash_.hex();
  return written_;
}

}  // namespace stipule::db
