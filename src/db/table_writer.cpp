#include "db/table_writer.hpp"

#include <duckdb/planner/operator/logical_copy_to_file.hpp>

#include "base/strings.hpp"
#include "db/result.hpp"
#include "db/staged_file.hpp"

namespace stipule::db {
namespace {

using duckdb::ColumnDataCollection;
using duckdb::SelectionVector;

struct Batch : duckdb::PreparedBatchData {
  Collection loose;  // Rows that have yet to join a row group.
  std::optional<StagedFile::Encoded> encoded;
  Collection set_aside;
};

}  // namespace

// DuckDB prepares batches on many threads, and then flushes them one at a time, in the input's order.
class TableWriter::Sink {
 public:
  Sink(std::shared_ptr<Connection> owner, WriteLayout layout)
      : connection(std::move(owner)), layout_(std::move(layout)), violations_(layout_.barriers.size()) {
    for (std::size_t i = 0; i < layout_.columns.size(); ++i) {
      const rules::Field& column = layout_.columns[i];
      types.push_back(connection->stored_type(column.type));
      if (base::contains(layout_.partition_columns, i)) continue;
      shape_.columns.push_back(i);
      shape_.names.push_back(column.name);
      shape_.types.push_back(types.back());
    }
    set_aside_types_.assign(types.begin(), types.begin() + static_cast<std::ptrdiff_t>(layout_.row_columns));
    set_aside_types_.push_back(LogicalType::LIST(LogicalType::VARCHAR));
    if (layout_.partition_columns.empty()) only_file_ = &file_for({});
  }

  void begin_part() {
    rows_kept_ = 0;
    set_aside_ = duckdb::make_uniq<ColumnDataCollection>(connection->context(), set_aside_types_);
  }

  PartOutcome end_part() {
    PartOutcome outcome{.rows_kept = rows_kept_, .rows_set_aside = static_cast<std::int64_t>(set_aside_->Count())};
    if (layout_.on_violation != OnWriteViolation::Exclude) return outcome;
    rules::Schema columns(layout_.columns.begin(),
                          layout_.columns.begin() + static_cast<std::ptrdiff_t>(layout_.row_columns));
    columns.push_back({"_violations", rules::ColumnType::list_of(rules::ColumnType::of(rules::Storage::Utf8))});
    outcome.set_aside = Result::of_rows(connection, columns, std::move(set_aside_));
    return outcome;
  }

  duckdb::unique_ptr<Batch> prepare(Collection rows) {
    auto batch = duckdb::make_uniq<Batch>();
    if (count_violations(*rows)) {
      if (layout_.on_violation == OnWriteViolation::Refuse) refused_ = true;
      if (layout_.on_violation == OnWriteViolation::Exclude) rows = sift(*rows, *batch);
    }
    // A refused write reads on only to count.
    if (refused_) return batch;
    rows_kept_ += static_cast<std::int64_t>(rows->Count());
    if (only_file_ != nullptr && rows->Count() >= kRowGroupRows / 2) {
      batch->encoded = only_file_->encode(*rows);
    } else {
      batch->loose = std::move(rows);
    }
    return batch;
  }

  void flush(Batch& batch) {
    if (batch.set_aside) {
      for (DataChunk& chunk : batch.set_aside->Chunks()) set_aside_->Append(chunk);
    }
    if (batch.encoded) only_file_->append(*batch.encoded);
    if (!batch.loose) return;
    for (DataChunk& chunk : batch.loose->Chunks()) {
      if (only_file_ != nullptr) {
        only_file_->append(chunk);
      } else {
        partition(chunk);
      }
    }
  }

  [[nodiscard]] std::vector<std::int64_t> violations() const { return {violations_.begin(), violations_.end()}; }

  std::vector<WrittenFile> finish() {
    std::vector<WrittenFile> written;
    for (auto& [partition, file] : files_) {
      connection->check_limits();
      if (WrittenFile facts = file->finish(); facts.rows > 0) written.push_back(std::move(facts));
    }
    for (const WrittenFile& file : written) base::File::open(file.path).sync();
    return written;
  }

  std::shared_ptr<Connection> connection;
  LogicalTypes types;

 private:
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

  StagedFile& file_for(const PartitionValues& values) {
    if (const auto known = files_.find(values); known != files_.end()) return *known->second;
    if (files_.size() == kMostPartitions) {
      fail_invalid("these rows fall in more than the limit of {} partitions for one write", kMostPartitions);
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      const rules::Field& column = layout_.columns[layout_.partition_columns[i]];
      if (const auto& text = values[i]; text && !parses_as(*text, column.type)) {
        fail_invalid("`{}` cannot name a partition of `{}`", base::excerpt(*text), column.name);
      }
    }
    auto file = std::make_unique<StagedFile>(*connection, layout_, shape_, files_.size(), values);
    return *files_.emplace(values, std::move(file)).first->second;
  }

  void partition(DataChunk& chunk) {
    std::vector<Vector> texts;
    for (const std::size_t column : layout_.partition_columns) {
      texts.emplace_back(LogicalType::VARCHAR);
      duckdb::VectorOperations::Cast(connection->context(), chunk.data[column], texts.back(), chunk.size());
      texts.back().Flatten(chunk.size());
    }
    std::unordered_map<StagedFile*, std::vector<duckdb::sel_t>> rows_by_file;
    PartitionValues values(texts.size());
    for (idx_t row = 0; row < chunk.size(); ++row) {
      for (std::size_t i = 0; i < texts.size(); ++i) {
        values[i].reset();
        if (duckdb::FlatVector::IsNull(texts[i], row)) continue;
        values[i] = duckdb::FlatVector::GetData<duckdb::string_t>(texts[i])[row].GetString();
      }
      rows_by_file[&file_for(values)].push_back(static_cast<duckdb::sel_t>(row));
    }
    for (auto& [file, rows] : rows_by_file) {
      const SelectionVector selection(rows.data());
      DataChunk part;
      part.InitializeEmpty(shape_.types);
      for (std::size_t i = 0; i < shape_.columns.size(); ++i) {
        part.data[i].Slice(chunk.data[shape_.columns[i]], selection, rows.size());
      }
      part.SetCardinality(rows.size());
      file->append(part);
    }
  }

