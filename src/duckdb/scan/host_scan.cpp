// `stipule_host(n)`: the rows of a TableSource, which is opened for each scan with only the columns that it needs.
#include "duckdb/scan/host_scan.hpp"

#include "base/strings.hpp"
#include "duckdb/scan/arrow_input.hpp"
#include "duckdb/scan/input_readers.hpp"
#include "duckdb/value_conversion.hpp"

namespace stipule::db {
namespace {

struct HostTable {
  FileSet set;
  LogicalTypes types;  // Of the columns, then the constants, then the row number.
  Names spellings;     // What the source calls each column.
};

struct Bound : duckdb::TableFunctionData {
  std::shared_ptr<const HostTable> table;
};

struct Scan : duckdb::GlobalTableFunctionState {
  std::shared_ptr<ArrowInput> input;
  duckdb::unique_ptr<duckdb::ArrowArrayStreamWrapper> stream;  // Null once it has ended.
  duckdb::ArrowTableSchema schema;
  duckdb::vector<duckdb::column_t> wanted;
  duckdb::vector<duckdb::column_t> in_stream;  // For each wanted column that the source gives.
  std::mutex mutex;
  std::int64_t rows = 0;
  idx_t batches = 0;

  idx_t MaxThreads() const override { return MAX_THREADS; }
};

struct Batch : duckdb::LocalTableFunctionState {
  explicit Batch(ClientContext& context) : arrow(duckdb::make_uniq<duckdb::ArrowArrayWrapper>(), context) {}

