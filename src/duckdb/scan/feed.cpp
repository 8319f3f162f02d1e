#include "duckdb/scan/feed.hpp"

#include "base/clock.hpp"
#include "base/fail.hpp"
#include "duckdb/parquet/parquet_file.hpp"
#include "duckdb/scan/batch_scan.hpp"
#include "duckdb/value_conversion.hpp"

namespace stipule::db {
namespace {

// A row group this small fits a tight memory limit.
constexpr idx_t kWrittenGroupRows = 32'768;

template <class T, class Convert>
void fill_as(Vector& vector, const text::ParsedColumn& column, std::size_t rows, const Convert& convert) {
  T* const out = duckdb::FlatVector::GetData<T>(vector);
  for (std::size_t row = 0; row < rows; ++row) {
    if (column.states[row] == text::CellState::Valid) {
      out[row] = convert(row);
    } else {
      duckdb::FlatVector::SetNull(vector, row, true);
    }
  }
}

duckdb::string_t add_string(Vector& vector, std::string_view text) {
  return duckdb::StringVector::AddStringOrBlob(vector, {text.data(), static_cast<std::uint32_t>(text.size())});
}

void fill_parsed(Vector& vector, const text::ParsedColumn& column, std::size_t rows, const cel::ColumnType& type) {
  for (std::size_t row = 0; row < rows; ++row) {
    if (column.states[row] != text::CellState::Valid) {
      duckdb::FlatVector::SetNull(vector, row, true);
    } else if (!parse_into(vector, row, column.texts[row], type)) {
      fail_input("a cell is no value of {}", type.name());
    }
  }
}

void fill_vector(Vector& vector, const text::ParsedColumn& column, std::size_t rows, const FeedColumn& fed) {
  if (fed.parsed_as) return fill_parsed(vector, column, rows, *fed.parsed_as);
  const std::vector<text::ParsedValue>& values = column.values;
  switch (vector.GetType().id()) {
    case LogicalTypeId::VARCHAR:
      return fill_as<duckdb::string_t>(vector, column, rows,
                                       [&](auto row) { return add_string(vector, column.texts[row]); });
    case LogicalTypeId::BOOLEAN:
      return fill_as<bool>(vector, column, rows, [&](auto row) { return values[row].integer != 0; });
    case LogicalTypeId::DOUBLE:
      return fill_as<double>(vector, column, rows, [&](auto row) { return values[row].real; });
    case LogicalTypeId::DATE:
      return fill_as<std::int32_t>(vector, column, rows,
                                   [&](auto row) { return static_cast<std::int32_t>(values[row].integer); });
    case LogicalTypeId::TIME:
      return fill_as<std::int64_t>(vector, column, rows, [&](auto row) {
        return (values[row].integer + base::kMicrosPerDay) % base::kMicrosPerDay;
      });
    case LogicalTypeId::INTERVAL:
      return fill_as<duckdb::interval_t>(vector, column, rows, [&](auto row) {
        const std::int64_t micros = values[row].integer;
        return duckdb::interval_t{static_cast<std::int32_t>(values[row].real),
                                  static_cast<std::int32_t>(micros / base::kMicrosPerDay),
                                  micros % base::kMicrosPerDay};
      });
    default: return fill_as<std::int64_t>(vector, column, rows, [&](auto row) { return values[row].integer; });
  }
}

NameList names_of(const std::vector<FeedColumn>& columns) {
  NameList names;
  for (const FeedColumn& column : columns) names.push_back(column.name);
  return names;
}

LogicalTypes types_of(Connection& connection, const std::vector<FeedColumn>& columns) {
  LogicalTypes types;
  for (const FeedColumn& column : columns) types.push_back(connection.parse_type(column.type));
  return types;
}

}  // namespace

std::string feed_table(const Session& session, const std::vector<FeedColumn>& columns, std::int64_t estimated_rows,
                       std::function<ColumnFeed()> open) {
  const LogicalTypes types = types_of(*session.connection(), columns);
  return batch_table(
      *session.connection(), names_of(columns), types, estimated_rows, [columns, types, open = std::move(open)] {
        const ColumnFeed feed = open();
        const auto for_thread = [columns, types, feed]() -> NextBatch {
          return [columns, types, next = feed.for_thread()](DataChunk& chunk) -> std::optional<std::size_t> {
            const std::optional<FeedBatch> batch = next();
            if (!batch) return std::nullopt;
            allocate_chunk(chunk, types, batch->rows);
            for (std::size_t i = 0; i < types.size(); ++i)
              fill_vector(chunk.data[i], batch->columns[i], batch->rows, columns[i]);
            return batch->number;
          };
        };
        return BatchScan{for_thread, feed.fraction_read};
      });
}

struct ParquetRowWriter::State {
  State(const Session& session, const std::vector<FeedColumn>& columns, ByteSink sink)
      : connection(session.connection()),
        group(duckdb::Allocator::DefaultAllocator(), types_of(*connection, columns)),
        file(*connection, names_of(columns), group.Types(), {}, std::move(sink)) {
    group.InitializeScanChunk(chunk);
  }

  void flush(idx_t min_rows) {
    group.Append(chunk);
    chunk.Reset();
    if (group.Count() < min_rows) return;
    file.append(file.encode(group));
    group.Reset();
  }

  std::shared_ptr<Connection> connection;
  duckdb::ColumnDataCollection group;
  ParquetFileWriter file;
  DataChunk chunk;
};

ParquetRowWriter::ParquetRowWriter(const Session& session, const std::vector<FeedColumn>& columns, ByteSink sink)
    : state_(session.connection()->translating_errors(
          [&] { return std::make_shared<State>(session, columns, std::move(sink)); })) {}

void ParquetRowWriter::add(std::initializer_list<Cell> row) {
  DataChunk& chunk = state_->chunk;
  const idx_t at = chunk.size();
  Vector* vector = chunk.data.data();
  for (const Cell& cell : row) {
    if (const auto* text = std::get_if<std::string_view>(&cell)) {
      duckdb::FlatVector::GetData<duckdb::string_t>(*vector)[at] = add_string(*vector, *text);
    } else if (const auto* number = std::get_if<std::int64_t>(&cell)) {
      duckdb::FlatVector::GetData<std::int64_t>(*vector)[at] = *number;
    } else {
      duckdb::FlatVector::SetNull(*vector, at, true);
    }
    ++vector;
  }
  chunk.SetCardinality(at + 1);
  if (chunk.size() == STANDARD_VECTOR_SIZE)
    state_->connection->translating_errors([&] { state_->flush(kWrittenGroupRows); });
}

void ParquetRowWriter::finish() {
  state_->connection->translating_errors([&] {
    state_->flush(1);
    state_->file.finish();
  });
}

}  // namespace stipule::db
