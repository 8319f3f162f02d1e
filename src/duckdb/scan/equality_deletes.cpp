#include "duckdb/scan/equality_deletes.hpp"

#include "base/lru_cache.hpp"
#include "base/strings.hpp"
#include "duckdb/functions/row_bitmap.hpp"
#include "duckdb/parquet/parquet_footer.hpp"

namespace stipule::db {
namespace {

using base::FieldId;

constexpr std::size_t kMatchesCacheBytes = std::size_t{64} << 20U;
constexpr const char* kSequenceColumn = "_stipule_sequence";
constexpr const char* kMemberColumn = "_stipule_member";

// The threads of a scan ask for one group's at once, and the first finds them for all.
struct Matches {
  mutable std::timed_mutex mutex;
  mutable std::optional<std::map<std::size_t, RowBitmap>> by_member;
};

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
  for (auto [file, sequence_number] : keys.key_files) {
    file.fields = keys.fields;
    ParquetSummary footer = inspect_file(session, file);
    std::erase_if(footer.columns, [&](const cel::Field& column) { return !footer.stored_names.contains(column.name); });
    if (!has_fields(footer.columns, *keys.fields))
      fail_state("the equality delete file `{}` lacks a column that it deletes by", base::printable(file.path));
  }
}

std::string table_of_keys(const Session& session, const base::EqualityDeletes& keys,
                          const std::vector<base::SequencedFile>& files) {
  const auto number = cel::ColumnType::of(cel::ColumnKind::Int, 64);
  FileSet set{.constants = {{kSequenceColumn, number}, {kMemberColumn, number}}};
  for (const FieldId& field : *keys.fields)
    set.columns.push_back({field.name, cel::ColumnType::parse_stored(field.type).value()});
  for (auto [location, sequence_number] : files) {
    location.fields = keys.fields;
    set.files.push_back({.location = std::move(location),
                         .constants = {std::to_string(sequence_number), std::to_string(set.files.size())}});
  }
  return session.table(std::move(set));
}

std::map<std::size_t, RowBitmap> find_matches(const Session& session, const base::EqualityGroup& group) {
  std::map<std::size_t, RowBitmap> found;
  for (const base::EqualityDeletes& keys : group.list()) {
    require_keys(session, keys);
    std::vector<std::string> tests = {fmt::format("t.{0} < d.{0}", kSequenceColumn)};
    add_key_tests(*keys.fields, "", tests);
    const std::string sql = fmt::format("SELECT t.{}, t.{} FROM {} AS t SEMI JOIN {} AS d ON {}", kMemberColumn,
                                        kRowNumber, table_of_keys(session, keys, keys.data_files),
                                        table_of_keys(session, keys, keys.key_files), fmt::join(tests, " AND "));
    for (const auto& [member, rows] : mark_rows(session, sql)) found[member].add(rows);
  }
  return found;
}

}  // namespace

void mark_equality_deletes(const Connection& connection, const base::EqualityGroup& group,
                           const base::RowDeletes::Mark& mark) {
  static auto* const cache = new base::LruCache<Matches>(kMatchesCacheBytes);
  static std::mutex cache_mutex;
  std::unique_lock cache_lock(cache_mutex);
  auto matches = cache->find(group.key);
  if (!matches) cache->insert(group.key, matches = std::make_shared<const Matches>(), 0);
  cache_lock.unlock();

  std::unique_lock lock(matches->mutex, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::milliseconds(50))) connection.check_limits();
  if (!matches->by_member) {
    std::size_t bytes = 0;
    for (const auto& [member, rows] : matches->by_member.emplace(find_matches(connection.nested_session(), group)))
      bytes += rows.bits.size() / 8;
    // A group is kept however large it is, or else each of its files would find it again.
    cache->insert(group.key, matches, std::min(bytes, kMatchesCacheBytes / 2));
  }
  lock.unlock();
  const auto own = matches->by_member->find(group.member);
  for (std::size_t row = 0; own != matches->by_member->end() && row < own->second.bits.size(); ++row) {
    if (own->second.bits[row]) mark(row);
  }
}

}  // namespace stipule::db
