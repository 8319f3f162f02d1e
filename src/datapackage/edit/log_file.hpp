// The edit log's Parquet file, and the undo information in its rows.
#pragma once

#include "datapackage/edit/undo_record.hpp"

namespace stipule::edit {

// One row of the log. Rows that another program wrote are kept unchanged.
struct LogRow {
  std::optional<std::string> session_id;
  std::int64_t edit_index = 0;
  std::string op;
  std::string table;
  std::string payload_json;
  std::string metadata_json;
  std::string rollback_json;
  std::int64_t rows_added = 0;
  std::int64_t rows_removed = 0;
  std::int64_t rows_changed = 0;
  std::string applied_at;
};

// An entry's state before a rollback renumbered its rows.
struct EntryVersion {
  std::int64_t until = 0;
  text::RowPositions rows;
  std::int64_t rows_before = 0;
  std::int64_t rows_after = 0;
  Names digests;
};

// The contents of the `rollback_json` column.
struct UndoInfo {
  UndoRecord record;
  std::int64_t applied_at = 0;
  bool was_dirty = false;
  // The table's digests after the edit. Empty if the table's next edit is known to have followed directly.
  Names digests;
  std::int64_t undone_at = 0;
  std::vector<EntryVersion> versions;
};

std::string encode_undo_info(const UndoInfo& undo_info);
// Returns nothing if another program wrote the row.
std::optional<UndoInfo> decode_undo_info(const LogRow& row, const base::Path& path);

// The log's rows in memory. It holds a lock against other writers until it is destroyed.
class LogFile {
 public:
  explicit LogFile(const base::Path& path);

  // Replaces the file atomically.
  void save() const;

  std::vector<LogRow> rows;

 private:
  base::Path path_;
  base::File lock_;
};

}  // namespace stipule::edit
