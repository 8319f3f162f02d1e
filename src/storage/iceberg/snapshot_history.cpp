// An Iceberg table's snapshots as its history, and which of them a restore may bring back.
#include "storage/iceberg/iceberg_snapshot.hpp"
#include "text/parse_value.hpp"

namespace stipule::iceberg {
namespace {

bool changes_no_file(const Json& snapshot) {
  return summary_of(snapshot, "added-data-files") == "0" && summary_of(snapshot, "deleted-data-files") == "0" &&
         summary_of(snapshot, kReplacedKey).empty();
}

// A snapshot from before the last vacuum is not restorable. It may have been kept for a reader, a tag or a retention
// setting, and it holds rows that were erased.
bool is_restorable(const TableMetadata& metadata, std::int64_t id) {
  if (metadata.snapshot(id) == nullptr) return false;
  const auto start = text::parse_int(metadata.property(kHistoryStartKey));
  return !start || std::ranges::any_of(metadata.json.at("snapshot-log"), [&](const Json& entry) {
    return entry.at("snapshot-id") == id && entry.at("timestamp-ms") >= *start;
  });
}

}  // namespace

std::vector<TableSnapshot> IcebergTable::history() const {
  const auto metadata = load();
  std::vector<TableSnapshot> all;
  base::decode_checked(metadata->url, [&] {
    const Json* current = metadata->current();
    for (const Json& snapshot : metadata->json.at("snapshots")) {
      const Json summary = snapshot.value("summary", Json::object());
      const Json parent = snapshot.value("parent-snapshot-id", Json());
      all.push_back(
          {.snapshot_id = snapshot.at("snapshot-id"),
           .parent_id = parent.is_null() ? std::nullopt : std::optional(parent.get<std::int64_t>()),
           .committed_at = Time(std::chrono::milliseconds(snapshot.at("timestamp-ms").get<std::int64_t>())),
           .operation = summary.contains(kReplacedKey) ? "restore" : summary.value("operation", ""),
           // The summary counts deleted rows too.
           .rows = has_delete_files(snapshot) ? std::nullopt : text::parse_int(summary.value("total-records", "")),
           .files = text::parse_int(summary.value("total-data-files", "")),
           .is_current = &snapshot == current,
           .by_stipule = summary.contains(kWriteKey)});
    }
  });
  std::ranges::stable_sort(all, {}, &TableSnapshot::committed_at);
  return all;
}

std::optional<std::int64_t> IcebergTable::previous_snapshot_id() const {
  const auto metadata = load();
  return base::decode_checked(metadata->url, [&]() -> std::optional<std::int64_t> {
    const Json& snapshots = metadata->json.at("snapshots");
    const Json* change = metadata->current();
    for (std::size_t remaining = snapshots.size(); change != nullptr && remaining > 0; --remaining) {
      const Json* before = find_in(snapshots, "snapshot-id", predecessor_of(*change));
      if (before == nullptr || !is_restorable(*metadata, before->at("snapshot-id"))) break;
      // Another tool's change is not undone by default: its rows may exist nowhere else, and it may span several
      // snapshots.
      if (summary_of(*change, kWriteKey).empty()) {
        fail(ErrorCode::Refused, "another tool made the last change to `{}`; name the state to go back to with `--to`",
             identifier());
      }
      if (!changes_no_file(*change)) return before->at("snapshot-id").get<std::int64_t>();
      change = before;
    }
    return std::nullopt;
  });
}

storage::SnapshotUpdate IcebergTable::plan_restore(const storage::Snapshot& current,
                                                   const std::shared_ptr<const storage::Snapshot>& target,
                                                   const std::string& /*id*/) const {
  if (!is_restorable(dynamic_cast<const IcebergSnapshot&>(current).metadata(), target->snapshot_id())) {
    fail_request("a vacuum has ended the history that held snapshot {} of `{}`, so it cannot be restored",
                 target->snapshot_id(), identifier());
  }
  return {.written_at = last_write_time(*target), .restore_target = target, .restored_files = target->files()};
}

}  // namespace stipule::iceberg
