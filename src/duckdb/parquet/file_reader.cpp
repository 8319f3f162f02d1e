#include "duckdb/parquet/file_reader.hpp"

#include <duckdb/common/arrow/arrow_wrapper.hpp>
#include <duckdb/common/local_file_system.hpp>

#include "base/json.hpp"
#include "base/strings.hpp"
#include "duckdb/arrow_plugin.hpp"
#include "duckdb/parquet/field_ids.hpp"
#include "duckdb/scan/input_source.hpp"
#include "duckdb/scan/relocating_file_system.hpp"
#include "duckdb/scan/ranged_files.hpp"
#include "duckdb/scan/remote_errors.hpp"
#include "duckdb/scan/input_readers.hpp"
#include "duckdb/value_conversion.hpp"
#include "duckdb/parquet/parquet_schema.hpp"

namespace stipule::db {
namespace {

using duckdb::ParquetColumnSchema;

thread_local std::int64_t bytes_read_by_thread = 0;

class CountingFileSystem : public duckdb::LocalFileSystem {
 public:
  using LocalFileSystem::Read;
  void Read(duckdb::FileHandle& handle, void* buffer, std::int64_t size, idx_t location) override {
    LocalFileSystem::Read(handle, buffer, size, location);
    bytes_read_by_thread += size;
  }

  // The cache that S3 turns on must keep nothing of a local file, whose own tag can miss a change.
  std::string GetVersionTag(duckdb::FileHandle& /*handle*/) override { return std::to_string(++openings_); }

