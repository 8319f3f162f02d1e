#include "duckdb/scan/batch_scan.hpp"

namespace stipule::db {
namespace {

struct Table {
  Names names;
  LogicalTypes types;
  std::int64_t rough_rows = 0;
  std::function<BatchScan()> open;
};

struct Bound : duckdb::TableFunctionData {
  std::shared_ptr<const Table> table;
};

struct Reading : duckdb::GlobalTableFunctionState {
  BatchScan scan;
  std::atomic<double> fraction = 0;

  idx_t MaxThreads() const override { return MAX_THREADS; }
};

struct Place : duckdb::LocalTableFunctionState {
  NextBatch next;
  DataChunk rows;
  idx_t taken = 0;
  std::size_t batch = 0;
};

duckdb::unique_ptr<duckdb::FunctionData> bind(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                              LogicalTypes& types, Names& names) {
  auto bound = duckdb::make_uniq<Bound>();
  bound->table = Connection::of(context).offered<const Table>(input.inputs[0]);
  names = bound->table->names;
  types = bound->table->types;
  return bound;
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> start(ClientContext& context,
                                                           duckdb::TableFunctionInitInput& input) {
  auto reading = duckdb::make_uniq<Reading>();
  reading->scan = Connection::of(context).called_back(input.bind_data->Cast<Bound>().table->open);
  return reading;
}

duckdb::unique_ptr<duckdb::LocalTableFunctionState> start_thread(duckdb::ExecutionContext& /*context*/,
                                                                 duckdb::TableFunctionInitInput& /*input*/,
                                                                 duckdb::GlobalTableFunctionState* reading) {
  auto place = duckdb::make_uniq<Place>();
  place->next = reading->Cast<Reading>().scan.for_thread();
  return place;
}

void scan(ClientContext& context, duckdb::TableFunctionInput& input, DataChunk& output) {
  auto& reading = input.global_state->Cast<Reading>();
  auto& place = input.local_state->Cast<Place>();
  Connection& connection = Connection::of(context);
  while (place.taken == place.rows.size()) {
    place.rows.Destroy();
    place.taken = 0;
    const auto batch = connection.called_back([&] {
      connection.check_limits();
      return place.next(place.rows);
    });
    if (!batch) return;
    place.batch = *batch;
    reading.fraction = reading.scan.fraction_read();
  }
  const idx_t end = std::min<idx_t>(place.taken + STANDARD_VECTOR_SIZE, place.rows.size());
  for (idx_t i = 0; i < output.ColumnCount(); ++i) output.data[i].Slice(place.rows.data[i], place.taken, end);
  output.SetCardinality(end - std::exchange(place.taken, end));
}

}  // namespace

void register_batch_scan(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction function("stipule_batches", {LogicalType::BIGINT}, scan, bind, start, start_thread);
  function.get_partition_data = [](ClientContext&, duckdb::TableFunctionGetPartitionInput& input) {
    return duckdb::OperatorPartitionData(input.local_state->Cast<Place>().batch);
  };
  function.cardinality = [](ClientContext&, const duckdb::FunctionData* data) {
    return duckdb::make_uniq<duckdb::NodeStatistics>(static_cast<idx_t>(data->Cast<Bound>().table->rough_rows));
  };
  function.table_scan_progress = [](ClientContext&, const duckdb::FunctionData*,
                                    const duckdb::GlobalTableFunctionState* state) {
    return 100 * state->Cast<Reading>().fraction;
  };
  loader.RegisterFunction(function);
}

std::string batch_table(Connection& connection, Names names, LogicalTypes types, std::int64_t rough_rows,
                        std::function<BatchScan()> open) {
  const auto table = std::make_shared<const Table>(std::move(names), std::move(types), rough_rows, std::move(open));
  return fmt::format("stipule_batches({})", connection.offer(table));
}

void make_room(DataChunk& chunk, const LogicalTypes& types, std::size_t rows) {
  chunk.Initialize(duckdb::Allocator::DefaultAllocator(), types, std::max<idx_t>(rows, 1));
  chunk.SetCardinality(rows);
}

}  // namespace stipule::db
