#include "engine/table/dataset.hpp"

#include "base/strings.hpp"
#include "engine/constraints/key_verdict.hpp"
#include "engine/policy/surveyor.hpp"
#include "engine/table/manifest_builder.hpp"

namespace stipule {
namespace engine {
namespace {

using storage::Manifest;
using storage::Snapshot;

bool is_current(const Table& table, const Manifest* manifest, const Snapshot& snapshot) {
  const auto& commit = snapshot.commit();
  return manifest != nullptr && manifest->commit_id == (commit ? commit->id : "") &&
         describes_files(*manifest, snapshot) && has_all_statistics(table, *manifest);
}

void save_if_newest(const Table& table, const Dataset& dataset) {
  const base::File lock = table.lock_manifests();
  if (table.binding().is_newest(*dataset.snapshot)) table.save(*dataset.snapshot, *dataset.manifest);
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

bool Dataset::is_of_host() const {
  return snapshot->files().size() == 1 && snapshot->place(snapshot->files()[0].path).host;
}

Dataset open_dataset(Engine::State& state, const Table& table, const Control& control, Audience audience) {
  return open_dataset(state, table, [&](const Snapshot& snapshot, const Manifest* earlier) {
    return survey_for(audience, state.session({.control = control}), table, snapshot, earlier);
  });
}

Dataset open_dataset(Engine::State& state, const Table& table, const Surveyor& surveyor) {
  std::shared_ptr<const Snapshot> snapshot = written_snapshot(table);
  auto saved = table.saved_manifest(*snapshot);
  if (is_current(table, saved.get(), *snapshot)) return {snapshot, saved};
  const base::Path locks = table.folder() != nullptr ? table.folder()->state_folder() : state.workspace.state_folder();
  if (snapshot->commit() && base::is_writable(locks)) {
    // A writer may stand between its commit and its manifests.
    const base::File lock = table.lock_manifests();
    snapshot = written_snapshot(table);
    saved = table.saved_manifest(*snapshot);
    if (is_current(table, saved.get(), *snapshot)) return {snapshot, saved};
  }
  Dataset dataset{snapshot, std::make_shared<const Manifest>(surveyor(*snapshot, saved.get()))};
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

Verdict validate(Engine::State& state, const Table& table, const Control& control) {
  const auto afresh = [&](const Snapshot& snapshot, const Manifest* /*earlier*/) {
    return survey(state.session({.control = control}), table, snapshot, nullptr);
  };
  return validate(table, afresh, [&](const Dataset& dataset, Verdict& verdict) {
    validate_keys(state, table, dataset, control, verdict);
  });
}

Verdict validate(const Table& table, const Surveyor& surveyor, const AddKeys& add_keys) {
  const auto snapshot = written_snapshot(table);
  // This also refuses a manifest of a newer format, which saving would overwrite.
  const auto earlier = table.usable_manifest(*snapshot);
  const Dataset dataset{snapshot, std::make_shared<const Manifest>(surveyor(*snapshot, earlier.get()))};
  save_if_newest(table, dataset);

  Verdict verdict = verdict_of(*dataset.manifest);
  if (dataset.is_of_host()) verdict.data_hash.clear();
  add_keys(dataset, verdict);
  if (!snapshot->commit()) return verdict;
  for (std::size_t i = 0; i < snapshot->files().size(); ++i) {
    const storage::DataFile& file = snapshot->files()[i];
    if (!file.sha256.empty() && !dataset.is_intact(i)) verdict.changed_files.push_back(file.path);
  }
  const base::File lock = table.lock_manifests();
  verdict.stray_files = table.binding().stray_files(storage::Strays::Parquet);
  return verdict;
}

}  // namespace engine

Verdict Engine::validate(const std::string& name, const Control& control) {
  return engine::validate(*state_, engine::Table(state_->workspace, state_->workspace.require(name)), control);
}

}  // namespace stipule
