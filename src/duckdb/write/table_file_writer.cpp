#include "duckdb/write/table_file_writer.hpp"

#include "base/strings.hpp"
#include "duckdb/result/result.hpp"
#include "duckdb/write/file_series.hpp"

namespace stipule::db {
namespace {

using duckdb::ColumnDataCollection;
using duckdb::SelectionVector;

struct Batch {
  Collection kept;
  Collection set_aside;
};

}  // namespace

// Rows are checked on many threads, dealt to their files by one at a time, and then encoded on many again.
class TableWriter::Sink {
 public:
  Sink(std::shared_ptr<Connection> owner, WriteLayout layout)
      : connection(std::move(owner)), layout_(std::move(layout)), violations_(layout_.barriers.size()) {
    for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
      const cel::Field& column = layout_.columns[i];
      types.push_back(connection->stored_type(column.type));
      if (layout_.field_ids.empty() && base::contains(layout_.partition_columns, i)) continue;
      if (!layout_.field_ids.empty()) shape_.ids.push_back(layout_.field_ids.at(i));
      shape_.columns.push_back(i);
      shape_.names.push_back(column.name);
      shape_.types.push_back(types.back());
    }
    set_aside_types_.assign(types.begin(), types.begin() + static_cast<std::ptrdiff_t>(layout_.row_columns));
    set_aside_types_.push_back(LogicalType::LIST(LogicalType::VARCHAR));
    if (layout_.partition_columns.empty()) only_file_ = &file_for({});
    for (const std::size_t column : layout_.key_columns) {
      key_shape_.columns.push_back(column);
      key_shape_.names.push_back(layout_.columns[column].name);
      key_shape_.types.push_back(types[column]);
    }
  }

  void begin_part() {
    rows_kept_ = 0;
    set_aside_ = duckdb::make_uniq<ColumnDataCollection>(connection->context(), set_aside_types_);
  }

  PartOutcome end_part() {
    PartOutcome outcome{.rows_kept = rows_kept_, .rows_set_aside = static_cast<std::int64_t>(set_aside_->Count())};
    if (layout_.on_violation != OnWriteViolation::Exclude) return outcome;
    cel::Schema columns(layout_.columns.begin(),
                        layout_.columns.begin() + static_cast<std::ptrdiff_t>(layout_.row_columns));
    columns.push_back({"_violations", cel::ColumnType::list_of(cel::ColumnType::of(cel::Storage::Utf8))});
    outcome.set_aside = Result::of_rows(connection, columns, std::move(set_aside_));
    return outcome;
  }

  Task prepare(Collection rows) {
    const auto batch = std::make_shared<Batch>();
    if (count_violations(*rows)) {
      if (layout_.on_violation == OnWriteViolation::Refuse) refused_ = true;
      if (layout_.on_violation == OnWriteViolation::Exclude) rows = sift(*rows, *batch);
    }
    // A refused write reads on only to count.
    if (refused_) return [] {};
    rows_kept_ += static_cast<std::int64_t>(rows->Count());
    batch->kept = std::move(rows);
    return [this, batch] { deal(*batch); };
  }

  void catch_up() { backlog_.work_off(); }

  [[nodiscard]] std::vector<std::int64_t> violations() const { return {violations_.begin(), violations_.end()}; }

  std::vector<WrittenFile> finish() {
    std::vector<WrittenFile> written;
    for (auto& [partition, series] : files_) {
      connection->check_limits();
      std::ranges::move(series->finish(), std::back_inserter(written));
    }
    for (const WrittenFile& file : written) base::File::open(file.path).sync();
    return written;
  }

  std::vector<WrittenFile> finish_keys_set_aside() { return keys_set_aside_.finish(); }

  std::shared_ptr<Connection> connection;
  LogicalTypes types;

 private:
  void deal(Batch& batch) {
    if (batch.set_aside) {
      for (DataChunk& chunk : batch.set_aside->Chunks()) set_aside(chunk);
    }
    if (only_file_ != nullptr) {
      only_file_->append(std::move(batch.kept));
      return;
    }
    for (DataChunk& chunk : batch.kept->Chunks()) partition(chunk);
  }

  void set_aside(DataChunk& chunk) {
    set_aside_->Append(chunk);
    if (layout_.key_columns.empty()) return;
    DataChunk keys;
    keys.InitializeEmpty(key_shape_.types);
    keys.ReferenceColumns(chunk, {layout_.key_columns.begin(), layout_.key_columns.end()});
    keys_set_aside_.append(keys);
  }

