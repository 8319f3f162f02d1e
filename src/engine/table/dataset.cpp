#include "engine/table/dataset.hpp"

#include "base/strings.hpp"
#include "engine/constraints/key_verdict.hpp"
#include "engine/core.hpp"
#include "engine/policy/bound_cuts.hpp"
#include "engine/table/manifest_builder.hpp"

namespace stipule {
namespace engine {
namespace {

using storage::Manifest;
using storage::Snapshot;

bool is_current(const BoundTable& table, const Manifest* manifest, const Snapshot& snapshot) {
  const auto& commit = snapshot.commit();
  return manifest != nullptr && manifest->commit_id == (commit ? commit->id : "") &&
         describes_files(table, *manifest, snapshot) && has_all_statistics(table, *manifest);
}

void save_if_newest(const BoundTable& table, const Dataset& dataset) {
  const base::File lock = table.lock_manifests();
  if (table.binding().is_newest(*dataset.snapshot)) table.save(*dataset.snapshot, *dataset.manifest);
}

}  // namespace

std::shared_ptr<const Snapshot> written_snapshot(const BoundTable& table) {
  auto snapshot = table.binding().open_snapshot();
  if (!snapshot->has_data()) {
    const std::string& name = table.contract().name;
    throw caller_error(ErrorCode::NotWritten, fmt::format("`{}` has no data yet; write to it first", name),
                       {.contract = name});
  }
  return snapshot;
}

bool Dataset::is_intact(std::size_t file) const {
  return snapshot->files()[file].sha256 == manifest->files[file].entry.sha256;
}

bool Dataset::is_host_table() const {
  return snapshot->files().size() == 1 && snapshot->locate(snapshot->files()[0].path).host;
}

TableAnalyzer duckdb_analyzer(EngineCore& core, const Control& control, ErrorAudience audience) {
  return [&core, &control, audience](const BoundTable& table, const Snapshot& snapshot, const Manifest* earlier) {
    const db::Session session = core.open_session({.control = control});
    try {
      return analyze(session, table, snapshot, earlier);
    } catch (const Error& error) {
      if (audience == ErrorAudience::Operator || base::is_any_of(error.code(), ErrorCode::Limit, ErrorCode::Cancelled))
        throw;
      throw Error(ErrorCode::InvalidState, table.concealed_error(), {.operator_detail = error.what()});
    }
  };
}

Dataset open_dataset(EngineCore& core, const BoundTable& table, const Control& control) {
  return open_dataset(table, duckdb_analyzer(core, control, ErrorAudience::Operator));
}

Dataset open_dataset(const BoundTable& table, const TableAnalyzer& analyzer) {
  std::shared_ptr<const Snapshot> snapshot = written_snapshot(table);
  auto saved = table.saved_manifest(*snapshot);
  if (is_current(table, saved.get(), *snapshot)) return {snapshot, saved};
  if (snapshot->commit() && table.may_lock_manifests()) {
    // A writer may have committed and not yet saved its manifests.
    const base::File lock = table.lock_manifests();
    snapshot = written_snapshot(table);
    saved = table.saved_manifest(*snapshot);
    if (is_current(table, saved.get(), *snapshot)) return {snapshot, saved};
  }
  Dataset dataset{
      snapshot, std::make_shared<const Manifest>(analyzer(table, *snapshot, table.earlier_manifest(*snapshot).get()))};
  try {
    save_if_newest(table, dataset);
  } catch (const Error& error) {
    // A reader may have no right to write beside the data. It then does this work each time.
    if (error.kind() != ErrorKind::Io) throw;
  }
  return dataset;
}

std::vector<BoundTable> with_readable_data(EngineCore& core, std::vector<BoundTable> tables, const Control& control) {
  const auto is_unreadable = [&](const BoundTable& table) {
    try {
      std::ignore = open_dataset(core, table, control);
      return false;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Invalid) throw;
      return true;
    }
  };
  tables.erase(std::remove_if(tables.begin() + 1, tables.end(), is_unreadable), tables.end());
  return tables;
}

Verdict validate(EngineCore& core, const BoundTable& table, const Control& control) {
  const auto afresh = [&](const BoundTable& /*table*/, const Snapshot& snapshot, const Manifest* /*earlier*/) {
    return analyze(core.open_session({.control = control}), table, snapshot, nullptr);
  };
  return validate(table, afresh, [&](const Dataset& dataset, Verdict& verdict) {
    validate_keys(core, table, dataset, control, verdict);
    verdict.bounds = measure_bound_cuts(core, table, dataset, control);
  });
}

Verdict validate(const BoundTable& table, const TableAnalyzer& analyzer, const KeyValidator& add_keys) {
  const auto snapshot = written_snapshot(table);
  // This also refuses a manifest of a newer format, which saving would overwrite.
  const auto earlier = table.usable_manifest(*snapshot);
  const Dataset dataset{snapshot, std::make_shared<const Manifest>(analyzer(table, *snapshot, earlier.get()))};
  save_if_newest(table, dataset);

  Verdict verdict = verdict_of(*dataset.manifest);
  if (dataset.is_host_table()) verdict.data_hash.clear();
  add_keys(dataset, verdict);
  if (!snapshot->commit()) return verdict;
  for (std::size_t i = 0; i < snapshot->files().size(); ++i) {
    const storage::DataFile& file = snapshot->files()[i];
    if (!file.sha256.empty() && !dataset.is_intact(i)) verdict.changed_files.push_back(file.path);
  }
  const base::File lock = table.lock_manifests();
  verdict.stray_files = table.binding().stray_files(storage::StrayFileKind::Parquet);
  return verdict;
}

}  // namespace engine

Verdict Engine::validate(const std::string& name, const Control& control) {
  return engine::validate(*state_, engine::BoundTable(state_->workspace(), state_->workspace().require(name)), control);
}

}  // namespace stipule
