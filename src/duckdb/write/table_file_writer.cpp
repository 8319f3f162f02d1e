#include "duckdb/write/table_file_writer.hpp"

#include "base/strings.hpp"
#include "duckdb/result/result.hpp"
#include "duckdb/write/partition_router.hpp"
#include "duckdb/write/unread_outcome.hpp"

namespace stipule::db {
namespace {

using duckdb::ColumnDataCollection;
using duckdb::SelectionVector;

struct CheckedRows {
  RowCollection kept;
  RowCollection excluded;
};

}  // namespace

// Rows are checked on many threads, routed to their files by one at a time, and then encoded on many again.
class TableFileWriter::Pipeline {
 public:
  Pipeline(std::shared_ptr<Connection> owner, WriteLayout layout)
      : connection(std::move(owner)), layout_(std::move(layout)), violations_(layout_.blocking_rules.size()) {
    for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
      const cel::Field& column = layout_.columns[i];
      types.push_back(connection->stored_type(column.type));
      if (layout_.field_ids.empty() && base::find_by(layout_.partitions, &WriteLayout::Partition::column, i) != nullptr)
        continue;
      if (!layout_.field_ids.empty()) schema_.ids.push_back(layout_.field_ids.at(i));
      schema_.columns.push_back(i);
      schema_.names.push_back(column.name);
      schema_.types.push_back(types.back());
    }
    excluded_types_.assign(types.begin(), types.begin() + static_cast<std::ptrdiff_t>(layout_.row_columns));
    excluded_types_.push_back(LogicalType::LIST(LogicalType::VARCHAR));
    router_.emplace(*connection, layout_, schema_, encode_queue_);
    for (const std::size_t column : layout_.key_columns) {
      key_schema_.columns.push_back(column);
      key_schema_.names.push_back(layout_.columns[column].name);
      key_schema_.types.push_back(types[column]);
    }
  }

  void begin_part() {
    rows_kept_ = 0;
    excluded_ = duckdb::make_uniq<ColumnDataCollection>(connection->context(), excluded_types_);
  }

  PartOutcome end_part() {
    PartOutcome outcome{.rows_kept = rows_kept_, .rows_excluded = static_cast<std::int64_t>(excluded_->Count())};
    if (layout_.on_violation != OnWriteViolation::Exclude) return outcome;
    cel::Schema columns(layout_.columns.begin(),
                        layout_.columns.begin() + static_cast<std::ptrdiff_t>(layout_.row_columns));
    columns.push_back(
        {std::string(kViolationsColumn), cel::ColumnType::list_of(cel::ColumnType::of(cel::ColumnKind::Utf8))});
    outcome.excluded = Result::of_rows(connection, columns, std::move(excluded_));
    return outcome;
  }

  WriteTask prepare(RowCollection rows) {
    const auto batch = std::make_shared<CheckedRows>();
    if (count_violations(*rows)) {
      if (layout_.on_violation == OnWriteViolation::Refuse) refused_ = true;
      if (layout_.on_violation == OnWriteViolation::Exclude) rows = split_violations(*rows, *batch);
    }
    // A refused write reads on only to count.
    if (refused_) return [] {};
    rows_kept_ += static_cast<std::int64_t>(rows->Count());
    batch->kept = std::move(rows);
    return [this, batch] { route(*batch); };
  }

  void drain() { encode_queue_.drain(); }

  [[nodiscard]] std::vector<std::int64_t> violations() const { return {violations_.begin(), violations_.end()}; }

  std::vector<WrittenFile> finish() {
    std::vector<WrittenFile> written = router_->finish();
    for (const WrittenFile& file : written) base::File::open(file.path).sync();
    return written;
  }

  std::vector<WrittenFile> finish_excluded_keys() { return excluded_keys_.finish(); }

  std::shared_ptr<Connection> connection;
  LogicalTypes types;

 private:
  void route(CheckedRows& batch) {
    if (batch.excluded) {
      for (DataChunk& chunk : batch.excluded->Chunks()) append_excluded(chunk);
    }
    router_->append(std::move(batch.kept));
  }

  void append_excluded(DataChunk& chunk) {
    excluded_->Append(chunk);
    if (layout_.key_columns.empty()) return;
    DataChunk keys;
    keys.InitializeEmpty(key_schema_.types);
    keys.ReferenceColumns(chunk, {layout_.key_columns.begin(), layout_.key_columns.end()});
    excluded_keys_.append(keys);
  }

