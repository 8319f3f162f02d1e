#include "duckdb/write/partition_router.hpp"

#include "base/strings.hpp"

namespace stipule::db {
namespace {

constexpr std::uint32_t kPartitionsInBucket = 100;
static_assert(kMaxPartitions <= std::size_t{kPartitionsInBucket} * kPartitionsInBucket);

Vector partition_texts(ClientContext& context, DataChunk& rows, const WriteLayout::Partition& partition) {
  Vector* source = &rows.data[partition.column];
  for (const std::size_t member : partition.members) {
    source->Flatten(rows.size());
    source = duckdb::StructVector::GetEntries(*source).at(member).get();
  }
  const bool is_bytes = partition.transform && source->GetType().id() == LogicalTypeId::BLOB;
  Vector texts(is_bytes ? LogicalType::BLOB : LogicalType::VARCHAR);
  duckdb::VectorOperations::Cast(context, *source, texts, rows.size());
  texts.Flatten(rows.size());
  return texts;
}

}  // namespace

PartitionRouter::PartitionRouter(Connection& connection, const WriteLayout& layout, const FileSchema& schema,
                                 EncodeQueue& encode_queue)
    : connection_(connection),
      layout_(layout),
      schema_(schema),
      encode_queue_(encode_queue),
      numbered_types_(schema.types),
      buckets_(kPartitionsInBucket) {
  numbered_types_.emplace_back(LogicalType::UINTEGER);
  if (layout.partitions.empty()) number_of({});
}

std::uint32_t PartitionRouter::number_of(const PartitionValues& values) {
  if (const auto known = numbers_.find(values); known != numbers_.end()) return known->second;
  if (series_.size() == kMaxPartitions) {
    fail_for_caller(ErrorCode::InvalidInput, "these rows fall in more than the limit of {} partitions for one write",
                    kMaxPartitions);
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const cel::Field& column = layout_.columns[layout_.partitions[i].column];
    if (const auto& text = values[i]; text && !layout_.partitions[i].transform && !parses_as(*text, column.type)) {
      fail_for_caller(ErrorCode::InvalidInput, "`{}` cannot name a partition of `{}`", base::excerpt(*text),
                      column.name);
    }
  }
  const auto number = static_cast<std::uint32_t>(series_.size());
  series_.push_back(
      std::make_unique<FileSeries>(connection_, layout_, schema_, encode_queue_, std::to_string(number), values));
  return numbers_[values] = number;
}

void PartitionRouter::number_rows(DataChunk& rows, DataChunk& numbered) {
  std::vector<Vector> texts;
  texts.reserve(layout_.partitions.size());
  for (const WriteLayout::Partition& each : layout_.partitions)
    texts.push_back(partition_texts(connection_.context(), rows, each));
  const Vector numbers(LogicalType::UINTEGER, rows.size());
  numbered.InitializeEmpty(numbered_types_);
  for (std::size_t i = 0; i < schema_.columns.size(); ++i) numbered.data[i].Reference(rows.data[schema_.columns[i]]);
  numbered.data.back().Reference(numbers);
  numbered.SetCardinality(rows.size());
  PartitionValues values(texts.size());
  for (idx_t row = 0; row < rows.size(); ++row) {
    for (std::size_t i = 0; i < texts.size(); ++i) {
      values[i].reset();
      if (duckdb::FlatVector::IsNull(texts[i], row)) continue;
      values[i] = duckdb::FlatVector::GetData<duckdb::string_t>(texts[i])[row].GetString();
      if (const auto& transform = layout_.partitions[i].transform) values[i] = transform(values[i].value_or(""));
    }
    duckdb::FlatVector::GetData<std::uint32_t>(numbered.data.back())[row] = number_of(values);
  }
}

void PartitionRouter::deal(DataChunk& numbered, bool uses_buckets) {
  const auto* numbers = duckdb::FlatVector::GetData<std::uint32_t>(numbered.data.back());
  const auto is_bucketed = [&](std::uint32_t number) { return uses_buckets && number >= kPartitionsInBucket; };
  // A bucket goes by the number of its first partition.
  std::map<std::uint32_t, std::vector<duckdb::sel_t>> rows_by_target;
  for (duckdb::sel_t row = 0; row < numbered.size(); ++row)
    rows_by_target[numbers[row] - (is_bucketed(numbers[row]) ? numbers[row] % kPartitionsInBucket : 0)].push_back(row);
  for (auto& [target, rows] : rows_by_target) {
    const duckdb::SelectionVector selection(rows.data());
    DataChunk part;
    part.InitializeEmpty(is_bucketed(target) ? numbered_types_ : schema_.types);
    for (idx_t i = 0; i < part.ColumnCount(); ++i) part.data[i].Slice(numbered.data[i], selection, rows.size());
    part.SetCardinality(rows.size());
    if (!is_bucketed(target)) {
      series_[target]->append(part);
      continue;
    }
    RowCollection& bucket = buckets_[target / kPartitionsInBucket];
    if (!bucket) bucket = duckdb::make_uniq<duckdb::ColumnDataCollection>(connection_.context(), numbered_types_);
    bucket->Append(part);
    if (bucket->Count() >= idx_t{kPartitionsInBucket} * STANDARD_VECTOR_SIZE)
      empty_bucket(target / kPartitionsInBucket);
  }
}

void PartitionRouter::empty_bucket(std::size_t bucket) {
  const RowCollection rows = std::move(buckets_[bucket]);
  if (!rows) return;
  for (DataChunk& numbered : rows->Chunks()) deal(numbered, false);
}

void PartitionRouter::append(RowCollection rows) {
  if (layout_.partitions.empty()) return series_[0]->append(std::move(rows));
  for (DataChunk& chunk : rows->Chunks()) {
    DataChunk numbered;
    number_rows(chunk, numbered);
    deal(numbered, true);
  }
}

std::vector<WrittenFile> PartitionRouter::finish() {
  std::vector<WrittenFile> written;
  for (std::size_t number = 0; number < series_.size(); ++number) {
    connection_.check_limits();
    empty_bucket(number / kPartitionsInBucket);
    std::ranges::move(std::exchange(series_[number], nullptr)->finish(), std::back_inserter(written));
  }
  std::ranges::stable_sort(written, {}, &WrittenFile::partition);
  return written;
}

}  // namespace stipule::db
