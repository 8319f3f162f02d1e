#include "duckdb/result/result.hpp"

#include <set>

#include <duckdb/common/arrow/arrow_wrapper.hpp>
#include <duckdb/main/stream_query_result.hpp>

#include "duckdb/cache/cached_scan.hpp"
#include "duckdb/result/result_limiter.hpp"
#include "duckdb/workarounds/stream_errors.hpp"

namespace stipule::db {
namespace {

constexpr std::int64_t kRowsReadAhead = 32'768;

}  // namespace

std::vector<Column> public_columns(const cel::Schema& schema) {
  std::vector<Column> columns;
  columns.reserve(schema.size());
  for (const cel::Field& field : schema) columns.push_back({field.name, field.type.name(), field.type.arrow_name()});
  return columns;
}

NameList distinct_names(NameList names) {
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
    if (source_) abandon(Error(ErrorCode::Cancelled, "the result was dropped before its last row"));
  } catch (const std::exception&) {
    return;  // A destructor has no caller to report to.
  }
}

ChunkSource scan_collection(std::shared_ptr<duckdb::ColumnDataCollection> rows) {
  struct CollectionScan {
    std::shared_ptr<duckdb::ColumnDataCollection> rows;
    duckdb::ColumnDataScanState state;
  };
  const auto scan = std::make_shared<CollectionScan>(std::move(rows));
  scan->rows->InitializeScan(scan->state, duckdb::ColumnDataScanProperties::DISALLOW_ZERO_COPY);
  return [scan] {
    auto chunk = duckdb::make_uniq<DataChunk>();
    scan->rows->InitializeScanChunk(*chunk);
    return scan->rows->Scan(scan->state, *chunk) ? std::move(chunk) : nullptr;
  };
}

ChunkSource rows_of(std::shared_ptr<Connection> connection, Plan plan) {
  if (needs_no_scheduler(*plan)) return run_without_scheduler(std::move(connection), std::move(plan));
  struct PlanExecution {
    std::shared_ptr<Connection> connection;
    Plan plan;
    duckdb::unique_ptr<duckdb::QueryResult> rows;
  };
  return [run = std::make_shared<PlanExecution>(std::move(connection), std::move(plan))] {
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
  const std::shared_ptr<duckdb::ColumnDataCollection> shared(rows.release());
  return std::make_shared<Result>(std::move(connection), std::move(declared), shared->Types(), scan_collection(shared));
}

std::shared_ptr<Result> Result::of_plan(const std::shared_ptr<Connection>& connection, cel::Schema declared,
                                        LogicalTypes types, Plan plan) {
  return std::make_shared<Result>(connection, std::move(declared), std::move(types),
                                  rows_of(connection, std::move(plan)));
}

NameList Result::names() const {
  NameList names;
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
    connection_->translating_errors([&] {
      Chunk chunk = source_();
      if (!chunk) {
        if (observer_) observer_->finished(rows_, hash_ ? hash_->hex() : "");
        source_ = nullptr;
        return;
      }
      rows_ += static_cast<std::int64_t>(chunk->size());
      if (limiter_ && rows_ > limiter_->limits().hashed_rows) hash_.reset();
      if (hash_) hash_->add(json_lines(*this, *chunk));
      ready_.push_back({std::move(chunk), limiter_ ? limiter_->last_chunk_bytes() : std::nullopt});
    });
  } catch (const Error& error) {
    abandon(error);
    throw;
  }
}

void Result::start(std::shared_ptr<QueryObserver> observer, bool hashed, std::shared_ptr<const ResultLimiter> limiter) {
  limiter_ = std::move(limiter);
  observer_ = std::move(observer);
  if (hashed) hash_.emplace();
  for (std::int64_t bytes = 0; source_ && rows_ < kRowsReadAhead && bytes < kMaxBufferedBytes;) {
    read_ahead();
    if (source_) bytes += ready_.back().measure();
  }
  if (source_ && observer_) observer_->streaming_started();
}

void Result::claim() {
  if (std::exchange(claimed_, true)) fail_for_caller(ErrorCode::InvalidRequest, "these rows have already been taken");
}

void throw_if_failed(const Result& result) {
  if (const auto& failure = result.failure()) throw Error(*failure);
}

std::int64_t Result::BufferedChunk::measure() {
  if (!bytes) bytes = min_serialized_bytes(*chunk, kMaxBufferedBytes);
  return *bytes;
}

Chunk Result::next(std::int64_t* bytes) {
  throw_if_failed(*this);
  if (ready_.empty() && source_) read_ahead();
  if (ready_.empty()) return nullptr;
  if (bytes != nullptr) *bytes = ready_.front().measure();
  Chunk chunk = std::move(ready_.front().chunk);
  ready_.pop_front();
  return chunk;
}

const std::vector<Column>& columns_of(const Result& result) { return result.columns(); }

std::int64_t write_result(const std::shared_ptr<Result>& result, Format format, const ByteSink& sink,
                          std::int64_t max_workbook_bytes) {
  consume(*result, [&] {
    if (format == Format::Table) write_table(*result, sink);
    if (format == Format::Parquet) write_parquet(*result, sink);
    if (format == Format::Csv) write_delimited(*result, ',', sink);
    if (format == Format::Tsv) write_delimited(*result, '\t', sink);
    if (format == Format::Xlsx) write_workbook(*result, sink, max_workbook_bytes);
    if (format == Format::Arrow) {
      duckdb::ArrowArrayStreamWrapper stream;
      fill_arrow_stream(result, stream.arrow_array_stream);
      write_arrow_file(stream.arrow_array_stream, sink);
    }
    if (format != Format::Json) return;
    while (const Chunk chunk = result->next()) sink(json_lines(*result, *chunk));
  });
  return result->rows();
}

void stream_result(const std::shared_ptr<Result>& result, const ByteSink& sink) {
  consume(*result, [&] {
    duckdb::ArrowArrayStreamWrapper stream;
    fill_arrow_stream(result, stream.arrow_array_stream, true);
    write_arrow_stream(stream.arrow_array_stream, sink);
  });
}

std::shared_ptr<Result> no_rows(const Session& session, const cel::Schema& schema) {
  Connection& connection = *session.connection();
  LogicalTypes types;
  for (const cel::Field& field : schema)
    types.push_back(
        connection.translating_errors([&] { return connection.parse_type(cel::exposed_sql_type(field.type)); }));
  return std::make_shared<Result>(session.connection(), schema, types, nullptr);
}

void export_result(const std::shared_ptr<Result>& result, ArrowArrayStream& out) {
  result->claim();
  fill_arrow_stream(result, out);
}

}  // namespace stipule::db