  bool count_violations(ColumnDataCollection& rows) {
    duckdb::vector<duckdb::column_t> flags;
    for (const auto& blocking : layout_.blocking_rules) flags.push_back(blocking.column);
    if (flags.empty()) return false;
    bool any = false;
    for (DataChunk& chunk : rows.Chunks(flags)) {
      for (std::size_t i = 0; i < flags.size(); ++i) {
        const bool* passes = duckdb::FlatVector::GetData<bool>(chunk.data[i]);
        const auto failures = std::count(passes, passes + chunk.size(), false);
        if (failures > 0) violations_[i] += failures;
        any = any || failures > 0;
      }
    }
    return any;
  }

  // Gives the rows that pass, and puts the others in the batch with the rules that they break.
  RowCollection split_violations(ColumnDataCollection& rows, CheckedRows& batch) const {
    duckdb::Allocator& allocator = duckdb::BufferAllocator::Get(connection->context());
    auto kept = duckdb::make_uniq<ColumnDataCollection>(allocator, types);
    batch.excluded = duckdb::make_uniq<ColumnDataCollection>(allocator, excluded_types_);
    for (DataChunk& chunk : rows.Chunks()) {
      SelectionVector passing(chunk.size());
      SelectionVector failing(chunk.size());
      DataChunk rejected;
      rejected.Initialize(allocator, excluded_types_);
      Vector& reasons = rejected.data.back();
      idx_t failed = 0;
      for (idx_t row = 0; row < chunk.size(); ++row) {
        const idx_t offset = duckdb::ListVector::GetListSize(reasons);
        for (const auto& blocking : layout_.blocking_rules) {
          const bool passes = duckdb::FlatVector::GetData<bool>(chunk.data[blocking.column])[row];
          if (!passes) duckdb::ListVector::PushBack(reasons, blocking.rule);
        }
        const idx_t broken = duckdb::ListVector::GetListSize(reasons) - offset;
        if (broken == 0) {
          passing.set_index(row - failed, row);
          continue;
        }
        duckdb::FlatVector::GetData<duckdb::list_entry_t>(reasons)[failed] = {offset, broken};
        failing.set_index(failed++, row);
      }
      for (std::size_t i = 0; i < layout_.row_columns; ++i) rejected.data[i].Slice(chunk.data[i], failing, failed);
      rejected.SetCardinality(failed);
      batch.excluded->Append(rejected);
      DataChunk good;
      good.InitializeEmpty(types);
      good.Slice(chunk, passing, chunk.size() - failed);
      kept->Append(good);
    }
    return kept;
  }

  WriteLayout layout_;
  FileSchema schema_;
  LogicalTypes excluded_types_;
  std::vector<std::atomic<std::int64_t>> violations_;
  std::atomic<bool> refused_ = false;
  std::atomic<std::int64_t> rows_kept_ = 0;
  RowCollection excluded_;
  EncodeQueue encode_queue_;
  std::optional<PartitionRouter> router_;
  FileSchema key_schema_;
  FileSeries excluded_keys_{*connection, layout_, key_schema_, encode_queue_, "keys", {}};
};

TableFileWriter::TableFileWriter(const Session& session, WriteLayout layout)
    : pipeline_(session.connection()->translating_errors(
          [&] { return std::make_shared<Pipeline>(session.connection(), std::move(layout)); })) {}

PartOutcome TableFileWriter::add(const std::string& sql) {
  Connection& connection = *pipeline_->connection;
  return connection.translating_errors([&] {
    Plan rows = connection.plan(sql);
    if (rows->types != pipeline_->types)
      fail(ErrorCode::Execution, "the rows of a write do not have its layout's types");
    pipeline_->begin_part();
    run_into(connection, std::move(rows),
             {.prepare = [&](RowCollection batch) { return pipeline_->prepare(std::move(batch)); },
              .drain = [&] { pipeline_->drain(); }});
    return pipeline_->end_part();
  });
}

std::vector<std::int64_t> TableFileWriter::violations() const { return pipeline_->violations(); }

std::vector<WrittenFile> TableFileWriter::finish() {
  return pipeline_->connection->translating_errors([&] { return pipeline_->finish(); });
}

std::vector<WrittenFile> TableFileWriter::finish_excluded_keys() {
  return pipeline_->connection->translating_errors([&] { return pipeline_->finish_excluded_keys(); });
}

}  // namespace stipule::db