  duckdb::ArrowScanLocalState arrow;
  DataChunk given;
  std::int64_t first_row = 0;
};

std::shared_ptr<ArrowInput> open(const TableSource& source, const std::optional<std::vector<std::string>>& columns) {
  ArrowArrayStream stream{};
  source.open(columns, &stream);
  return adopt_arrow_stream(&stream);
}

// What the host throws may quote a hidden row.
template <class Work>
auto reading(ClientContext& context, const FileSet& set, const Work& work) {
  return Connection::of(context).called_back([&] {
    try {
      return work();
    } catch (const std::exception& exception) {
      if (!set.concealed_error.empty()) throw Error(ErrorKind::Invalid, set.concealed_error);
      fail_invalid("the bound table cannot be read: {}", base::printable(duckdb::ErrorData(exception).RawMessage()));
    }
  });
}

duckdb::unique_ptr<duckdb::FunctionData> bind(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                              LogicalTypes& types, Names& names) {
  auto bound = duckdb::make_uniq<Bound>();
  bound->table = Connection::of(context).offered<const HostTable>(input.inputs[0]);
  types = bound->table->types;
  for (const cel::Field& field : bound->table->set.columns) names.push_back(field.name);
  for (const cel::Field& field : bound->table->set.constants) names.push_back(field.name);
  names.emplace_back(kRowNumber);
  return bound;
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> start(ClientContext& context,
                                                           duckdb::TableFunctionInitInput& input) {
  const HostTable& table = *input.bind_data->Cast<Bound>().table;
  auto scan = duckdb::make_uniq<Scan>();
  scan->wanted = input.column_ids;
  std::vector<std::string> names;
  for (const duckdb::column_t column : scan->wanted) {
    if (column < table.spellings.size()) names.push_back(table.spellings[column]);
  }
  reading(context, table.set, [&] {
    // Rows are counted by any one column.
    const auto asked = names.empty() && !table.spellings.empty() ? std::vector{table.spellings[0]} : names;
    scan->input = open(*table.set.files[0].place.host, asked);
    duckdb::ArrowTableFunction::PopulateArrowTableSchema(context, scan->schema, scan->input->schema_to_read());
    const Names& given = scan->schema.GetNames();
    for (const std::string& name : names) {
      if (!base::contains(given, name)) fail_invalid("it no longer gives the column `{}`", name);
      scan->in_stream.push_back(static_cast<idx_t>(std::ranges::find(given, name) - given.begin()));
    }
    scan->stream = scan->input->take_stream();
  });
  return scan;
}

duckdb::unique_ptr<duckdb::LocalTableFunctionState> start_thread(duckdb::ExecutionContext& context,
                                                                 duckdb::TableFunctionInitInput& /*input*/,
                                                                 duckdb::GlobalTableFunctionState* global) {
  auto& scan = global->Cast<Scan>();
  auto batch = duckdb::make_uniq<Batch>(context.client);
  batch->arrow.column_ids = scan.in_stream;
  LogicalTypes types;
  for (const duckdb::column_t column : scan.in_stream) types.push_back(scan.schema.GetTypes()[column]);
  if (!types.empty()) batch->given.Initialize(context.client, types);
  return batch;
}

bool take_batch(Scan& scan, Batch& batch, std::int64_t rows_when_bound) {
  const std::scoped_lock lock(scan.mutex);
  if (!scan.stream) return false;
  batch.arrow.Reset();
  batch.arrow.chunk = scan.stream->GetNextChunk();
  const ArrowArray& rows = batch.arrow.chunk->arrow_array;
  if (rows.release == nullptr) scan.stream.reset();
  batch.arrow.batch_index = scan.batches++;
  batch.first_row = std::exchange(scan.rows, scan.rows + (scan.stream ? rows.length : 0));
  if (scan.stream ? scan.rows > rows_when_bound : scan.rows < rows_when_bound)
    fail_invalid("it no longer has the rows that it was bound with; bind it again");
  return scan.stream != nullptr;
}

void fill(ClientContext& context, const HostTable& table, Scan& scan, Batch& batch, DataChunk& output) {
  const DataFile& file = table.set.files[0];
  const auto rows_left = [&] {
    const ArrowArray& rows = batch.arrow.chunk->arrow_array;
    return rows.release == nullptr ? 0 : static_cast<idx_t>(rows.length) - batch.arrow.chunk_offset;
  };
  while (rows_left() == 0) {
    if (!take_batch(scan, batch, file.rows)) return;
  }
  const idx_t count = std::min<idx_t>(STANDARD_VECTOR_SIZE, rows_left());
  if (!scan.in_stream.empty()) {
    batch.given.Reset();
    batch.given.SetCardinality(count);
    duckdb::ArrowTableFunction::ArrowToDuckDB(batch.arrow, scan.schema.GetColumns(), batch.given, false);
  }
  for (idx_t i = 0, given = 0; i < scan.wanted.size(); ++i) {
    const idx_t constant = scan.wanted[i] - table.spellings.size();
    Vector& column = output.data[i];
    if (scan.wanted[i] < table.spellings.size()) {
      duckdb::VectorOperations::Cast(context, batch.given.data[given++], column, count, true);
    } else if (constant < file.constants.size()) {
      const std::optional<std::string>& text = file.constants[constant];
      column.Reference((text ? duckdb::Value(*text) : duckdb::Value()).DefaultCastAs(column.GetType()));
    } else {
      column.Sequence(batch.first_row + static_cast<std::int64_t>(batch.arrow.chunk_offset), 1, count);
      column.Flatten(count);
    }
  }
  output.SetCardinality(count);
  batch.arrow.chunk_offset += count;
}

void read(ClientContext& context, duckdb::TableFunctionInput& input, DataChunk& output) {
  const HostTable& table = *input.bind_data->Cast<Bound>().table;
  reading(context, table.set,
          [&] { fill(context, table, input.global_state->Cast<Scan>(), input.local_state->Cast<Batch>(), output); });
  if (auto& counters = Connection::of(context).counters)
    counters->rows_scanned += static_cast<std::int64_t>(output.size());
}

}  // namespace

void register_host_scan(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction function("stipule_host", {LogicalType::BIGINT}, read, bind, start, start_thread);
  function.projection_pushdown = true;
  function.get_partition_data = [](ClientContext&, duckdb::TableFunctionGetPartitionInput& input) {
    return duckdb::OperatorPartitionData(input.local_state->Cast<Batch>().arrow.batch_index);
  };
  function.cardinality = [](ClientContext&, const duckdb::FunctionData* data) {
    return duckdb::make_uniq<duckdb::NodeStatistics>(static_cast<idx_t>(data->Cast<Bound>().table->set.files[0].rows));
  };
  loader.RegisterFunction(function);
}

std::string host_table(const Session& session, FileSet files) {
  Connection& connection = *session.connection();
  const auto table = std::make_shared<HostTable>(std::move(files));
  const base::Place& place = table->set.files[0].place;
  connection.guarded([&] {
    for (const cel::Field& field : table->set.columns) {
      const auto is_same = [&](const base::FieldId& own) { return base::lower(own.name) == base::lower(field.name); };
      const auto own = std::ranges::find_if(*place.fields, is_same);
      table->spellings.push_back(own == place.fields->end() ? field.name : own->name);
      table->types.push_back(connection.stored_type(field.type));
    }
    for (const cel::Field& field : table->set.constants) table->types.push_back(connection.stored_type(field.type));
  });
  table->types.emplace_back(LogicalType::BIGINT);
  return fmt::format("stipule_host({})", connection.offer<const HostTable>(table));
}

InputColumns host_columns(const Session& session, const TableSource& source) {
  return arrow_columns(session, *open(source, std::nullopt));
}

ParquetFacts inspect_host(const Session& session, const TableSource& source) {
  const InputColumns found = host_columns(session, source);
  if (found.columns.empty()) fail_invalid("the bound table has no columns");
  ParquetFacts facts{found.columns, found.untyped};
  session.connection()->guarded([&] {
    const auto stream = open(source, std::vector{found.columns[0].name})->take_stream();
    for (auto batch = stream->GetNextChunk(); batch->arrow_array.release != nullptr; batch = stream->GetNextChunk()) {
      session.check_limits();
      facts.rows += batch->arrow_array.length;
    }
  });
  return facts;
}

}  // namespace stipule::db
