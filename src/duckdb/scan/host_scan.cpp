// `stipule_host(n)`: the rows of a TableSource, which is opened for each scan with only the columns that it needs.
#include "duckdb/scan/host_scan.hpp"

#include "base/strings.hpp"
#include "duckdb/scan/arrow_input.hpp"
#include "duckdb/scan/input_readers.hpp"
#include "duckdb/value_conversion.hpp"

namespace stipule::db {
namespace {

struct BoundHostTable {
  FileSet set;
  LogicalTypes types;     // The types of the columns, the constants and the row number.
  NameList source_names;  // What the source calls each column.
};

struct HostBindData : duckdb::TableFunctionData {
  std::shared_ptr<const BoundHostTable> table;
};

struct HostGlobalState : duckdb::GlobalTableFunctionState {
  std::shared_ptr<ArrowInput> input;
  duckdb::unique_ptr<duckdb::ArrowArrayStreamWrapper> stream;  // Null once it has ended.
  duckdb::ArrowTableSchema schema;
  duckdb::vector<duckdb::column_t> projected;
  duckdb::vector<duckdb::column_t> in_stream;  // The stream's position for each projected column that the source gives.
  std::mutex mutex;
  std::int64_t rows = 0;
  idx_t batches = 0;

  idx_t MaxThreads() const override { return MAX_THREADS; }
};

struct HostLocalState : duckdb::LocalTableFunctionState {
  explicit HostLocalState(ClientContext& context) : arrow(duckdb::make_uniq<duckdb::ArrowArrayWrapper>(), context) {}

