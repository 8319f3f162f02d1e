#include "duckdb/scan/deleted_rows.hpp"

#include "base/lru_cache.hpp"
#include "base/row_deletes.hpp"
#include "base/strings.hpp"
#include "duckdb/scan/equality_deletes.hpp"

namespace stipule::db {
namespace {

using base::FileLocation;

constexpr std::size_t kDeletedRowsCacheBytes = std::size_t{64} << 20U;

std::string position_deletes_sql(const Session& session, const base::RowDeletes& deletes) {
  FileSet set{.columns = {{"file_path", cel::ColumnType::of(cel::ColumnKind::Utf8)},
                          {"pos", cel::ColumnType::of(cel::ColumnKind::Int, 64)}}};
  for (const FileLocation& file : deletes.position_files) set.files.push_back({file});
  return fmt::format("SELECT CAST(0 AS BIGINT), coalesce(pos, -1) FROM {} WHERE file_path = {}",
                     session.table(std::move(set)),
                     cel::SqlWriter(session.constants()).constant(cel::TypeKind::String, {deletes.listed_as}));
}

}  // namespace

std::shared_ptr<const DeletedRows> DeletedRows::of(const Connection& connection, const FileLocation& location,
                                                   std::int64_t rows) {
  static auto* const cache = new base::LruCache<DeletedRows>(kDeletedRowsCacheBytes);
  const std::string key = fmt::format("{} {} {}", location.deletes->key, rows, location.path);
  if (auto known = cache->find(key)) return known;
  const auto deleted = std::make_shared<DeletedRows>(rows);
  deleted->resolve(connection, location);
  cache->insert(key, deleted, deleted->deleted_.bits.capacity() / 8);
  return deleted;
}

void DeletedRows::resolve(const Connection& connection, const FileLocation& location) {
  const auto mark = [&](std::uint64_t row) {
    if (row >= rows_) fail_state("the table deletes a row past the end of `{}`", base::printable(location.path));
    deleted_.mark(static_cast<std::int64_t>(row));
  };
  const base::RowDeletes& deletes = *location.deletes;
  if (deletes.read_vector) deletes.read_vector(mark);
  if (deletes.equality) mark_equality_deletes(connection, *deletes.equality, mark);
  if (deletes.position_files.empty()) return;
  const Session session = connection.nested_session();
  for_each_pair(session, position_deletes_sql(session, deletes),
                [&](std::int64_t /*file*/, std::int64_t row) { mark(static_cast<std::uint64_t>(row)); });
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