  bool count_violations(ColumnDataCollection& rows) {
    duckdb::vector<duckdb::column_t> flags;
    for (const auto& barrier : layout_.barriers) flags.push_back(barrier.column);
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
  Collection sift(ColumnDataCollection& rows, Batch& batch) const {
    duckdb::Allocator& allocator = duckdb::BufferAllocator::Get(connection->context());
    auto kept = duckdb::make_uniq<ColumnDataCollection>(allocator, types);
    batch.set_aside = duckdb::make_uniq<ColumnDataCollection>(allocator, set_aside_types_);
    for (DataChunk& chunk : rows.Chunks()) {
      SelectionVector passing(chunk.size());
      SelectionVector failing(chunk.size());
      DataChunk aside;
      aside.Initialize(allocator, set_aside_types_);
      Vector& reasons = aside.data.back();
      idx_t failed = 0;
      for (idx_t row = 0; row < chunk.size(); ++row) {
        const idx_t offset = duckdb::ListVector::GetListSize(reasons);
        for (const auto& barrier : layout_.barriers) {
          const bool passes = duckdb::FlatVector::GetData<bool>(chunk.data[barrier.column])[row];
          if (!passes) duckdb::ListVector::PushBack(reasons, barrier.rule);
        }
        const idx_t broken = duckdb::ListVector::GetListSize(reasons) - offset;
        if (broken == 0) {
          passing.set_index(row - failed, row);
          continue;
        }
        duckdb::FlatVector::GetData<duckdb::list_entry_t>(reasons)[failed] = {offset, broken};
        failing.set_index(failed++, row);
      }
      for (std::size_t i = 0; i < layout_.row_columns; ++i) aside.data[i].Slice(chunk.data[i], failing, failed);
      aside.SetCardinality(failed);
      batch.set_aside->Append(aside);
      DataChunk good;
      good.InitializeEmpty(types);
      good.Slice(chunk, passing, chunk.size() - failed);
      kept->Append(good);
    }
    return kept;
  }

  FileSeries& file_for(const PartitionValues& values) {
    if (const auto known = files_.find(values); known != files_.end()) return *known->second;
    if (files_.size() == kMostPartitions) {
      fail_invalid("these rows fall in more than the limit of {} partitions for one write", kMostPartitions);
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      const cel::Field& column = layout_.columns[layout_.partition_columns[i]];
      if (const auto& text = values[i]; text && !layout_.partition_transforms[i] && !parses_as(*text, column.type)) {
        fail_invalid("`{}` cannot name a partition of `{}`", base::excerpt(*text), column.name);
      }
    }
    auto file =
        std::make_unique<FileSeries>(*connection, layout_, shape_, backlog_, std::to_string(files_.size()), values);
    return *files_.emplace(values, std::move(file)).first->second;
  }

  void partition(DataChunk& chunk) {
    std::vector<Vector> texts;
    for (const std::size_t column : layout_.partition_columns) {
      texts.emplace_back(LogicalType::VARCHAR);
      duckdb::VectorOperations::Cast(connection->context(), chunk.data[column], texts.back(), chunk.size());
      texts.back().Flatten(chunk.size());
    }
    std::map<PartitionValues, std::vector<duckdb::sel_t>> rows_by_partition;
    PartitionValues values(texts.size());
    for (idx_t row = 0; row < chunk.size(); ++row) {
      for (std::size_t i = 0; i < texts.size(); ++i) {
        values[i].reset();
        if (duckdb::FlatVector::IsNull(texts[i], row)) continue;
        values[i] = duckdb::FlatVector::GetData<duckdb::string_t>(texts[i])[row].GetString();
        if (const auto& transform = layout_.partition_transforms[i]) values[i] = transform(values[i].value_or(""));
      }
      rows_by_partition[values].push_back(static_cast<duckdb::sel_t>(row));
    }
    for (auto& [partition, rows] : rows_by_partition) {
      const SelectionVector selection(rows.data());
      DataChunk part;
      part.InitializeEmpty(shape_.types);
      for (std::size_t i = 0; i < shape_.columns.size(); ++i) {
        part.data[i].Slice(chunk.data[shape_.columns[i]], selection, rows.size());
      }
      part.SetCardinality(rows.size());
      file_for(partition).append(part);
    }
  }

  WriteLayout layout_;
  FileShape shape_;
  LogicalTypes set_aside_types_;
  std::vector<std::atomic<std::int64_t>> violations_;
  std::atomic<bool> refused_ = false;
  std::atomic<std::int64_t> rows_kept_ = 0;
  Collection set_aside_;
  Backlog backlog_;
  std::map<PartitionValues, std::unique_ptr<FileSeries>> files_;
  FileSeries* only_file_ = nullptr;
  FileShape key_shape_;
  FileSeries keys_set_aside_{*connection, layout_, key_shape_, backlog_, "keys", {}};
};

TableWriter::TableWriter(const Session& session, WriteLayout layout)
    : sink_(session.connection()->guarded(
          [&] { return std::make_shared<Sink>(session.connection(), std::move(layout)); })) {}

PartOutcome TableWriter::add(const std::string& sql) {
  Connection& connection = *sink_->connection;
  return connection.guarded([&] {
    Plan rows = connection.plan(sql);
    if (rows->types != sink_->types) fail(ErrorKind::Execution, "the rows of a write do not have its layout's types");
    sink_->begin_part();
    run_into(connection, std::move(rows),
             {.prepare = [&](Collection piece) { return sink_->prepare(std::move(piece)); },
              .catch_up = [&] { sink_->catch_up(); }});
    return sink_->end_part();
  });
}

std::vector<std::int64_t> TableWriter::violations() const { return sink_->violations(); }

std::vector<WrittenFile> TableWriter::finish() {
  return sink_->connection->guarded([&] { return sink_->finish(); });
}

std::vector<WrittenFile> TableWriter::finish_keys_set_aside() {
  return sink_->connection->guarded([&] { return sink_->finish_keys_set_aside(); });
}

}  // namespace stipule::db
