#include "duckdb/scan/deleted_rows.hpp"

#include "base/lru_cache.hpp"
#include "base/row_deletes.hpp"
#include "base/strings.hpp"
#include "duckdb/functions/row_bitmap.hpp"
#include "duckdb/parquet/parquet_footer.hpp"

namespace stipule::db {
namespace {

using base::FieldId;
using base::FileLocation;

constexpr std::size_t kDeletedRowsCacheBytes = std::size_t{64} << 20U;

std::string table_of_files(const Session& session, const cel::Schema& columns, std::vector<FileLocation> files,
                           const std::shared_ptr<const std::vector<FieldId>>& fields) {
  FileSet set{.columns = columns};
  for (FileLocation& file : files) {
    file.fields = fields;
    file.deletes = nullptr;
    file.bounds = nullptr;
    set.files.push_back({std::move(file)});
  }
  return session.table(std::move(set));
}

std::string position_deletes_sql(const Session& session, const base::RowDeletes& deletes) {
  const cel::Schema columns = {{"file_path", cel::ColumnType::of(cel::ColumnKind::Utf8)},
                               {"pos", cel::ColumnType::of(cel::ColumnKind::Int, 64)}};
  return fmt::format("SELECT CAST(0 AS BIGINT), coalesce(pos, -1) FROM {} WHERE file_path = {}",
                     table_of_files(session, columns, deletes.position_files, nullptr),
                     cel::SqlWriter(session.constants()).constant(cel::TypeKind::String, {deletes.listed_as}));
}

void add_key_tests(const std::vector<FieldId>& fields, const std::string& parent, std::vector<std::string>& tests) {
  for (const FieldId& field : fields) {
    const std::string path = parent + "." + cel::quote_name(field.name);
    add_key_tests(field.children, path, tests);
    if (field.children.empty()) tests.push_back(fmt::format("t{0} IS NOT DISTINCT FROM d{0}", path));
  }
}

bool has_fields(const cel::Schema& stored, const std::vector<FieldId>& fields) {
  return std::ranges::all_of(fields, [&](const FieldId& field) {
    const cel::Field* column = cel::find_column(stored, field.name);
    return column != nullptr && has_fields(column->type.children, field.children);
  });
}

// A key that is missing would be read as null, and so the rows that it is meant to delete would be served.
void require_keys(const Session& session, const base::EqualityDeletes& keys) {
  for (FileLocation file : keys.files) {
    file.fields = keys.fields;
    ParquetSummary footer = inspect_file(session, file);
    std::erase_if(footer.columns, [&](const cel::Field& column) { return !footer.stored_names.contains(column.name); });
    if (!has_fields(footer.columns, *keys.fields))
      fail_state("the equality delete file `{}` lacks a column that it deletes by", base::printable(file.path));
  }
}

std::string equality_deletes_sql(const Session& session, FileLocation data, const base::EqualityDeletes& keys) {
  require_keys(session, keys);
  data.partition = keys.partition;
  cel::Schema columns;
  for (const FieldId& field : *keys.fields)
    columns.push_back({field.name, cel::ColumnType::parse_stored(field.type).value()});
  std::vector<std::string> tests;
  add_key_tests(*keys.fields, "", tests);
  return fmt::format("SELECT CAST(0 AS BIGINT), t.{} FROM {} AS t SEMI JOIN {} AS d ON {}", kRowNumber,
                     table_of_files(session, columns, {data}, keys.fields),
                     table_of_files(session, columns, keys.files, keys.fields), fmt::join(tests, " AND "));
}

}  // namespace

std::shared_ptr<const DeletedRows> DeletedRows::of(const Connection& connection, const FileLocation& location,
                                                   std::int64_t rows) {
  static auto* const cache = new base::LruCache<DeletedRows>(kDeletedRowsCacheBytes);
  const std::string key = fmt::format("{} {} {}", location.deletes->key, rows, location.path);
  if (auto known = cache->find(key)) return known;
  const auto deleted = std::make_shared<DeletedRows>(rows);
  deleted->resolve(connection, location);
  cache->insert(key, deleted, deleted->words_.capacity() * sizeof(std::uint64_t));
  return deleted;
}

void DeletedRows::resolve(const Connection& connection, const FileLocation& location) {
  const auto mark = [&](std::uint64_t row) {
    if (row >= rows_) fail_state("the table deletes a row past the end of `{}`", base::printable(location.path));
    if (contains(row)) return;
    if (row / 64 >= words_.size()) words_.resize((row / 64) + 1);
    words_[row / 64] |= std::uint64_t{1} << (row % 64);
    ++count_;
  };
  const base::RowDeletes& deletes = *location.deletes;
  if (deletes.read_vector) deletes.read_vector(mark);
  if (deletes.position_files.empty() && deletes.equality.empty()) return;
  const Session session = connection.nested_session();
  const auto mark_each = [&](const std::string& sql) {
    for_each_pair(session, sql,
                  [&](std::int64_t /*file*/, std::int64_t row) { mark(static_cast<std::uint64_t>(row)); });
  };
  if (!deletes.position_files.empty()) mark_each(position_deletes_sql(session, deletes));
  for (const base::EqualityDeletes& keys : deletes.equality) mark_each(equality_deletes_sql(session, location, keys));
}

void DeletedRows::remove_from(DataChunk& chunk, Vector& positions) const {
  const idx_t size = chunk.size();
  duckdb::UnifiedVectorFormat format;
  positions.ToUnifiedFormat(size, format);
  const auto* rows = duckdb::UnifiedVectorFormat::GetData<std::int64_t>(format);
  duckdb::SelectionVector live(size);
  idx_t kept = 0;
  for (idx_t i = 0; i < size; ++i) {
    live.set_index(kept, i);
    kept += contains(static_cast<std::uint64_t>(rows[format.sel->get_index(i)])) ? 0 : 1;
  }
  if (kept < size) chunk.Slice(live, kept);
}

}  // namespace stipule::db
