#include "engine/write/transaction.hpp"

#include "base/clock.hpp"

namespace stipule::engine {
namespace {

using storage::FileStats;
using storage::Manifest;

// A change's verdict covers only row rules, so it may be valid where no query will be answered.
std::string guarantee_note(const BoundTable& table, const Manifest& manifest) {
  const std::vector<std::string> broken =
      has_all_statistics(table, manifest) ? broken_guarantees(table, manifest) : std::vector<std::string>();
  if (broken.empty()) return {};
  return fmt::format("queries of `{}` are refused until these guarantees hold and `stipule validate` has seen it: {}",
                     table.contract().name, fmt::join(broken, ", "));
}

}  // namespace

Transaction::Transaction(db::Session session, std::vector<BoundTable> tables)
    : session_(std::move(session)), tables_(std::move(tables)), staging_(tables_[0].stage()) {}

std::string Transaction::new_staging_prefix() { return staging_->folder() / std::to_string(prefixes_++); }

std::string Transaction::new_file_name() { return fmt::format("part-{}-{:04}.parquet", id(), file_names_++); }

void Transaction::record(const BoundTable& table, FileStats stats) {
  const std::string path = stats.entry.path;
  new_file_stats_[table.contract().name][path] = std::move(stats);
}

std::vector<LocatedFile> Transaction::locate(const BoundTable& table,
                                             const std::vector<storage::NewFile>& files) const {
  std::vector<LocatedFile> found;
  found.reserve(files.size());
  for (const storage::NewFile& each : files)
    found.push_back({each.staged, new_file_stats_.at(table.contract().name).at(each.file.path)});
  return found;
}

std::vector<LocatedFile> Transaction::locate(const std::vector<storage::NewFile>& files) const {
  return locate(target(), files);
}

Manifest Transaction::summarise_added(const std::vector<storage::NewFile>& files) {
  for (const BoundTable& table : tables_) added_.push_back(summarise_files(session_, table, locate(table, files)));
  return added_[0];
}

void Transaction::commit(AuditEntry& audit, std::string_view outcome, const storage::UpdatePlanner& plan) {
  notes_.push_back(audit.run_audited(outcome, [&] {
    committed_ = staging_->commit([&](const storage::Snapshot& stored) {
      session_.check_limits();
      return plan(stored);
    });
    audit.details()["commit"] = committed_.snapshot->commit()->number;
  }));
  notes_.push_back(committed_.warning);
}

bool Transaction::describes(const BoundTable& table, const std::shared_ptr<const Manifest>& manifest,
                            const storage::Snapshot& snapshot) const {
  const std::pair asked(manifest, snapshot.commit());
  if (!manifest || (snapshot.commit() && asked == described_)) return manifest != nullptr;
  if (!describes_files(table, *manifest, snapshot)) return false;
  described_ = asked;
  return true;
}

// The result is empty if any file is known neither from this change nor from the earlier manifest.
std::optional<std::vector<FileStats>> Transaction::committed_files(const BoundTable& table,
                                                                   const Manifest* earlier) const {
  std::unordered_map<std::string_view, const FileStats*> kept;
  if (earlier != nullptr) {
    for (const FileStats& file : earlier->files) kept[file.entry.path] = &file;
  }
  const auto made = new_file_stats_.find(table.contract().name);
  std::vector<FileStats> files;
  files.reserve(committed_.snapshot->files().size());
  for (const storage::DataFile& file : committed_.snapshot->commit()->files) {
    if (const auto old = kept.find(file.path); old != kept.end() && old->second->deletes == file.deletes) {
      files.push_back(*old->second);
    } else if (made != new_file_stats_.end() && made->second.contains(file.path)) {
      files.push_back(made->second.at(file.path));
      files.back().version = committed_.snapshot->file_version(file.path).value_or(base::FileVersion());
    } else {
      return std::nullopt;
    }
  }
  return files;
}

std::optional<Manifest> Transaction::derive_manifest(std::size_t index, ChangeKind kind) const {
  const BoundTable& table = tables_[index];
  const auto saved = table.usable_manifest(*committed_.parent);
  const Manifest* earlier = describes(table, saved, *committed_.parent) ? saved.get() : nullptr;
  std::optional<std::vector<FileStats>> files = committed_files(table, earlier);
  if (!files || (kind == ChangeKind::Rearranges && earlier == nullptr)) {
    // An older manifest names another commit, so the next reader makes it anew. But it may quote a row that has gone.
    if (kind != ChangeKind::Removes) return std::nullopt;
    return analyze(session_, table, *committed_.snapshot, saved.get());
  }
  Manifest manifest = manifest_of(table, std::move(*files));
  if (kind == ChangeKind::Removes)
    compute_statistics(session_, table, locate_files(*committed_.snapshot, manifest), manifest);
  if (kind == ChangeKind::Rearranges) manifest.stats = earlier->stats;
  if (kind == ChangeKind::Adds && earlier != nullptr && !earlier->files.empty()) {
    manifest.stats = merged_statistics(table, *earlier, added_[index]);
  } else if (kind == ChangeKind::Adds || kind == ChangeKind::Overwrites) {
    manifest.stats = added_[index].stats;
  }
  if (saved) manifest.guarantees = saved->guarantees;
  manifest.commit = committed_.snapshot->commit()->number;
  manifest.commit_id = committed_.snapshot->commit()->id;
  manifest.fields_key = fields_key(table, *committed_.snapshot);
  manifest.written_at = committed_.snapshot->commit()->written_at.value_or(0);
  set_previous_count(session(), table, *committed_.snapshot, manifest);
  update_derived_fields(table, manifest);
  // Removing rows is how a table that broke a guarantee is mended, and every statistic is exact here.
  if (kind == ChangeKind::Removes && !manifest.guarantees.empty()) decide_guarantees(table, manifest);
  return manifest;
}

CommitOutcome Transaction::update_manifests(ChangeKind kind) {
  CommitOutcome outcome{.notes = notes_, .snapshot_id = committed_.snapshot->format_id()};
  for (std::size_t i = 0; i < tables_.size(); ++i) {
    try {
      std::optional<Manifest> manifest = derive_manifest(i, kind);
      if (!manifest) continue;
      tables_[i].save(*committed_.snapshot, *manifest);
      outcome.notes.push_back(guarantee_note(tables_[i], *manifest));
      if (i == 0) outcome.manifest = std::move(manifest);
    } catch (const Error& error) {
      outcome.notes.push_back(
          fmt::format("the change is made, but a manifest is left to be rebuilt: {}", error.what()));
    }
  }
  std::erase(outcome.notes, "");
  return outcome;
}

}  // namespace stipule::engine
