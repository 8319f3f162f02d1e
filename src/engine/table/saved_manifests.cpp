// The members of BoundTable that store its manifest: beside the data or, where that is not possible, in the workspace.
#include "contract/document.hpp"
#include "engine/table/bound_table.hpp"

namespace stipule::engine {
namespace {

using storage::Manifest;

// Whoever saves holds the lock, so any unfinished file in the folder was left by a crash.
void save_at(const base::Path& path, const std::string& text) {
  for (const std::string& name : base::list_names(path.parent_path())) {
    if (base::is_temporary_name(name)) base::remove_file(path.parent_path() / name);
  }
  base::replace_file(path, text);
}

std::shared_ptr<const Manifest> decoded(const std::optional<storage::FileContents>& stored) {
  return stored ? std::make_shared<const Manifest>(storage::decode_manifest(stored->path, stored->text)) : nullptr;
}

}  // namespace

base::Path manifest_in(const base::Path& state_folder, const std::string& contract) {
  return state_folder / "manifests" / (contract::file_name_of(contract) + ".json");
}

base::Path BoundTable::manifest_path() const {
  return manifest_in(binding_->manifest_home().value_or(workspace_->state_folder()), contract_->name);
}

bool BoundTable::may_lock_manifests() const {
  return base::is_writable(binding_->manifest_home().value_or(workspace_->state_folder()));
}

bool BoundTable::has_these_rules(const Manifest& manifest) const {
  return manifest.compilation_hash == contract_->compilation_hash && manifest.secret_id == secret_id_;
}

std::shared_ptr<const Manifest> BoundTable::find_manifest(const storage::Snapshot& snapshot,
                                                          bool under_any_rules) const {
  const auto if_usable = [&](const std::shared_ptr<const Manifest>& manifest) {
    return manifest && (under_any_rules || has_these_rules(*manifest)) ? manifest : nullptr;
  };
  const base::Path path = manifest_path();
  const std::string commit_id = snapshot.commit() ? snapshot.commit()->id : "";
  auto shared = if_usable(decoded(snapshot.read_manifest(path.filename())));
  if (shared && shared->commit_id == commit_id) return shared;
  auto local = if_usable(base::DecodedFiles<Manifest>::read(path, storage::decode_manifest));
  return local && (!shared || local->commit_id == commit_id) ? local : shared;
}

std::shared_ptr<const Manifest> BoundTable::earlier_manifest(const storage::Snapshot& snapshot) const {
  auto saved = usable_manifest(snapshot);
  try {
    auto before = decoded(snapshot.read_earlier_manifest(manifest_path().filename()));
    return before && has_these_rules(*before) && (!saved || saved->commit < before->commit) ? before : saved;
  } catch (const Error&) {
    return saved;
  }
}

std::shared_ptr<const Manifest> BoundTable::saved_manifest(const storage::Snapshot& snapshot) const {
  try {
    return find_manifest(snapshot, false);
  } catch (const base::NewerFormatError&) {
    throw;
  } catch (const Error& error) {
    if (!binding_->manifest_home() && error.kind() == ErrorKind::Io) throw;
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
  if (binding_->manifest_home()) {
    save_at(path, text);
    return;
  }
  try {
    if (snapshot.save_manifest(path.filename(), text)) return;
  } catch (const Error& error) {
    // A reader may have no right to write there.
    if (error.kind() != ErrorKind::Io) throw;
  }
  const base::File lock = storage::lock_folder_in(workspace_->state_folder(), "manifests");
  save_at(path, text);
}

}  // namespace stipule::engine
