#include "duckdb/result/result.hpp"

#include <set>

#include <duckdb/common/arrow/arrow_wrapper.hpp>
#include <duckdb/execution/executor.hpp>
#include <duckdb/main/stream_query_result.hpp>

#include "base/strings.hpp"

namespace stipule::db {
namespace {

constexpr std::int64_t kRowsReadAhead = 32'768;
constexpr std::int64_t kBytesReadAhead = std::int64_t{64} << 20;

// Takes from `left`, and stops once that is spent.
void take_bytes(const duckdb::RecursiveUnifiedVectorFormat& values, idx_t first, idx_t count, std::int64_t& left) {
  using enum duckdb::PhysicalType;
  using Format = duckdb::UnifiedVectorFormat;
  const auto type = values.logical_type.InternalType();
  left -= static_cast<std::int64_t>(count);
  if (!base::is_any_of(type, VARCHAR, LIST, ARRAY, STRUCT)) return;
  for (idx_t row = first; row < first + count && left >= 0; ++row) {
    const idx_t at = values.unified.sel->get_index(row);
    if (!values.unified.validity.RowIsValid(at)) continue;
    if (type == VARCHAR) {
      left -= static_cast<std::int64_t>(Format::GetData<duckdb::string_t>(values.unified)[at].GetSize());
    } else if (type == LIST) {
      const auto& entry = Format::GetData<duckdb::list_entry_t>(values.unified)[at];
      take_bytes(values.children[0], entry.offset, entry.length, left);
    } else if (type == ARRAY) {
      const idx_t size = duckdb::ArrayType::GetSize(values.logical_type);
      take_bytes(values.children[0], at * size, size, left);
    } else {
      for (const auto& field : values.children) take_bytes(field, row, 1, left);
    }
  }
}

// When a worker fails, Fetch may say only that the others were interrupted, and it then destroys the cause.
void await_chunk(ClientContext& context, duckdb::StreamQueryResult& rows) {
  try {
    for (auto state = rows.ExecuteTask(); !duckdb::StreamQueryResult::IsChunkReady(state); state = rows.ExecuteTask()) {
      if (state == duckdb::StreamExecutionResult::BLOCKED) rows.WaitForTask();
    }
  } catch (const duckdb::InterruptException& interruption) {
    duckdb::Executor& executor = context.GetExecutor();
    const duckdb::ErrorData cause = executor.HasError() ? executor.GetError() : duckdb::ErrorData(interruption);
    context.CancelTransaction();
    cause.Throw();
  }
  if (rows.HasError()) rows.ThrowError();
}

}  // namespace

std::int64_t least_bytes(DataChunk& chunk, std::int64_t enough) {
  std::int64_t left = enough;
  for (Vector& column : chunk.data) {
    duckdb::RecursiveUnifiedVectorFormat values;
    Vector::RecursiveToUnifiedFormat(column, chunk.size(), values);
    take_bytes(values, 0, chunk.size(), left);
  }
  return enough - left;
}

std::vector<Column> public_columns(const cel::Schema& schema) {
  std::vector<Column> columns;
  columns.reserve(schema.size());
  for (const cel::Field& field : schema) columns.push_back({field.name, field.type.name(), field.type.arrow_name()});
  return columns;
}

Names distinct_names(Names names) {
  std::set<std::string> taken(names.begin(), names.end());
  std::map<std::string, int> repeats;
  for (std::string& name : names) {
    const auto [earlier, is_first] = repeats.try_emplace(name, 0);
    if (is_first) continue;
    do {
      name = fmt::format("{}_{}", earlier->first, ++earlier->second);
    } while (!taken.insert(name).second);
  }
  return names;
}

Result::Result(std::shared_ptr<Connection> connection, cel::Schema declared, LogicalTypes types, ChunkSource source)
    : connection_(std::move(connection)),
      declared_(std::move(declared)),
      columns_(public_columns(declared_)),
      types_(std::move(types)),
      source_(std::move(source)) {}

Result::~Result() {
  try {
    if (source_) abandon(Error(ErrorKind::Cancelled, "the result was dropped before its last row"));
  } catch (const std::exception&) {
    return;  // Nobody is left to tell.
  }
}

ChunkSource scan_of(std::shared_ptr<duckdb::ColumnDataCollection> rows) {
  struct Scan {
    std::shared_ptr<duckdb::ColumnDataCollection> rows;
    duckdb::ColumnDataScanState state;
  };
  const auto scan = std::make_shared<Scan>(std::move(rows));
  scan->rows->InitializeScan(scan->state, duckdb::ColumnDataScanProperties::DISALLOW_ZERO_COPY);
  return [scan] {
    auto chunk = duckdb::make_uniq<DataChunk>();
    scan->rows->InitializeScanChunk(*chunk);
    return scan->rows->Scan(scan->state, *chunk) ? std::move(chunk) : nullptr;
  };
}

ChunkSource rows_of(std::shared_ptr<Connection> connection, Plan plan) {
  struct Run {
    std::shared_ptr<Connection> connection;
    Plan plan;
    duckdb::unique_ptr<duckdb::QueryResult> rows;
  };
  return [run = std::make_shared<Run>(std::move(connection), std::move(plan))] {
    if (!run->rows) run->rows = run->connection->execute(std::move(run->plan), true);
    run->connection->check_limits();
    if (run->rows->type == duckdb::QueryResultType::STREAM_RESULT)
      await_chunk(run->connection->context(), run->rows->Cast<duckdb::StreamQueryResult>());
    Chunk chunk = run->rows->Fetch();
    if (run->rows->HasError()) run->rows->ThrowError();
    return chunk && chunk->size() > 0 ? std::move(chunk) : nullptr;
  };
}

std::shared_ptr<Result> Result::of_rows(std::shared_ptr<Connection> connection, cel::Schema declared,
                                        duckdb::unique_ptr<duckdb::ColumnDataCollection> rows) {
  const std::shared_ptr<duckdb::ColumnDataCollection> held(rows.release());
  return std::make_shared<Result>(std::move(connection), std::move(declared), held->Types(), scan_of(held));
}

std::shared_ptr<Result> Result::of_plan(const std::shared_ptr<Connection>& connection, cel::Schema declared,
                                        LogicalTypes types, Plan plan) {
  return std::make_shared<Result>(connection, std::move(declared), std::move(types),
                                  rows_of(connection, std::move(plan)));
}

Names Result::names() const {
  Names names;
  for (const cel::Field& field : declared_) names.push_back(field.name);
  return names;
}

void Result::abandon(const Error& error) {
  if (!failure_) failure_ = error;
  ready_.clear();
  if (!source_) return;
  source_ = nullptr;
  if (!observer_) return;
  // The engine's threads must be off the files before the observer lets go of them.
  connection_->context().CancelTransaction();
  observer_->failed(error);
}

void Result::read_ahead() {
  try {
    connection_->guarded([&] {
      Chunk chunk = source_();
      if (!chunk) {
        if (observer_) observer_->finished(rows_, hash_ ? hash_->hex() : "");
        source_ = nullptr;
        return;
      }
      rows_ += static_cast<std::int64_t>(chunk->size());
      if (rows_ > hashed_rows_) hash_.reset();
      if (hash_) hash_->add(json_lines(connection_->context(), names(), *chunk));
      ready_.push_back(std::move(chunk));
    });
  } catch (const Error& error) {
    abandon(error);
    throw;
  }
}

void Result::start(std::shared_ptr<Observer> observer, bool hashed, std::int64_t hashed_rows) {
  hashed_rows_ = hashed_rows;
  observer_ = std::move(observer);
  if (hashed) hash_.emplace();
  for (std::int64_t bytes = 0; source_ && rows_ < kRowsReadAhead && bytes < kBytesReadAhead;) {
    read_ahead();
    if (source_) bytes += least_bytes(*ready_.back(), kBytesReadAhead);
  }
  if (source_ && observer_) observer_->releasing();
}

void Result::claim() {
  if (std::exchange(claimed_, true)) fail_invalid("these rows have already been taken");
}

void throw_if_failed(const Result& result) {
  if (const auto& failure = result.failure()) throw Error(*failure);
}

Chunk Result::next() {
  throw_if_failed(*this);
  if (ready_.empty() && source_) read_ahead();
  if (ready_.empty()) return nullptr;
  Chunk chunk = std::move(ready_.front());
  ready_.pop_front();
  return chunk;
}

const std::vector<Column>& columns_of(const Result& result) { return result.columns(); }

std::int64_t write_result(const std::shared_ptr<Result>& result, Format format, const ByteSink& sink) {
  result->claim();
  try {
    result->connection().guarded([&] {
      if (format == Format::Table) write_table(*result, sink);
      if (format == Format::Parquet) write_parquet(*result, sink);
      if (format == Format::Arrow) {
        duckdb::ArrowArrayStreamWrapper stream;
        fill_arrow_stream(result, stream.arrow_array_stream);
        write_arrow_file(stream.arrow_array_stream, sink);
      }
      if (format != Format::Json) return;
      while (const Chunk chunk = result->next())
        sink(json_lines(result->connection().context(), result->names(), *chunk));
    });
  } catch (const Error& error) {
    result->abandon(error);
    // The first failure is the cause; Arrow passes on only its text.
    throw result->failure().value_or(error);
  }
  return result->rows();
}

void export_result(const std::shared_ptr<Result>& result, ArrowArrayStream& out) {
  result->claim();
  fill_arrow_stream(result, out);
}

}  // namespace stipule::db
