#include "datapackage/edit/log_file.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "duckdb/scan/feed.hpp"

namespace stipule::edit {
namespace {

using base::Json;

constexpr int kLogFormat = 1;
constexpr std::size_t kMaxEntryBytes = std::size_t{1} << 30U;

const std::vector<db::FeedColumn>& log_columns() {
  static const std::vector<db::FeedColumn> columns = {
      {"session_id", "VARCHAR"},    {"edit_index", "BIGINT"},    {"op", "VARCHAR"},
      {"table", "VARCHAR"},         {"payload_json", "VARCHAR"}, {"metadata_json", "VARCHAR"},
      {"rollback_json", "VARCHAR"}, {"rows_added", "BIGINT"},    {"rows_removed", "BIGINT"},
      {"rows_changed", "BIGINT"},   {"applied_at", "VARCHAR"}};
  return columns;
}

// The lock is on the folder, since each change replaces the file.
base::File lock_beside(const base::Path& path) {
  base::make_folders(path.parent_path());
  return base::File::open_locked(path.parent_path());
}

std::vector<LogRow> read_log_rows(const base::Path& path) {
  const db::Session session = datapackage::shared_backend()->session();
  const std::string table = db::parquet_table(session, path);
  if (base::pluck(db::columns_of(session, "FROM " + table), &db::TypedColumn::name) !=
      base::pluck(log_columns(), &db::FeedColumn::name))
    fail_state("it does not have the columns of one");
  Names values;
  for (const db::FeedColumn& column : log_columns())
    values.push_back(fmt::format("#{}::{}", values.size() + 1, column.type));
  std::vector<LogRow> rows;
  for (const auto& cells : session.run(fmt::format("SELECT {} FROM {}", fmt::join(values, ", "), table))) {
    const auto text = [&](std::size_t i) { return cells[i].is_null() ? "" : cells[i].text(); };
    const auto count = [&](std::size_t i) { return cells[i].is_null() ? 0 : cells[i].integer(); };
    rows.push_back({cells[0].is_null() ? std::nullopt : std::optional(text(0)), count(1), text(2), text(3), text(4),
                    text(5), text(6), count(7), count(8), count(9), text(10)});
  }
  return rows;
}

}  // namespace

std::string encode_undo_info(const UndoInfo& undo_info) {
  Json json = {{"stipule_format", kLogFormat},       {"_pre_edit_dirty", undo_info.was_dirty},
               {"applied_at", undo_info.applied_at}, {"undone_at", undo_info.undone_at},
               {"digests", undo_info.digests},       {"edit", to_json(undo_info.record)}};
  Json& versions = json["pasts"] = Json::array();
  for (const EntryVersion& version : undo_info.versions)
    versions.push_back(
        Json::array({version.until, version.rows, version.rows_before, version.rows_after, version.digests}));
  // Parquet has no checksum, and a changed byte here would come back as a wrong row.
  json["sha256"] = base::sha256_hex(base::compact_json(json));
  std::string text = base::compact_json(json);
  if (text.size() > kMaxEntryBytes)
    fail(ErrorCode::Limit, "the rows that one edit changed are past the log's limit of {} GiB", kMaxEntryBytes >> 30U);
  return text;
}

std::optional<UndoInfo> decode_undo_info(const LogRow& row, const base::Path& path) {
  if (!row.rollback_json.starts_with(R"({"stipule_format")")) return std::nullopt;
  return base::decode_checked(path, [&] {
    Json json = datapackage::parse_document(row.rollback_json, "an entry");
    if (json.at("stipule_format") != kLogFormat) throw base::NewerFormatError(path, json.at("stipule_format"));
    const std::string checksum = json.at("sha256");
    json.erase("sha256");
    if (checksum != base::sha256_hex(base::compact_json(json)))
      base::fail_damaged(path, "an entry's checksum is wrong");
    UndoInfo undo_info{undo_record_from(json.at("edit")), json.at("applied_at"), json.at("_pre_edit_dirty"),
                       json.at("digests"), json.at("undone_at")};
    for (const Json& version : json.at("pasts"))
      undo_info.versions.push_back({version.at(0), version.at(1), version.at(2), version.at(3), version.at(4)});
    return undo_info;
  });
}

LogFile::LogFile(const base::Path& path) : path_(base::canonical_path(path)), lock_(lock_beside(path_)) {
  if (!base::exists(path_)) return;
  try {
    rows = read_log_rows(path_);
  } catch (const Error& error) {
    fail_state("`{}` is no edit log, and is left as it is: {}", base::printable(path.string()), error.what());
  }
}

void LogFile::save() const {
  base::save_output(path_, [&](base::File& file) {
    db::ParquetRowWriter writer(datapackage::shared_backend()->session(), log_columns(),
                                [&](std::string_view bytes) { file.write(bytes); });
    for (const LogRow& row : rows) {
      writer.add({row.session_id ? db::ParquetRowWriter::Cell(*row.session_id) : db::ParquetRowWriter::Cell(),
                  row.edit_index, row.op, row.table, row.payload_json, row.metadata_json, row.rollback_json,
                  row.rows_added, row.rows_removed, row.rows_changed, row.applied_at});
    }
    writer.finish();
  });
}

}  // namespace stipule::edit