 private:
  std::atomic<std::uint64_t> openings_ = 0;
};

template <class Work>
auto counting_reads(Connection& connection, const Work& work) {
  const std::int64_t before = bytes_read_by_thread;
  auto result = work();
  if (connection.counters) connection.counters->bytes_read += bytes_read_by_thread - before;
  return result;
}

duckdb::ParquetOptions reading_options(ClientContext& context) {
  duckdb::ParquetOptions options(context);
  // Without this, a row group's bounds leave out its NaNs, and a filter may be skipped for the whole group.
  options.can_have_nan = true;
  return options;
}

// DuckDB cuts nanoseconds of a zoned instant, or of a time of day, to microseconds, and a cast from zoneless time would
// keep filters from the scan.
void retype(ParquetColumnSchema& column) {
  const LogicalTypeId id = column.type.id();
  if (base::is_any_of(id, LogicalTypeId::TIMESTAMP, LogicalTypeId::TIMESTAMP_TZ)) {
    const bool nanos = column.type_info == duckdb::ParquetExtraTypeInfo::UNIT_NS;
    column.type = nanos ? LogicalType::TIMESTAMP_NS : LogicalType::TIMESTAMP_TZ;
  } else if (id == LogicalTypeId::TIME && column.type_info == duckdb::ParquetExtraTypeInfo::UNIT_NS) {
    column.type = LogicalType::TIME_NS;
  } else if (column.type.IsJSONType()) {
    column.type = LogicalType::VARCHAR;
  } else if (id == LogicalTypeId::DOUBLE && column.type_info == duckdb::ParquetExtraTypeInfo::DECIMAL_BYTE_ARRAY) {
    throw duckdb::InvalidInputException("the decimal column \"%s\" has more than 38 digits", column.name);
  } else if (id == LogicalTypeId::LIST && column.children.size() == 1) {
    retype(column.children[0]);
    column.type = LogicalType::LIST(column.children[0].type);
  } else if (id == LogicalTypeId::STRUCT) {
    auto members = duckdb::StructType::GetChildTypes(column.type);
    for (idx_t i = 0; i < members.size(); ++i) {
      retype(column.children.at(i));
      members[i].second = column.children[i].type;
    }
    column.type = LogicalType::STRUCT(std::move(members));
  }
}

// A Bloom filter goes by a value's bits, so it would skip rows that hold the other zero, or another NaN.
void forget_filters_of_floats(const duckdb_parquet::FileMetaData& footer) {
  // The footer is this reader's own, since DuckDB's cache of them is off.
  for (auto& group : const_cast<duckdb_parquet::FileMetaData&>(footer).row_groups) {
    for (auto& chunk : group.columns) {
      if (base::is_any_of(chunk.meta_data.type, duckdb_parquet::Type::FLOAT, duckdb_parquet::Type::DOUBLE))
        chunk.meta_data.__isset.bloom_filter_offset = false;
    }
  }
}

[[noreturn]] void fail_file(Connection& connection, const std::string& path, const std::string& concealed_error,
                            const std::exception& exception) {
  const duckdb::ErrorData error(exception);
  if (base::is_any_of(error.Type(), duckdb::ExceptionType::INTERRUPT, duckdb::ExceptionType::OUT_OF_MEMORY))
    error.Throw();
  connection.called_back([&] {
    fail_if_store_failed(path, error);
    if (!concealed_error.empty()) throw Error(ErrorKind::Invalid, concealed_error);
    fail_invalid("`{}` cannot be read as Parquet: {}", base::printable(path),
                 base::printable(base::split(error.RawMessage(), '\n')[0]));
  });
  std::terminate();
}

std::int64_t bytes_in(Vector& vector, idx_t count) {
  const duckdb::PhysicalType type = vector.GetType().InternalType();
  auto bytes = static_cast<std::int64_t>(duckdb::GetTypeIdSize(type) * count);
  if (type == duckdb::PhysicalType::LIST) {
    return bytes + bytes_in(duckdb::ListVector::GetEntry(vector), duckdb::ListVector::GetListSize(vector));
  }
  if (type != duckdb::PhysicalType::VARCHAR) return bytes;
  duckdb::UnifiedVectorFormat format;
  vector.ToUnifiedFormat(count, format);
  for (idx_t row = 0; row < count; ++row) {
    const idx_t at = format.sel->get_index(row);
    const duckdb::string_t& text = duckdb::UnifiedVectorFormat::GetData<duckdb::string_t>(format)[at];
    if (format.validity.RowIsValid(at) && !text.IsInlined()) bytes += static_cast<std::int64_t>(text.GetSize());
  }
  return bytes;
}

bool may_hide_arrow_type(const cel::ColumnType& type) {
  using cel::Storage;
  const bool floats = type.storage == Storage::List && type.element() == cel::ColumnType::of(Storage::Float, 32);
  return floats || type == cel::ColumnType::of(Storage::Int, 64) ||
         std::ranges::any_of(type.children, may_hide_arrow_type, &cel::Field::type);
}

bool has_duration(const cel::ColumnType& type) {
  return type.storage == cel::Storage::Duration || std::ranges::any_of(type.children, has_duration, &cel::Field::type);
}

void restore_durations(cel::Schema& columns, const std::string& encoded) {
  const auto types = nlohmann::json::parse(encoded, nullptr, false);
  for (cel::Field& column : columns) {
    if (!types.contains(column.name) || !types.at(column.name).is_string()) continue;
    const auto type = cel::ColumnType::parse_stored(types.at(column.name).get<std::string>());
    if (type && cel::stored_sql_type(*type) == cel::stored_sql_type(column.type)) column.type = *type;
  }
}

void refine_from_arrow(cel::Schema& columns, const std::string& encoded) {
  if (std::ranges::none_of(columns, may_hide_arrow_type, &cel::Field::type)) return;
  duckdb::ArrowSchemaWrapper arrow;
  if (!decode_arrow_schema(encoded, arrow.arrow_schema) || arrow.arrow_schema.n_children != std::ssize(columns)) return;
  for (std::size_t i = 0; i < columns.size(); ++i) refine(columns[i].type, *arrow.arrow_schema.children[i]);
}

}  // namespace

duckdb::unique_ptr<duckdb::FileSystem> counting_file_system() {
  return duckdb::make_uniq<RelocatingFileSystem>(duckdb::make_uniq<CountingFileSystem>());
}

duckdb::shared_ptr<FileReader> FileReader::open(ClientContext& context, const base::Place& place,
                                                const std::string& concealed_error) {
  try {
    return counting_reads(Connection::of(context),
                          [&] { return duckdb::make_shared_ptr<FileReader>(context, place, concealed_error); });
  } catch (const std::exception& exception) {
    fail_file(Connection::of(context), place.path, concealed_error, exception);
  }
}

FileReader::FileReader(ClientContext& context, const base::Place& place, std::string concealed_error)
    : ParquetReader(context, open_file_info(place), reading_options(context)),
      relocate_(place.relocate),
      connection_(Connection::of(context)),
      concealed_error_(std::move(concealed_error)) {
  forget_filters_of_floats(*GetFileMetadata());
  if (place.fields) name_by_ids(*root_schema, *GetFileMetadata(), *place.fields);
  for (idx_t i = 0; i < columns.size(); ++i) {
    ParquetColumnSchema& column = root_schema->children.at(i);
    retype(column);
    if (place.fields || column.type != columns[i].type) {
      columns[i] = duckdb::MultiFileColumnDefinition::CreateFromNameAndType(column.name, column.type);
    }
  }
}

void FileReader::fail_reading(const std::exception& exception) const {
  fail_file(connection_, file.path, concealed_error_, exception);
}

void FileReader::PrepareScan(ClientContext& context, duckdb::GlobalTableFunctionState& global,
                             duckdb::LocalTableFunctionState& local) {
  try {
    ParquetReader::PrepareScan(context, global, local);
  } catch (const std::exception& exception) {
    fail_reading(exception);
  }
}

duckdb::AsyncResult FileReader::Scan(ClientContext& context, duckdb::GlobalTableFunctionState& global,
                                     duckdb::LocalTableFunctionState& local, DataChunk& chunk) {
  try {
    duckdb::AsyncResult result =
        counting_reads(connection_, [&] { return ParquetReader::Scan(context, global, local, chunk); });
    const bool finished = result.GetResultType() == duckdb::AsyncResultType::FINISHED;
    if (connection_.counters) count(local, chunk, finished, *connection_.counters);
    return result;
  } catch (const std::exception& exception) {
    fail_reading(exception);
  }
}

void FileReader::count(const duckdb::LocalTableFunctionState& local, DataChunk& chunk, bool finished,
                       ScanCounters& counters) {
  counters.rows_scanned += static_cast<std::int64_t>(chunk.size());
  if (chunk.size() > 0) {
    for (Vector& column : chunk.data) counters.scanned_bytes += bytes_in(column, chunk.size());
  }
  // A row group takes one step to enter and one to leave, so a group with no more was skipped.
  const std::scoped_lock lock(mutex_);
  int& steps = ++steps_in_group_[&local];
  if (finished && std::exchange(steps, 0) == 2) ++counters.row_groups_pruned;
}

std::string encode_durations(const cel::Schema& columns) {
  base::Json types;
  for (const cel::Field& column : columns) {
    if (has_duration(column.type)) types[column.name] = column.type.name();
  }
  return types.is_null() ? "" : base::compact(types);
}

ParquetFacts inspect_parquet(const Session& session, const base::Path& path, const std::string& concealed_error) {
  return inspect_place(session, is_ranged(path.string()) ? path : base::resolved(path), concealed_error);
}

ParquetFacts inspect_place(const Session& session, const base::Place& place, const std::string& concealed_error) {
  if (place.host) return inspect_host(session, *place.host);
  Connection& connection = *session.connection();
  return connection.guarded([&] {
    const auto reader = FileReader::open(connection.context(), place, concealed_error);
    const duckdb_parquet::FileMetaData& footer = *reader->GetFileMetadata();
    ParquetFacts facts{.rows = footer.num_rows};
    for (idx_t i = 0; i < reader->columns.size(); ++i) {
      // DuckDB renames a column whose name repeats another's, which would hide that it does.
      const auto& written = footer.schema.at(reader->root_schema->children[i].schema_index.IsValid()
                                                 ? reader->root_schema->children[i].schema_index.GetIndex()
                                                 : 0);
      const auto& column = reader->columns[i];
      const bool renamed = !place.fields && !column.type.IsNested() && column.name.starts_with(written.name + "_");
      facts.columns.push_back({renamed ? written.name : column.name, column_type_of(column.type)});
      if (column.type.id() == LogicalTypeId::SQLNULL) facts.untyped.push_back(column.name);
    }
    for (const auto& entry : footer.key_value_metadata) {
      if (entry.key == kArrowSchemaKey) refine_from_arrow(facts.columns, entry.value);
      if (entry.key == kDurationsKey) restore_durations(facts.columns, entry.value);
      if (entry.key == kContractHashKey) facts.contract_hash = entry.value;
    }
    const auto is_dropped = [&](const std::string& name) { return place.fields && name.starts_with(kDroppedColumn); };
    std::erase_if(facts.columns, [&](const cel::Field& column) { return is_dropped(column.name); });
    std::erase_if(facts.untyped, is_dropped);
    return facts;
  });
}

}  // namespace stipule::db