  duckdb::ArrowScanLocalState arrow;
  DataChunk source_rows;
  std::int64_t first_row = 0;
};

std::shared_ptr<ArrowInput> open_host_stream(const TableSource& source,
                                             const std::optional<std::vector<std::string>>& columns) {
  ArrowArrayStream stream{};
  source.open(columns, &stream);
  return adopt_arrow_stream(&stream);
}

// What the host throws may quote a hidden row.
template <class Work>
auto concealing_errors(ClientContext& context, const FileSet& set, const Work& work) {
  return Connection::of(context).in_callback([&] {
    try {
      return work();
    } catch (const std::exception& exception) {
      if (!set.concealed_error.empty()) throw caller_error(ErrorCode::InvalidState, set.concealed_error);
      fail_state("the bound table cannot be read: {}", base::printable(duckdb::ErrorData(exception).RawMessage()));
    }
  });
}

duckdb::unique_ptr<duckdb::FunctionData> bind_host_scan(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                                        LogicalTypes& types, NameList& names) {
  auto bound = duckdb::make_uniq<HostBindData>();
  bound->table = Connection::of(context).object<const BoundHostTable>(input.inputs[0]);
  types = bound->table->types;
  for (const cel::Field& field : bound->table->set.columns) names.push_back(field.name);
  for (const cel::Field& field : bound->table->set.constants) names.push_back(field.name);
  names.emplace_back(kRowNumber);
  return bound;
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> init_host_scan(ClientContext& context,
                                                                    duckdb::TableFunctionInitInput& input) {
  const BoundHostTable& table = *input.bind_data->Cast<HostBindData>().table;
  auto scan = duckdb::make_uniq<HostGlobalState>();
  scan->projected = input.column_ids;
  std::vector<std::string> names;
  for (const duckdb::column_t column : scan->projected) {
    if (column < table.source_names.size()) names.push_back(table.source_names[column]);
  }
  concealing_errors(context, table.set, [&] {
    // Rows are counted by any one column.
    const auto requested = names.empty() && !table.source_names.empty() ? std::vector{table.source_names[0]} : names;
    scan->input = open_host_stream(*table.set.files[0].location.host, requested);
    duckdb::ArrowTableFunction::PopulateArrowTableSchema(context, scan->schema, scan->input->schema_to_read());
    const NameList& stream_names = scan->schema.GetNames();
    for (const std::string& name : names) {
      if (!base::contains(stream_names, name)) fail_state("it no longer gives the column `{}`", name);
      scan->in_stream.push_back(static_cast<idx_t>(std::ranges::find(stream_names, name) - stream_names.begin()));
    }
    scan->stream = scan->input->take_stream();
  });
  return scan;
}

duckdb::unique_ptr<duckdb::LocalTableFunctionState> init_host_thread(duckdb::ExecutionContext& context,
                                                                     duckdb::TableFunctionInitInput& /*input*/,
                                                                     duckdb::GlobalTableFunctionState* global) {
  auto& scan = global->Cast<HostGlobalState>();
  auto batch = duckdb::make_uniq<HostLocalState>(context.client);
  batch->arrow.column_ids = scan.in_stream;
  LogicalTypes types;
  for (const duckdb::column_t column : scan.in_stream) types.push_back(scan.schema.GetTypes()[column]);
  if (!types.empty()) batch->source_rows.Initialize(context.client, types);
  return batch;
}

bool take_batch(HostGlobalState& scan, HostLocalState& batch, std::int64_t rows_when_bound) {
  const std::scoped_lock lock(scan.mutex);
  if (!scan.stream) return false;
  batch.arrow.Reset();
  batch.arrow.chunk = scan.stream->GetNextChunk();
  const ArrowArray& rows = batch.arrow.chunk->arrow_array;
  if (rows.release == nullptr) scan.stream.reset();
  batch.arrow.batch_index = scan.batches++;
  batch.first_row = std::exchange(scan.rows, scan.rows + (scan.stream ? rows.length : 0));
  if (scan.stream ? scan.rows > rows_when_bound : scan.rows < rows_when_bound)
    fail_state("it no longer has the rows that it was bound with; bind it again");
  return scan.stream != nullptr;
}

void fill_from_host(ClientContext& context, const BoundHostTable& table, HostGlobalState& scan, HostLocalState& batch,
                    DataChunk& output) {
  const ScanFile& file = table.set.files[0];
  const auto rows_left = [&] {
    const ArrowArray& rows = batch.arrow.chunk->arrow_array;
    return rows.release == nullptr ? 0 : static_cast<idx_t>(rows.length) - batch.arrow.chunk_offset;
  };
  while (rows_left() == 0) {
    if (!take_batch(scan, batch, file.rows)) return;
  }
  const idx_t count = std::min<idx_t>(STANDARD_VECTOR_SIZE, rows_left());
  if (!scan.in_stream.empty()) {
    batch.source_rows.Reset();
    batch.source_rows.SetCardinality(count);
    duckdb::ArrowTableFunction::ArrowToDuckDB(batch.arrow, scan.schema.GetColumns(), batch.source_rows, false);
  }
  for (idx_t i = 0, next_source = 0; i < scan.projected.size(); ++i) {
    const idx_t constant = scan.projected[i] - table.source_names.size();
    Vector& column = output.data[i];
    if (scan.projected[i] < table.source_names.size()) {
      duckdb::VectorOperations::Cast(context, batch.source_rows.data[next_source++], column, count, true);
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

void scan_host(ClientContext& context, duckdb::TableFunctionInput& input, DataChunk& output) {
  const BoundHostTable& table = *input.bind_data->Cast<HostBindData>().table;
  concealing_errors(context, table.set, [&] {
    fill_from_host(context, table, input.global_state->Cast<HostGlobalState>(),
                   input.local_state->Cast<HostLocalState>(), output);
  });
  if (auto& counters = Connection::of(context).counters)
    counters->rows_scanned += static_cast<std::int64_t>(output.size());
}

}  // namespace

void register_host_scan(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction function("stipule_host", {LogicalType::BIGINT}, scan_host, bind_host_scan, init_host_scan,
                                 init_host_thread);
  function.projection_pushdown = true;
  function.get_partition_data = [](ClientContext&, duckdb::TableFunctionGetPartitionInput& input) {
    return duckdb::OperatorPartitionData(input.local_state->Cast<HostLocalState>().arrow.batch_index);
  };
  function.cardinality = [](ClientContext&, const duckdb::FunctionData* data) {
    return duckdb::make_uniq<duckdb::NodeStatistics>(
        static_cast<idx_t>(data->Cast<HostBindData>().table->set.files[0].rows));
  };
  loader.RegisterFunction(function);
}

std::string host_table(const Session& session, FileSet files) {
  Connection& connection = *session.connection();
  const auto table = std::make_shared<BoundHostTable>(std::move(files));
  const base::FileLocation& location = table->set.files[0].location;
  connection.translating_errors([&] {
    for (const cel::Field& field : table->set.columns) {
      const auto is_same = [&](const base::FieldId& source_field) {
        return base::lower(source_field.name) == base::lower(field.name);
      };
      const auto source_field = std::ranges::find_if(*location.fields, is_same);
      table->source_names.push_back(source_field == location.fields->end() ? field.name : source_field->name);
      table->types.push_back(connection.stored_type(field.type));
    }
    for (const cel::Field& field : table->set.constants) table->types.push_back(connection.stored_type(field.type));
  });
  table->types.emplace_back(LogicalType::BIGINT);
  return fmt::format("stipule_host({})", connection.register_object<const BoundHostTable>(table));
}

InputColumns host_columns(const Session& session, const TableSource& source) {
  return arrow_columns(session, *open_host_stream(source, std::nullopt));
}

ParquetSummary inspect_host(const Session& session, const TableSource& source) {
  const InputColumns found = host_columns(session, source);
  if (found.columns.empty()) fail_state("the bound table has no columns");
  ParquetSummary summary{found.columns, found.untyped};
  session.connection()->translating_errors([&] {
    const auto stream = open_host_stream(source, std::vector{found.columns[0].name})->take_stream();
    for (auto batch = stream->GetNextChunk(); batch->arrow_array.release != nullptr; batch = stream->GetNextChunk()) {
      session.check_limits();
      summary.rows += batch->arrow_array.length;
    }
  });
  return summary;
}

}  // namespace stipule::db