  WriteLayout layout_;
  FileShape shape_;
  LogicalTypes set_aside_types_;
  std::vector<std::atomic<std::int64_t>> violations_;
  std::atomic<bool> refused_ = false;
  std::atomic<std::int64_t> rows_kept_ = 0;
  Collection set_aside_;
  std::map<PartitionValues, std::unique_ptr<StagedFile>> files_;
  StagedFile* only_file_ = nullptr;
};

namespace {

using Sink = TableWriter::Sink;
using duckdb::ExecutionContext;
using duckdb::FunctionData;
using duckdb::GlobalFunctionData;
using duckdb::LocalFunctionData;

struct Target : duckdb::TableFunctionData {
  explicit Target(Sink& to) : sink(&to) {}
  Sink* sink;
};

// For an input that cannot be split into ordered batches, which one thread then reads.
struct Gathered : LocalFunctionData {
  Collection rows;

  void send(Sink& sink) {
    if (rows) sink.connection->called_back([&] { sink.flush(*sink.prepare(std::move(rows))); });
  }
};

Sink& sink_of(FunctionData& data) { return *data.Cast<Target>().sink; }

duckdb::CopyFunction copy_function() {
  duckdb::CopyFunction copy("stipule");
  copy.execution_mode = [](bool /*ordered*/, bool has_batches) {
    using enum duckdb::CopyFunctionExecutionMode;
    return has_batches ? BATCH_COPY_TO_FILE : REGULAR_COPY_TO_FILE;
  };
  copy.copy_to_initialize_global = [](ClientContext&, FunctionData&, const std::string&) {
    return duckdb::make_uniq<GlobalFunctionData>();
  };
  copy.copy_to_initialize_local = [](ExecutionContext&, FunctionData&) -> duckdb::unique_ptr<LocalFunctionData> {
    return duckdb::make_uniq<Gathered>();
  };
  copy.copy_to_sink = [](ExecutionContext& context, FunctionData& data, GlobalFunctionData&, LocalFunctionData& local,
                         DataChunk& chunk) {
    auto& gathered = local.Cast<Gathered>();
    if (!gathered.rows) {
      gathered.rows =
          duckdb::make_uniq<ColumnDataCollection>(duckdb::BufferAllocator::Get(context.client), chunk.GetTypes());
    }
    gathered.rows->Append(chunk);
    if (gathered.rows->Count() >= kRowGroupRows) gathered.send(sink_of(data));
  };
  copy.copy_to_combine = [](ExecutionContext&, FunctionData& data, GlobalFunctionData&, LocalFunctionData& local) {
    local.Cast<Gathered>().send(sink_of(data));
  };
  copy.copy_to_finalize = [](ClientContext&, FunctionData&, GlobalFunctionData&) {};
  copy.desired_batch_size = [](ClientContext&, FunctionData&) { return kRowGroupRows; };
  copy.prepare_batch = [](ClientContext&, FunctionData& data, GlobalFunctionData&,
                          Collection rows) -> duckdb::unique_ptr<duckdb::PreparedBatchData> {
    return sink_of(data).connection->called_back([&] { return sink_of(data).prepare(std::move(rows)); });
  };
  copy.flush_batch = [](ClientContext&, FunctionData& data, GlobalFunctionData&, duckdb::PreparedBatchData& batch) {
    sink_of(data).connection->called_back([&] { sink_of(data).flush(batch.Cast<Batch>()); });
  };
  return copy;
}

Plan copy_into(Sink& sink, Plan rows) {
  if (rows->types != sink.types) fail(ErrorKind::Execution, "the rows of a write do not have the types of its layout");
  auto copy = duckdb::make_uniq<duckdb::LogicalCopyToFile>(copy_function(), duckdb::make_uniq<Target>(sink),
                                                           duckdb::make_uniq<duckdb::CopyInfo>());
  copy->use_tmp_file = copy->per_thread_output = copy->rotate = false;
  copy->partition_output = copy->write_partition_columns = false;
  copy->overwrite_mode = duckdb::CopyOverwriteMode::COPY_ERROR_ON_CONFLICT;
  copy->return_type = duckdb::CopyFunctionReturnType::CHANGED_ROWS;
  copy->expected_types = sink.types;
  copy->children.push_back(std::move(rows));
  return copy;
}

}  // namespace

TableWriter::TableWriter(const Session& session, WriteLayout layout)
    : sink_(session.connection()->guarded(
          [&] { return std::make_shared<Sink>(session.connection(), std::move(layout)); })) {}

PartOutcome TableWriter::add(const std::string& sql) {
  Connection& connection = *sink_->connection;
  return connection.guarded([&] {
    sink_->begin_part();
    connection.execute(copy_into(*sink_, connection.plan(sql)), false);
    return sink_->end_part();
  });
}

std::vector<std::int64_t> TableWriter::violations() const { return sink_->violations(); }

std::vector<WrittenFile> TableWriter::finish() {
  return sink_->connection->guarded([&] { return sink_->finish(); });
}

}  // namespace stipule::db
