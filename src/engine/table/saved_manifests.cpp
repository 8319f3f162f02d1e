// The members of BoundTable that store its manifest: beside the data or, where that is not possible, in the workspace.
#include "base/hash.hpp"
#include "contract/document.hpp"
#include "engine/table/bound_table.hpp"

namespace stipule::engine {
namespace {

using storage::Manifest;

base::File lock_in(const base::Path& state_folder, const base::Path& name) {
  base::make_state_folder(state_folder);
  base::make_folders(state_folder / name);
  return base::File::open_locked(state_folder / name);
}

// Whoever saves holds the lock, so any unfinished file in the folder was left by a crash.
void save_at(const base::Path& path, const std::string& text) {
  for (const std::string& name : base::list_names(path.parent_path())) {
    if (base::is_temporary_name(name)) base::remove_file(path.parent_path() / name);
  }
  base::replace_file(path, text);
}

}  // namespace

base::Path manifest_in(const base::Path& state_folder, const std::string& contract) {
  return state_folder / "manifests" / (contract::file_name_of(contract) + ".json");
}

base::File lock_manifests_of(const Workspace& workspace, const storage::TableBinding& binding) {
  const auto* folder = dynamic_cast<const storage::LocalTable*>(&binding);
  if (folder == nullptr)
    return lock_in(workspace.state_folder(), base::Path("locks") / base::sha256_hex(binding.location().native()));
  if (!base::is_folder(folder->state_folder() / "manifests")) {
    const base::File state_lock = folder->lock_state();
    base::make_folders(folder->state_folder() / "manifests");
  }
  return base::File::open_locked(folder->state_folder() / "manifests");
}

std::optional<base::Path> BoundTable::data_state_folder() const {
  if (!is_local_parquet() || folder()->is_single_file()) return std::nullopt;
  return folder()->state_folder();
}

base::Path BoundTable::manifest_path() const {
  const auto beside_data = data_state_folder();
  const bool is_usable = beside_data && (base::exists(*beside_data) || base::is_writable(binding_->location()));
  return manifest_in(is_usable ? *beside_data : workspace_->state_folder(), contract_->name);
}

bool BoundTable::may_lock_manifests() const {
  return base::is_writable(is_local_parquet() ? folder()->state_folder() : workspace_->state_folder());
}

base::File BoundTable::lock_manifests() const {
  const base::Path state_folder = manifest_path().parent_path().parent_path();
  const bool is_in_workspace = is_local_parquet() && state_folder != folder()->state_folder();
  return is_in_workspace ? lock_in(state_folder, "manifests") : lock_manifests_of(*workspace_, *binding_);
}

std::shared_ptr<const Manifest> BoundTable::find_manifest(const storage::Snapshot& snapshot,
                                                          bool under_any_rules) const {
  const auto if_usable = [&](const std::shared_ptr<const Manifest>& manifest) {
    const bool is_usable = manifest && (under_any_rules || (manifest->compilation_hash == contract_->compilation_hash &&
                                                            manifest->secret_id == secret_id_));
    return is_usable ? manifest : nullptr;
  };
  const base::Path path = manifest_path();
  if (is_local_parquet()) return if_usable(manifests_.read(path, storage::decode_manifest));
  const std::string commit_id = snapshot.commit() ? snapshot.commit()->id : "";
  const auto stored = snapshot.read_manifest(path.filename());
  auto shared =
      stored ? if_usable(std::make_shared<const Manifest>(stored->decode(storage::decode_manifest))) : nullptr;
  if (shared && shared->commit_id == commit_id) return shared;
  auto local = if_usable(manifests_.read(path, storage::decode_manifest));
  return local && local->commit_id == commit_id ? local : shared;
}

std::shared_ptr<const Manifest> BoundTable::saved_manifest(const storage::Snapshot& snapshot) const {
  try {
    return find_manifest(snapshot, false);
  } catch (const base::NewerFormatError&) {
    throw;
  } catch (const Error& error) {
    if (!is_local_parquet() && error.kind() == ErrorKind::Io) throw;
    fail(error.code(), "{}; `stipule validate` makes it anew", error.what());
  }
}

std::shared_ptr<const Manifest> BoundTable::usable_manifest(const storage::Snapshot& snapshot,
                                                            bool under_any_rules) const {
  try {
    return find_manifest(snapshot, under_any_rules);
  } catch (const base::NewerFormatError&) {
    throw;
  } catch (const Error&) {
    return nullptr;
  }
}

void BoundTable::refuse_newer_manifest(const storage::Snapshot& snapshot) const {
  std::ignore = usable_manifest(snapshot);
}

void BoundTable::save(const storage::Snapshot& snapshot, const Manifest& manifest) const {
  const base::Path path = manifest_path();
  const std::string text = storage::encode(manifest);
  if (is_local_parquet()) {
    save_at(path, text);
    return;
  }
  try {
    if (snapshot.save_manifest(path.filename(), text)) return;
  } catch (const Error& error) {
    // A reader may have no right to write there.
    if (error.kind() != ErrorKind::Io) throw;
  }
  const base::File lock = lock_in(workspace_->state_folder(), "manifests");
  save_at(path, text);
}

}  // namespace stipule::engine
