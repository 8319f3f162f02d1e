#include "duckdb/scan/feed.hpp"

#include "base/clock.hpp"
#include "duckdb/scan/batch_scan.hpp"
#include "duckdb/parquet/parquet_file.hpp"

namespace stipule::db {
namespace {

// Small enough for a tight memory limit.
constexpr idx_t kWrittenGroupRows = 32'768;

template <class T, class Convert>
void fill_as(Vector& vector, const text::Column& column, std::size_t rows, const Convert& convert) {
  T* const out = duckdb::FlatVector::GetData<T>(vector);
  for (std::size_t row = 0; row < rows; ++row) {
    if (column.states[row] == text::CellState::Good) {
      out[row] = convert(row);
    } else {
      duckdb::FlatVector::SetNull(vector, row, true);
    }
  }
}

duckdb::string_t held_in(Vector& vector, std::string_view text) {
  return duckdb::StringVector::AddStringOrBlob(vector, {text.data(), static_cast<std::uint32_t>(text.size())});
}

void fill(Vector& vector, const text::Column& column, std::size_t rows) {
  const std::vector<text::Value>& values = column.values;
  switch (vector.GetType().id()) {
    case LogicalTypeId::VARCHAR:
      return fill_as<duckdb::string_t>(vector, column, rows,
                                       [&](auto row) { return held_in(vector, column.texts[row]); });
    case LogicalTypeId::BOOLEAN:
      return fill_as<bool>(vector, column, rows, [&](auto row) { return values[row].whole != 0; });
    case LogicalTypeId::DOUBLE:
      return fill_as<double>(vector, column, rows, [&](auto row) { return values[row].real; });
    case LogicalTypeId::DATE:
      return fill_as<std::int32_t>(vector, column, rows,
                                   [&](auto row) { return static_cast<std::int32_t>(values[row].whole); });
    case LogicalTypeId::TIME:
      return fill_as<std::int64_t>(vector, column, rows, [&](auto row) {
        return (values[row].whole + base::kMicrosPerDay) % base::kMicrosPerDay;
      });
    case LogicalTypeId::INTERVAL:
      return fill_as<duckdb::interval_t>(vector, column, rows, [&](auto row) {
        const std::int64_t micros = values[row].whole;
        return duckdb::interval_t{static_cast<std::int32_t>(values[row].real),
                                  static_cast<std::int32_t>(micros / base::kMicrosPerDay),
                                  micros % base::kMicrosPerDay};
      });
    default: return fill_as<std::int64_t>(vector, column, rows, [&](auto row) { return values[row].whole; });
  }
}

Names names_of(const std::vector<FedColumn>& columns) {
  Names names;
  for (const FedColumn& column : columns) names.push_back(column.name);
  return names;
}

LogicalTypes types_of(Connection& connection, const std::vector<FedColumn>& columns) {
  LogicalTypes types;
  for (const FedColumn& column : columns) types.push_back(connection.type_named(column.type));
  return types;
}

}  // namespace

std::string feed_table(const Session& session, const std::vector<FedColumn>& columns, std::int64_t rough_rows,
                       std::function<Feed()> open) {
  const LogicalTypes types = types_of(*session.connection(), columns);
  return batch_table(*session.connection(), names_of(columns), types, rough_rows, [types, open = std::move(open)] {
    const Feed feed = open();
    const auto for_thread = [types, feed]() -> NextBatch {
      return [types, next = feed.for_thread()](DataChunk& chunk) -> std::optional<std::size_t> {
        const std::optional<Piece> piece = next();
        if (!piece) return std::nullopt;
        make_room(chunk, types, piece->rows);
        for (std::size_t i = 0; i < types.size(); ++i) fill(chunk.data[i], piece->columns[i], piece->rows);
        return piece->number;
      };
    };
    return BatchScan{for_thread, feed.fraction_read};
  });
}

struct RowWriter::State {
  State(const Session& session, const std::vector<FedColumn>& columns, ByteSink sink)
      : connection(session.connection()),
        group(duckdb::Allocator::DefaultAllocator(), types_of(*connection, columns)),
        file(*connection, names_of(columns), group.Types(), {}, std::move(sink)) {
    group.InitializeScanChunk(chunk);
  }

  void flush(idx_t fewest) {
    group.Append(chunk);
    chunk.Reset();
    if (group.Count() < fewest) return;
    file.append(file.encode(group));
    group.Reset();
  }

  std::shared_ptr<Connection> connection;
  duckdb::ColumnDataCollection group;
  ParquetFile file;
  DataChunk chunk;
};

RowWriter::RowWriter(const Session& session, const std::vector<FedColumn>& columns, ByteSink sink)
    : state_(
          session.connection()->guarded([&] { return std::make_shared<State>(session, columns, std::move(sink)); })) {}

void RowWriter::add(std::initializer_list<Cell> row) {
  DataChunk& chunk = state_->chunk;
  const idx_t at = chunk.size();
  Vector* vector = chunk.data.data();
  for (const Cell& cell : row) {
    if (const auto* text = std::get_if<std::string_view>(&cell)) {
      duckdb::FlatVector::GetData<duckdb::string_t>(*vector)[at] = held_in(*vector, *text);
    } else if (const auto* number = std::get_if<std::int64_t>(&cell)) {
      duckdb::FlatVector::GetData<std::int64_t>(*vector)[at] = *number;
    } else {
      duckdb::FlatVector::SetNull(*vector, at, true);
    }
    ++vector;
  }
  chunk.SetCardinality(at + 1);
  if (chunk.size() == STANDARD_VECTOR_SIZE) state_->connection->guarded([&] { state_->flush(kWrittenGroupRows); });
}

void RowWriter::finish() {
  state_->connection->guarded([&] {
    state_->flush(1);
    state_->file.finish();
  });
}

}  // namespace stipule::db
