#include "duckdb/parquet/file_reader.hpp"

#include "base/strings.hpp"
#include "duckdb/parquet/field_ids.hpp"
#include "duckdb/parquet/parquet_scan.hpp"
#include "duckdb/parquet/workarounds/float_bloom_filters.hpp"
#include "duckdb/scan/counting_file_system.hpp"
#include "duckdb/scan/input_source.hpp"
#include "duckdb/scan/object_files.hpp"
#include "duckdb/scan/remote_errors.hpp"
#include "duckdb/value_conversion.hpp"

namespace stipule::db {
namespace {

using duckdb::ParquetColumnSchema;

template <class Work>
auto counting_reads(Connection& connection, const Work& work) {
  const std::int64_t before = bytes_read_by_this_thread();
  auto result = work();
  if (connection.counters) connection.counters->bytes_read += bytes_read_by_this_thread() - before;
  return result;
}

duckdb::ParquetOptions reader_options(ClientContext& context) {
  duckdb::ParquetOptions options(context);
  // Without this, a row group's bounds leave out its NaNs, and a filter may be skipped for the whole group.
  options.can_have_nan = true;
  return options;
}

// DuckDB cuts nanoseconds of a zoned instant, or of a time of day, to microseconds.
cel::ColumnType stored_leaf_type(const ParquetColumnSchema& leaf) {
  using enum duckdb::ParquetExtraTypeInfo;
  const LogicalTypeId id = leaf.type.id();
  if (id == LogicalTypeId::DOUBLE && leaf.type_info == DECIMAL_BYTE_ARRAY)
    throw duckdb::InvalidInputException("the decimal column \"%s\" has more than 38 digits", leaf.name);
  if (id == LogicalTypeId::TIME && leaf.type_info == UNIT_NS) return column_type_of(LogicalType::TIME_NS);
  cel::ColumnType type = column_type_of(leaf.type);
  if (type.kind != cel::ColumnKind::Timestamp) return type;
  type.scale = leaf.type_info == UNIT_NS ? 9 : 6;
  type.is_zoneless = id != LogicalTypeId::TIMESTAMP_TZ && leaf.type_info != IMPALA_TIMESTAMP;
  return type;
}

// Gives the column's type in the file, and sets the one that it is read as. A cast in place of the labels that `wanted`
// has would keep filters from the scan.
cel::ColumnType set_read_type(Connection& connection, ParquetColumnSchema& column, const cel::ColumnType* wanted) {
  if (!base::is_any_of(column.type.id(), LogicalTypeId::LIST, LogicalTypeId::STRUCT, LogicalTypeId::MAP)) {
    cel::ColumnType stored = stored_leaf_type(column);
    if (stored.kind == cel::ColumnKind::Timestamp || is_nanosecond_time(stored) ||
        (stored.is_text() && column.type.id() == LogicalTypeId::VARCHAR))
      column.type = connection.stored_type(cel::with_declared_labels(stored, wanted));
    return stored;
  }
  cel::ColumnType stored = column_type_of(column.type);
  ParquetColumnSchema& parent = column.type.id() == LogicalTypeId::MAP ? column.children.at(0) : column;
  for (std::size_t i = 0; i < stored.children.size(); ++i) {
    cel::Field& child = stored.children[i];
    const cel::Field* match = wanted != nullptr ? cel::find_column(wanted->children, child.name) : nullptr;
    child.type = set_read_type(connection, parent.children.at(i), match != nullptr ? &match->type : nullptr);
  }
  if (&parent != &column) retype_from_children(parent);
  retype_from_children(column);
  return stored;
}

[[noreturn]] void fail_file(Connection& connection, const std::string& path, const std::string& concealed_error,
                            const std::exception& exception) {
  const duckdb::ErrorData error(exception);
  if (base::is_any_of(error.Type(), duckdb::ExceptionType::INTERRUPT, duckdb::ExceptionType::OUT_OF_MEMORY))
    error.Throw();
  connection.in_callback([&] {
    fail_if_store_failed(path, error);
    const std::string cause = fmt::format("`{}` cannot be read as Parquet: {}", base::printable(path),
                                          base::printable(base::split(error.RawMessage(), '\n')[0]));
    if (!concealed_error.empty())
      throw caller_error(ErrorCode::InvalidState, concealed_error, {.operator_detail = cause});
    throw Error(ErrorCode::InvalidInput, cause);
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

}  // namespace

duckdb::shared_ptr<ParquetFileReader> ParquetFileReader::open(ClientContext& context,
                                                              const base::FileLocation& location,
                                                              const std::string& concealed_error,
                                                              const cel::Schema& wanted) {
  Connection& connection = Connection::of(context);
  duckdb::shared_ptr<ParquetFileReader> reader;
  try {
    reader = counting_reads(connection, [&] {
      return duckdb::make_shared_ptr<ParquetFileReader>(context, location, concealed_error, wanted);
    });
  } catch (const std::exception& exception) {
    fail_file(connection, location.path, concealed_error, exception);
  }
  if (!location.deletes) return reader;
  reader->deleted_ = connection.in_callback([&] {
    try {
      return concealing(concealed_error,
                        [&] { return DeletedRows::of(connection, location, reader->GetFileMetadata()->num_rows); });
    } catch (const Error&) {
      // The nested session's own error would give the time that was left, and not the limit.
      connection.check_limits();
      throw;
    }
  });
  return reader;
}

ParquetFileReader::ParquetFileReader(ClientContext& context, const base::FileLocation& location,
                                     std::string concealed_error, const cel::Schema& wanted)
    : ParquetReader(context, open_file_info(context, location), reader_options(context)),
      connection_(Connection::of(context)),
      concealed_error_(std::move(concealed_error)) {
  ignore_float_bloom_filters(*GetFileMetadata());
  stored_names_ = base::pluck(columns, &duckdb::MultiFileColumnDefinition::name);
  if (location.fields) name_by_ids(*root_schema, *GetFileMetadata(), *location.fields);
  for (idx_t i = 0; i < columns.size(); ++i) {
    ParquetColumnSchema& column = root_schema->children.at(i);
    const cel::Field* match = cel::find_column(wanted, column.name);
    stored_types_.push_back(set_read_type(connection_, column, match != nullptr ? &match->type : nullptr));
    if (location.fields || column.type != columns[i].type) {
      columns[i] = duckdb::MultiFileColumnDefinition::CreateFromNameAndType(column.name, column.type);
    }
  }
}

// DuckDB's own hook for deletes runs before the filters, which then lose their fast paths on dictionaries. Filters that
// reach a scan cannot fail, so it does no harm that they see a deleted row.
void ParquetFileReader::prepare_deletes() {
  if (deleted_rows() == 0) return;
  row_number_column_ = column_ids.size();
  column_ids.push_back(duckdb::MultiFileLocalColumnId(columns.size()));
  column_indexes.emplace_back(columns.size());
  columns.emplace_back(std::string(kRowNumber), LogicalType::BIGINT);
  AddVirtualColumn(duckdb::MultiFileReader::COLUMN_IDENTIFIER_FILE_ROW_NUMBER);
}

void ParquetFileReader::fail_reading(const std::exception& exception) const {
  fail_file(connection_, file.path, concealed_error_, exception);
}

void ParquetFileReader::PrepareScan(ClientContext& context, duckdb::GlobalTableFunctionState& global,
                                    duckdb::LocalTableFunctionState& local) {
  try {
    ParquetReader::PrepareScan(context, global, local);
  } catch (const std::exception& exception) {
    fail_reading(exception);
  }
}

duckdb::AsyncResult ParquetFileReader::Scan(ClientContext& context, duckdb::GlobalTableFunctionState& global,
                                            duckdb::LocalTableFunctionState& local, DataChunk& chunk) {
  try {
    duckdb::AsyncResult result =
        counting_reads(connection_, [&] { return ParquetReader::Scan(context, global, local, chunk); });
    if (deleted_rows() > 0 && chunk.size() > 0) deleted_->remove_from(chunk, chunk.data.at(row_number_column_.value()));
    const bool finished = result.GetResultType() == duckdb::AsyncResultType::FINISHED;
    if (connection_.counters) count(local, chunk, finished, *connection_.counters);
    return result;
  } catch (const std::exception& exception) {
    fail_reading(exception);
  }
}

void ParquetFileReader::count(const duckdb::LocalTableFunctionState& local, DataChunk& chunk, bool finished,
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

duckdb::shared_ptr<duckdb::BaseFileReader> open_parquet_reader(ClientContext& context,
                                                               const base::FileLocation& location, const FileSet& set) {
  return ParquetFileReader::open(context, location, set.concealed_error, set.columns);
}

void prepare_parquet_deletes(duckdb::BaseFileReader& reader) { reader.Cast<ParquetFileReader>().prepare_deletes(); }

void fail_parquet_read(duckdb::BaseFileReader& reader, const std::exception& exception) {
  reader.Cast<ParquetFileReader>().fail_reading(exception);
}

}  // namespace stipule::db
