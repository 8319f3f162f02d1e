// Appends to the edit log, and rolls back the edits in it.
#include <fmt/chrono.h>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "datapackage/edit/log_file.hpp"

namespace stipule {
namespace edit {
namespace {

using datapackage::backquoted;
using datapackage::FramePtr;

// A later reader of the edited file may infer other types for undeclared columns, so that digest is returned too.
Names digests_of(const FramePtr& frame, const Control& control) {
  datapackage::StoredTable table = datapackage::as_stored(frame, control);
  Names digests = {datapackage::digest_of(table, control)};
  if (!table.resource.overlay) return digests;
  const datapackage::TableReader reader(*table.model, table.resource);
  table.resource.retypes_overlay = true;
  if (!std::ranges::all_of(reader.columns(), [](const auto& column) { return column.field_index.has_value(); }))
    digests.push_back(datapackage::digest_of(table, control));
  return digests;
}

std::string local_text(Time time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t count = seconds.time_since_epoch().count();
  std::tm local{};
  localtime_r(&count, &local);
  return fmt::format("{:%FT%T}.{:06}", local, (time - seconds).count());
}

struct LogEntry {
  LogRow* row;
  UndoInfo undo_info;
  bool is_selected = false;
  FramePtr before;
  FramePtr after;
};

// Rolls back the selected entries among one table's live entries. Later entries that are not selected survive.
class TableRollback {
 public:
  TableRollback(std::vector<LogEntry*> entries, std::int64_t now, const Control& control)
      : entries_(std::move(entries)), now_(now), control_(control) {}

  FramePtr run(FramePtr table) {
    const auto oldest = std::ranges::find_if(entries_, &LogEntry::is_selected);
    FramePtr earlier = table;
    for (auto entry = entries_.end(); entry != oldest; --entry)
      earlier = undo(**(entry - 1), earlier, entry == entries_.end());
    std::vector<LogEntry*> surviving;
    std::copy_if(oldest, entries_.end(), std::back_inserter(surviving),
                 [](LogEntry* entry) { return !entry->is_selected; });
    for (LogEntry* entry : surviving) {
      UndoInfo& info = entry->undo_info;
      info.versions.push_back({now_, info.record.rows, info.record.rows_before, info.record.rows_after, info.digests});
    }
    if (surviving.empty()) {
      table = earlier;
    } else {
      for (auto entry = entries_.end(); entry != oldest;) {
        if ((*--entry)->is_selected) table = undo_out_of_order(entry, table);
      }
    }
    // The newest surviving entry must hold the digest of the resulting table.
    for (LogEntry* entry : surviving) entry->undo_info.digests.clear();
    LogEntry* newest = surviving.empty() ? (oldest == entries_.begin() ? nullptr : *(oldest - 1)) : surviving.back();
    if (newest != nullptr && newest->undo_info.digests.empty()) newest->undo_info.digests = digests_of(table, control_);
    return table;
  }

 private:
  FramePtr undo(LogEntry& entry, const FramePtr& table, bool is_newest) const {
    const Names& digests = entry.undo_info.digests;
    if ((is_newest || !digests.empty()) && !base::contains(digests, Frame(table).digest(control_))) {
      fail_state("{} does not hold the rows that the edit of {} left, so nothing is undone",
                 backquoted(entry.row->table), backquoted(entry.row->applied_at));
    }
    entry.after = table;
    return entry.before = datapackage::overlay_frame(apply_undo(table->overlay(control_), entry.undo_info.record));
  }

  [[nodiscard]] FramePtr undo_out_of_order(std::vector<LogEntry*>::iterator entry, const FramePtr& table) const {
    UndoRecord moved = (*entry)->undo_info.record;
    for (auto later = entry + 1; later != entries_.end(); ++later) {
      if ((*later)->is_selected || commute(moved, (*later)->undo_info.record)) continue;
      fail_state("an edit of {} by the session {} rests on one that would be undone; undo that session first",
                 backquoted((*later)->row->table), backquoted((*later)->row->session_id.value_or("")));
    }
    return datapackage::overlay_frame(apply_undo(table->overlay(control_), moved));
  }

