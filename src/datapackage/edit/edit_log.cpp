// Adding to the log, and undoing what is in it.
#include <fmt/chrono.h>

#include "base/clock.hpp"
#include "base/strings.hpp"
#include "datapackage/edit/log_file.hpp"

namespace stipule {
namespace edit {
namespace {

using datapackage::FramePtr;
using datapackage::shown;

// Columns that no schema types may be typed otherwise by whoever reads the edited file.
Names digests_of(const FramePtr& frame, const Control& control) {
  datapackage::Stored table = datapackage::as_stored(frame, control);
  Names digests = {datapackage::digest_of(table, control)};
  if (!table.resource.overlay) return digests;
  const datapackage::TableReader reader(*table.model, table.resource);
  table.resource.retypes_overlay = true;
  if (!std::ranges::all_of(reader.columns(), [](const auto& column) { return column.declared.has_value(); }))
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

struct Entry {
  LogRow* row;
  Undoing undoing;
  bool is_chosen = false;
  FramePtr before;
  FramePtr after;
};

// One table's entries that stand, from the oldest that is chosen.
class Unwinding {
 public:
  Unwinding(std::vector<Entry*> entries, std::int64_t now, const Control& control)
      : entries_(std::move(entries)), now_(now), control_(control) {}

  FramePtr run(FramePtr table) {
    const auto oldest = std::ranges::find_if(entries_, &Entry::is_chosen);
    FramePtr earlier = table;
    for (auto entry = entries_.end(); entry != oldest; --entry)
      earlier = undo(**(entry - 1), earlier, entry == entries_.end());
    std::vector<Entry*> staying;
    std::copy_if(oldest, entries_.end(), std::back_inserter(staying), [](Entry* entry) { return !entry->is_chosen; });
    for (Entry* entry : staying) {
      Undoing& own = entry->undoing;
      own.pasts.push_back({now_, own.record.rows, own.record.rows_before, own.record.rows_after, own.digests});
    }
    if (staying.empty()) {
      table = earlier;
    } else {
      for (auto entry = entries_.end(); entry != oldest;) {
        if ((*--entry)->is_chosen) table = undo_beneath_later(entry, table);
      }
    }
    // The one that is now the newest must say what the table holds.
    for (Entry* entry : staying) entry->undoing.digests.clear();
    Entry* newest = staying.empty() ? (oldest == entries_.begin() ? nullptr : *(oldest - 1)) : staying.back();
    if (newest != nullptr && newest->undoing.digests.empty()) newest->undoing.digests = digests_of(table, control_);
    return table;
  }

 private:
  FramePtr undo(Entry& entry, const FramePtr& table, bool is_newest) const {
    const Names& digests = entry.undoing.digests;
    if ((is_newest || !digests.empty()) && !base::contains(digests, Frame(table).digest(control_))) {
      fail_invalid("{} does not hold the rows that the edit of {} left, so nothing is undone", shown(entry.row->table),
                   shown(entry.row->applied_at));
    }
    entry.after = table;
    return entry.before = datapackage::overlay_frame(undone(table->overlay(control_), entry.undoing.record));
  }

  [[nodiscard]] FramePtr undo_beneath_later(std::vector<Entry*>::iterator entry, const FramePtr& table) const {
    Record moved = (*entry)->undoing.record;
    for (auto later = entry + 1; later != entries_.end(); ++later) {
      if ((*later)->is_chosen || commute(moved, (*later)->undoing.record)) continue;
      fail_invalid("an edit of {} by the session {} rests on one that would be undone; undo that session first",
                   shown((*later)->row->table), shown((*later)->row->session_id.value_or("")));
    }
    return datapackage::overlay_frame(undone(table->overlay(control_), moved));
  }

  std::vector<Entry*> entries_;
  std::int64_t now_;
  const Control& control_;
};

std::vector<Entry> entries_in(LogFile& log, const base::Path& path, const RollbackOptions& options) {
  std::vector<Entry> entries;
  for (LogRow& row : log.rows) {
    const bool is_of_session = !options.session_id || row.session_id == options.session_id;
    auto undoing = undoing_in(row, path);
    if (!undoing && is_of_session && !options.after)
      fail_invalid("another program logged the edit of {}, and it cannot be undone exactly", shown(row.applied_at));
    if (!undoing) continue;
    const bool is_late = !options.after || undoing->applied_at > options.after->time_since_epoch().count();
    entries.push_back({&row, std::move(*undoing), is_of_session && is_late});
  }
  return entries;
}

// False if there has been none.
bool take_back_last_rollback(std::vector<Undoing>& entries) {
  std::int64_t last = 0;
  for (const Undoing& entry : entries) last = std::max(last, entry.undone_at);
  for (Undoing& entry : entries) {
    if (entry.undone_at == last) entry.undone_at = 0;
    if (entry.pasts.empty() || entry.pasts.back().until != last) continue;
    const Past& past = entry.pasts.back();
    std::tie(entry.record.rows, entry.record.rows_before, entry.record.rows_after, entry.digests) =
        std::tie(past.rows, past.rows_before, past.rows_after, past.digests);
    entry.pasts.pop_back();
  }
  return last != 0;
}

// Goes back to the last time at which the log said what the table holds, if there was one. Rollbacks and sessions
// since then were never written.
void catch_up(const std::vector<Entry*>& entries, const std::string& digest, std::int64_t now) {
  std::vector<Undoing> tried;
  tried.reserve(entries.size());
  for (const Entry* entry : entries) tried.push_back(entry->undoing);
  const auto fits = [&](const Undoing& entry) { return entry.undone_at == 0 && base::contains(entry.digests, digest); };
  while (std::ranges::none_of(tried, fits)) {
    if (!take_back_last_rollback(tried)) return;
  }
  for (auto entry = tried.rbegin(); !fits(*entry); ++entry)
    entry->undone_at = entry->undone_at == 0 ? now - 1 : entry->undone_at;
  for (std::size_t i = 0; i < tried.size(); ++i) entries[i]->undoing = std::move(tried[i]);
}

LoggedEdit logged(const Entry& entry) {
  const LogRow& row = *entry.row;
  return {Change(std::make_shared<Change::State>(entry.before, entry.after, nullptr, entry.undoing.record)),
          row.table,
          row.session_id,
          Time(std::chrono::microseconds(entry.undoing.applied_at)),
          row.payload_json,
          row.metadata_json,
          entry.undoing.was_dirty};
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
    edit::Undoing undoing{change.state().record, each.applied_at.time_since_epoch().count(), each.was_dirty};
    if (std::exchange(next_began_with[each.table], change.before().state()) != change.after().state())
      undoing.digests = edit::digests_of(change.after().state(), control);
    rows[i] = {
        each.session_id,       static_cast<std::int64_t>(i), std::string(change.op()),         each.table,
        each.payload_json,     each.metadata_json,           edit::undoing_text(undoing),      change.rows_added(),
        change.rows_removed(), change.rows_changed(),        edit::local_text(each.applied_at)};
  }
  edit::LogFile log(path_);
  std::ranges::move(rows, std::back_inserter(log.rows));
  log.save();
}

Rollback EditLog::roll_back(const std::map<std::string, Frame>& tables, const RollbackOptions& options) const {
  if (!base::exists(path_)) fail_invalid("there is no edit log `{}`", base::printable(path_.string()));
  edit::LogFile log(path_);
  std::vector<edit::Entry> entries = edit::entries_in(log, path_, options);
  std::map<std::string, std::vector<edit::Entry*>> by_table;
  for (edit::Entry& entry : entries) by_table[entry.row->table].push_back(&entry);
  Rollback result;
  const std::int64_t now = base::now();
  for (auto& [name, own] : by_table) {
    if (options.again && tables.contains(name)) edit::catch_up(own, tables.at(name).digest(options.control), now);
    for (edit::Entry* entry : own) entry->is_chosen = entry->is_chosen && entry->undoing.undone_at == 0;
    std::erase_if(own, [](const edit::Entry* entry) { return entry->undoing.undone_at != 0; });
    const auto oldest = std::ranges::find_if(own, &edit::Entry::is_chosen);
    if (oldest == own.end()) continue;
    if (!tables.contains(name))
      fail_invalid("the log has edits of {}, which the package lacks", datapackage::shown(name));
    result.tables.emplace(name, edit::Unwinding(own, now, options.control).run(tables.at(name).state()));
    result.is_dirty[name] =
        (*oldest)->undoing.was_dirty || !std::all_of(oldest, own.end(), std::mem_fn(&edit::Entry::is_chosen));
  }
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (entry->is_chosen) {
      entry->undoing.undone_at = now;
      result.undone.push_back(edit::logged(*entry));
    }
    if (result.tables.contains(entry->row->table)) entry->row->rollback_json = edit::undoing_text(entry->undoing);
  }
  if (!result.undone.empty()) log.save();
  return result;
}

}  // namespace stipule
