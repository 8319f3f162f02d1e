#include "duckdb/scan/in_memory_table.hpp"

#include <set>

#include <duckdb/function/table/arrow.hpp>
#include <duckdb/main/database_manager.hpp>

#include "base/strings.hpp"
#include "duckdb/result/result.hpp"
#include "duckdb/scan/batch_scan.hpp"

namespace stipule::db {

struct HeldRows {
  std::vector<TypedColumn> columns;
  LogicalTypes types;
  std::vector<Chunk> chunks;
  std::int64_t rows = 0;
};

namespace {

// DuckDB holds zoned times and durations in microseconds.
bool loses_nanoseconds(const ArrowSchema& schema, const ArrowArray& array) {
  for (std::int64_t i = 0; i < schema.n_children; ++i) {
    if (loses_nanoseconds(*schema.children[i], *array.children[i])) return true;
  }
  if (schema.dictionary != nullptr) return loses_nanoseconds(*schema.dictionary, *array.dictionary);
  const std::string_view format = schema.format;
  if (format != "tDn" && (!format.starts_with("tsn:") || format == "tsn:")) return false;
  const auto* valid = static_cast<const std::uint8_t*>(array.buffers[0]);
  const auto* values = static_cast<const std::int64_t*>(array.buffers[1]);
  for (std::int64_t row = array.offset; row < array.offset + array.length; ++row) {
    if ((valid == nullptr || ((valid[row / 8] >> (row % 8)) & 1) != 0) && values[row] % 1000 != 0) return true;
  }
  return false;
}

// A column of nothing but nulls has no type that SQL could keep.
LogicalType held_type(const LogicalType& type) {
  return duckdb::TypeVisitor::VisitReplace(type, [](const LogicalType& part) {
    return part.id() == LogicalTypeId::SQLNULL ? LogicalType(LogicalType::VARCHAR) : part;
  });
}

void hold_batch(ClientContext& context, duckdb::ArrowTableSchema& table,
                duckdb::unique_ptr<duckdb::ArrowArrayWrapper> batch, HeldRows& held) {
  const auto length = static_cast<idx_t>(batch->arrow_array.length);
  duckdb::ArrowScanLocalState scan(std::move(batch), context);
  for (; scan.chunk_offset < length; scan.chunk_offset += held.chunks.back()->size()) {
    const idx_t rows = std::min<idx_t>(length - scan.chunk_offset, STANDARD_VECTOR_SIZE);
    DataChunk read;
    make_room(read, table.GetTypes(), rows);
    duckdb::ArrowTableFunction::ArrowToDuckDB(scan, table.GetColumns(), read, false);
    DataChunk& copy = *held.chunks.emplace_back(duckdb::make_uniq<DataChunk>());
    make_room(copy, held.types, rows);
    for (idx_t i = 0; i < held.types.size(); ++i) {
      Vector typed(held.types[i], rows);
      duckdb::VectorOperations::Cast(context, read.data[i], typed, rows);
      duckdb::VectorOperations::Copy(typed, copy.data[i], rows, 0, 0);
    }
  }
  held.rows += static_cast<std::int64_t>(length);
}

Names names_of(const std::vector<TypedColumn>& columns) {
  Names names;
  for (const TypedColumn& column : columns) names.push_back(column.name);
  return names;
}

void refer_to(DataChunk& rows, DataChunk& chunk) {
  rows.InitializeEmpty(chunk.GetTypes());
  rows.Reference(chunk);
}

}  // namespace

std::shared_ptr<const HeldRows> hold_arrow(const Session& session, ArrowArrayStream* stream) {
  if (stream == nullptr || stream->release == nullptr) fail_invalid("the Arrow stream is null or already released");
  duckdb::ArrowArrayStreamWrapper source;
  source.arrow_array_stream = *stream;
  stream->release = nullptr;
  Connection& connection = *session.connection();
  return connection.guarded([&] {
    duckdb::ArrowSchemaWrapper wrapper;
    source.GetSchema(wrapper);
    const ArrowSchema& schema = wrapper.arrow_schema;
    if (std::string_view(schema.format) != "+s" || schema.n_children == 0) fail_invalid("a table needs a column");
    duckdb::ArrowTableSchema table;
    duckdb::ArrowTableFunction::PopulateArrowTableSchema(connection.context(), table, schema);
    auto held = std::make_shared<HeldRows>();
    std::set<std::string> seen;
    for (const LogicalType& type : table.GetTypes()) {
      const char* given = schema.children[held->types.size()]->name;
      const std::string name = given == nullptr ? "" : given;
      if (name.empty() || !seen.insert(base::lower(name)).second)
        fail_invalid("each column needs a name of its own, letter case aside, and `{}` is none", base::excerpt(name));
      held->types.push_back(held_type(type));
      held->columns.push_back({name});
    }
    for (auto batch = source.GetNextChunk(); batch->arrow_array.release != nullptr; batch = source.GetNextChunk()) {
      connection.check_limits();
      for (std::size_t i = 0; i < held->columns.size(); ++i) {
        if (!loses_nanoseconds(*schema.children[i], *batch->arrow_array.children[i])) continue;
        fail_invalid("`{}` has nanoseconds, which a zoned time or a duration cannot hold; round it to microseconds",
                     base::excerpt(held->columns[i].name));
      }
      auto owned = duckdb::make_uniq<duckdb::ArrowArrayWrapper>(std::move(*batch));
      hold_batch(connection.context(), table, std::move(owned), *held);
    }
    return held;
  });
}

std::shared_ptr<const HeldRows> hold_rows(const Session& session, const std::string& sql) {
  const std::shared_ptr<Result> rows = rows_of(session, sql);
  auto held = std::make_shared<HeldRows>(columns_of(session, sql), rows->types());
  session.connection()->guarded([&] {
    while (const Chunk chunk = rows->next()) {
      DataChunk& copy = *held->chunks.emplace_back(duckdb::make_uniq<DataChunk>());
      make_room(copy, held->types, chunk->size());
      for (idx_t i = 0; i < held->types.size(); ++i)
        duckdb::VectorOperations::Copy(chunk->data[i], copy.data[i], chunk->size(), 0, 0);
    }
  });
  held->rows = rows->rows();
  return held;
}

std::int64_t row_count(const HeldRows& rows) { return rows.rows; }

std::string held_query(const Session& session, const std::shared_ptr<const HeldRows>& rows) {
  return "FROM " + batch_table(*session.connection(), names_of(rows->columns), rows->types, rows->rows, [rows] {
           const auto taken = std::make_shared<std::atomic<std::size_t>>(0);
           const NextBatch next = [rows, taken](DataChunk& out) -> std::optional<std::size_t> {
             const std::size_t number = (*taken)++;
             if (number >= rows->chunks.size()) return std::nullopt;
             refer_to(out, *rows->chunks[number]);
             return number;
           };
           const auto fraction = [rows, taken] {
             return std::min(1.0, static_cast<double>(*taken) / static_cast<double>(rows->chunks.size() + 1));
           };
           return BatchScan{[next] { return NextBatch(next); }, fraction};
         });
}

std::string piped_query(const Session& session, const std::vector<TypedColumn>& columns,
                        std::function<std::shared_ptr<Result>()> open) {
  struct Pipe {
    std::shared_ptr<Result> rows;
    std::mutex mutex;
    std::size_t taken = 0;
  };
  Connection& connection = *session.connection();
  LogicalTypes types;
  for (const TypedColumn& column : columns) types.push_back(connection.type_named(column.sql_type));
  return "FROM " + batch_table(connection, names_of(columns), types, 0, [open = std::move(open)] {
           const NextBatch next = [pipe =
                                       std::make_shared<Pipe>(open())](DataChunk& out) -> std::optional<std::size_t> {
             const std::scoped_lock lock(pipe->mutex);
             const Chunk chunk = pipe->rows->next();
             if (!chunk) return std::nullopt;
             refer_to(out, *chunk);
             return pipe->taken++;
           };
           return BatchScan{[next] { return NextBatch(next); }, [] { return 0.0; }};
         });
}

bool has_database(const Session& session, const std::string& name) {
  ClientContext& context = session.connection()->context();
  return duckdb::DatabaseManager::Get(context).GetDatabase(context, name) != nullptr;
}

}  // namespace stipule::db
