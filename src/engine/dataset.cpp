#include "engine/dataset.hpp"

#include "base/strings.hpp"
#include "engine/facts.hpp"

namespace stipule {
namespace engine {
namespace {

using storage::Manifest;
using storage::Snapshot;

bool is_current(const Table& table, const Manifest* manifest, const Snapshot& snapshot) {
  const auto& commit = snapshot.commit();
  return manifest != nullptr && manifest->commit_id == (commit ? commit->id : "") &&
         describes_files(table, *manifest, snapshot) && has_all_statistics(table, *manifest);
}

void save_if_newest(const Table& table, const Dataset& dataset) {
  const base::File lock = table.lock_manifests();
  if (table.binding().is_newest(*dataset.snapshot)) table.save(*dataset.manifest);
}

Manifest survey_for(Audience audience, const db::Session& session, const Table& table, const Snapshot& snapshot,
                    const Manifest* earlier) {
  try {
    return survey(session, table, snapshot, earlier);
  } catch (const Error& error) {
    if (audience == Audience::Operator || base::is_any_of(error.kind(), ErrorKind::Limit, ErrorKind::Cancelled)) throw;
    throw Error(ErrorKind::Invalid, table.concealed_error());
  }
}

}  // namespace

std::shared_ptr<const Snapshot> written_snapshot(const Table& table) {
  auto snapshot = table.binding().snapshot();
  if (!snapshot->has_data()) {
    const std::string& name = table.contract().name;
    throw Error(ErrorKind::NotWritten, fmt::format("`{}` has no data yet; write to it first", name),
                {.contract = name});
  }
  return snapshot;
}

bool Dataset::is_intact(std::size_t file) const {
  return snapshot->files()[file].sha256 == manifest->files[file].entry.sha256;
}

Dataset open_dataset(Engine::State& state, const Table& table, const Control& control, Audience audience) {
  std::shared_ptr<const Snapshot> snapshot = written_snapshot(table);
  auto saved = table.saved_manifest();
  if (is_current(table, saved.get(), *snapshot)) return {snapshot, saved};
  if (snapshot->commit() && base::is_writable(table.binding().state_folder())) {
    // A writer may stand between its commit and its manifests.
    const base::File lock = table.lock_manifests();
    snapshot = written_snapshot(table);
    saved = table.saved_manifest();
    if (is_current(table, saved.get(), *snapshot)) return {snapshot, saved};
  }
  Dataset dataset{snapshot, std::make_shared<const Manifest>(survey_for(audience, state.session({.control = control}),
                                                                        table, *snapshot, saved.get()))};
  try {
    save_if_newest(table, dataset);
  } catch (const Error& error) {
    // A reader may have no right to write beside the data. It then does this work each time.
    if (error.kind() != ErrorKind::Io) throw;
  }
  return dataset;
}

std::vector<Table> with_readable_data(Engine::State& state, std::vector<Table> tables, const Control& control) {
  const auto is_unreadable = [&](const Table& table) {
    try {
      std::ignore = open_dataset(state, table, control, Audience::Operator);
      return false;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Invalid) throw;
      return true;
    }
  };
  tables.erase(std::remove_if(tables.begin() + 1, tables.end(), is_unreadable), tables.end());
  return tables;
}

}  // namespace engine

Verdict Engine::validate(const std::string& name, const Control& control) {
  const engine::Table table(state_->workspace, state_->workspace.require(name));
  // This refuses a manifest of a newer format, which saving would overwrite.
  std::ignore = table.usable_manifest();
  const auto snapshot = engine::written_snapshot(table);
  const engine::Dataset dataset{snapshot, std::make_shared<const storage::Manifest>(engine::survey(
                                              state_->session({.control = control}), table, *snapshot, nullptr))};
  engine::save_if_newest(table, dataset);

  Verdict verdict = engine::verdict_of(*dataset.manifest);
  if (!snapshot->commit()) return verdict;
  for (std::size_t i = 0; i < snapshot->files().size(); ++i) {
    const storage::DataFile& file = snapshot->files()[i];
    if (!file.sha256.empty() && !dataset.is_intact(i)) verdict.changed_files.push_back(file.path);
  }
  const base::File lock = table.lock_manifests();
  verdict.stray_files = table.binding().stray_files();
  return verdict;
}

}  // namespace stipule