  std::vector<LogEntry*> entries_;
  std::int64_t now_;
  const Control& control_;
};

std::vector<LogEntry> entries_in(LogFile& log, const base::Path& path, const RollbackOptions& options) {
  std::vector<LogEntry> entries;
  for (LogRow& row : log.rows) {
    const bool is_of_session = !options.session_id || row.session_id == options.session_id;
    auto undo_info = decode_undo_info(row, path);
    if (!undo_info && is_of_session && !options.after)
      fail_state("another program logged the edit of {}, and it cannot be undone exactly", backquoted(row.applied_at));
    if (!undo_info) continue;
    const bool is_after_cutoff = !options.after || undo_info->applied_at > options.after->time_since_epoch().count();
    entries.push_back({&row, std::move(*undo_info), is_of_session && is_after_cutoff});
  }
  return entries;
}

// Returns false if there has been no rollback.
bool revert_last_rollback(std::vector<UndoInfo>& entries) {
  std::int64_t last = 0;
  for (const UndoInfo& entry : entries) last = std::max(last, entry.undone_at);
  for (UndoInfo& entry : entries) {
    if (entry.undone_at == last) entry.undone_at = 0;
    if (entry.versions.empty() || entry.versions.back().until != last) continue;
    const EntryVersion& version = entry.versions.back();
    std::tie(entry.record.rows, entry.record.rows_before, entry.record.rows_after, entry.digests) =
        std::tie(version.rows, version.rows_before, version.rows_after, version.digests);
    entry.versions.pop_back();
  }
  return last != 0;
}

// Rewinds the log to the last state whose digest matches the table, if there is one. The rollbacks and sessions after
// that state never reached the table's files.
void reconcile_with_table(const std::vector<LogEntry*>& entries, const std::string& digest, std::int64_t now) {
  std::vector<UndoInfo> candidates;
  candidates.reserve(entries.size());
  for (const LogEntry* entry : entries) candidates.push_back(entry->undo_info);
  const auto matches_table = [&](const UndoInfo& entry) {
    return entry.undone_at == 0 && base::contains(entry.digests, digest);
  };
  while (std::ranges::none_of(candidates, matches_table)) {
    if (!revert_last_rollback(candidates)) return;
  }
  for (auto entry = candidates.rbegin(); !matches_table(*entry); ++entry)
    entry->undone_at = entry->undone_at == 0 ? now - 1 : entry->undone_at;
  for (std::size_t i = 0; i < candidates.size(); ++i) entries[i]->undo_info = std::move(candidates[i]);
}

LoggedEdit to_logged_edit(const LogEntry& entry) {
  const LogRow& row = *entry.row;
  return {Change(std::make_shared<Change::State>(entry.before, entry.after, nullptr, entry.undo_info.record)),
          row.table,
          row.session_id,
          Time(std::chrono::microseconds(entry.undo_info.applied_at)),
          row.payload_json,
          row.metadata_json,
          entry.undo_info.was_dirty};
}

}  // namespace
}  // namespace edit

void EditLog::append(const std::vector<LoggedEdit>& edits, const Control& control) const {
  std::vector<Change> changes;
  changes.reserve(edits.size());
  for (const LoggedEdit& each : edits) changes.push_back(each.change);
  Change::settle(changes, control);
  std::vector<edit::LogRow> rows(edits.size());
  std::map<std::string, datapackage::FramePtr> next_began_with;
  for (std::size_t i = edits.size(); i-- > 0;) {
    const LoggedEdit& each = edits[i];
    const Change& change = each.change;
    edit::UndoInfo undo_info{change.state().record, each.applied_at.time_since_epoch().count(), each.was_dirty};
    if (std::exchange(next_began_with[each.table], change.before().state()) != change.after().state())
      undo_info.digests = edit::digests_of(change.after().state(), control);
    rows[i] = {
        each.session_id,       static_cast<std::int64_t>(i), std::string(change.op()),          each.table,
        each.payload_json,     each.metadata_json,           edit::encode_undo_info(undo_info), change.rows_added(),
        change.rows_removed(), change.rows_changed(),        edit::local_text(each.applied_at)};
  }
  edit::LogFile log(path_);
  std::ranges::move(rows, std::back_inserter(log.rows));
  log.save();
}

Rollback EditLog::roll_back(const std::map<std::string, Frame>& tables, const RollbackOptions& options) const {
  if (!base::exists(path_)) fail_request("there is no edit log `{}`", base::printable(path_.string()));
  edit::LogFile log(path_);
  std::vector<edit::LogEntry> entries = edit::entries_in(log, path_, options);
  std::map<std::string, std::vector<edit::LogEntry*>> by_table;
  for (edit::LogEntry& entry : entries) by_table[entry.row->table].push_back(&entry);
  Rollback result;
  const std::int64_t now = base::now();
  for (auto& [name, table_entries] : by_table) {
    if (options.again && tables.contains(name))
      edit::reconcile_with_table(table_entries, tables.at(name).digest(options.control), now);
    for (edit::LogEntry* entry : table_entries)
      entry->is_selected = entry->is_selected && entry->undo_info.undone_at == 0;
    std::erase_if(table_entries, [](const edit::LogEntry* entry) { return entry->undo_info.undone_at != 0; });
    const auto oldest = std::ranges::find_if(table_entries, &edit::LogEntry::is_selected);
    if (oldest == table_entries.end()) continue;
    if (!tables.contains(name))
      fail_state("the log has edits of {}, which the package lacks", datapackage::backquoted(name));
    result.tables.emplace(name, edit::TableRollback(table_entries, now, options.control).run(tables.at(name).state()));
    result.is_dirty[name] = (*oldest)->undo_info.was_dirty ||
                            !std::all_of(oldest, table_entries.end(), std::mem_fn(&edit::LogEntry::is_selected));
  }
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (entry->is_selected) {
      entry->undo_info.undone_at = now;
      result.undone.push_back(edit::to_logged_edit(*entry));
    }
    if (result.tables.contains(entry->row->table)) entry->row->rollback_json = edit::encode_undo_info(entry->undo_info);
  }
  if (!result.undone.empty()) log.save();
  return result;
}

}  // namespace stipule
