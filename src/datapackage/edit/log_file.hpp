// The edit log's Parquet file.
#pragma once

#include "datapackage/edit/undo_record.hpp"

namespace stipule::edit {

// One row. Those that another program wrote are kept as they are.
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

// An entry as it was until a rollback renumbered its rows.
struct Past {
  std::int64_t until = 0;
  text::Positions rows;
  std::int64_t rows_before = 0;
  std::int64_t rows_after = 0;
  Names digests;
};

// What `rollback_json` holds.
struct Undoing {
  Record record;
  std::int64_t applied_at = 0;
  bool was_dirty = false;
  // Of the table as the edit left it, unless the next edit of that table is known to have followed at once.
  Names digests;
  std::int64_t undone_at = 0;
  std::vector<Past> pasts;
};

std::string undoing_text(const Undoing& undoing);
// Empty if another program wrote it.
std::optional<Undoing> undoing_in(const LogRow& row, const base::Path& path);

// Holds the log against other writers, for as long as it lasts.
class LogFile {
 public:
  explicit LogFile(const base::Path& path);

  // Replaces the file whole, or leaves it as it was.
  void save() const;

  std::vector<LogRow> rows;

 private:
  base::Path path_;
  base::File lock_;
};

}  // namespace stipule::edit
