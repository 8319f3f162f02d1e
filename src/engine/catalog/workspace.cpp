#include "engine/catalog/workspace.hpp"

#include <set>

#include "base/hash.hpp"
#include "base/json.hpp"
#include "base/strings.hpp"
#include "contract/document.hpp"
#include "engine/catalog/binding_index.hpp"
#include "engine/catalog/bindings.hpp"
#include "engine/catalog/inheritance.hpp"
#include "gate/gated_query.hpp"

namespace stipule::engine {
namespace {

using base::Json;
using base::Path;

constexpr std::int64_t kLargestCompiled = std::int64_t{128} << 20;
constexpr std::string_view kSecret = "secret.json";
// No contract's folder starts with a dot.
constexpr std::string_view kPolicies = ".policies.json";
constexpr std::string_view kPending = "pending.json";
constexpr std::string_view kPendingContract = "pending-contract.json";

std::string version_file_name(const contract::SemanticVersion& version) {
  return fmt::format("v{}.json", version.key());
}

std::optional<Path> highest_version_file(const Path& folder, const base::FolderListing& listing) {
  std::optional<contract::SemanticVersion> highest;
  std::optional<Path> path;
  for (const std::string& file : listing.names) {
    const auto version = version_of(file);
    if (!version || (highest && *version < *highest)) continue;
    highest = version;
    path = folder / file;
  }
  return path;
}

// A pending contract depends on a commit to a store that cannot be reached. Other contracts are not affected.
struct PendingCommitUnknown : Error {
  using Error::Error;
};

bool has_commit(const storage::TableFormat& table, const std::string& id) {
  try {
    return table.confirm_commit(id);
  } catch (const Error& error) {
    if (table.location().uri.is_local()) throw;
    throw PendingCommitUnknown(error.code(),
                               fmt::format("it is not known whether a write brought a new contract: {}", error.what()));
  }
}

template <class Find>
ContractPtr null_if_unloadable(const Find& find) {
  try {
    return find();
  } catch (const base::NewerFormatError&) {
    throw;
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

// A caller with no tenant has the empty one.
void require_tenant_name(const std::string& name) {
  if (name.empty() || base::printable(name) != name) fail_request("a tenant's name must be text, and not empty");
}

std::optional<contract::SemanticVersion> version_of(std::string_view contract_file) {
  constexpr std::string_view kEnding = ".json";
  const std::string_view file_name = contract_file.substr(contract_file.rfind('/') + 1);
  if (!file_name.starts_with('v') || !file_name.ends_with(kEnding)) return std::nullopt;
  return contract::SemanticVersion::parse(file_name.substr(1, file_name.size() - 1 - kEnding.size()));
}

Workspace::Workspace(const Path& root, const EngineOptions& options)
    : root_(base::canonical_path(root)),
      scratch_(options.transient
                   ? std::make_unique<io::ScratchFolder>(base::canonical_path(std::filesystem::temp_directory_path()))
                   : nullptr),
      state_folder_((scratch_ ? scratch_->path() : root_) / base::kStateFolder),
      catalog_folder_(state_folder_ / "contracts"),
      functions_(std::make_shared<FunctionRegistry>(state_folder_)),
      catalogs_(root_, state_folder_, options.iceberg),
      as_of_(options.as_of) {
  if (base::exists(root_) && !base::is_folder(root_)) fail_state("the workspace `{}` is not a folder", root.string());
  base::check_state_folder(state_folder_);
}

Workspace::Workspace(const Workspace& live, Path catalog_folder)
    : root_(live.root_),
      state_folder_(live.state_folder_),
      catalog_folder_(std::move(catalog_folder)),
      is_draft_(true),
      is_sandbox_(live.is_sandbox_),
      functions_(live.functions_),
      catalogs_(live.catalogs_) {}

cel::CallCustom Workspace::function_invoker() const { return std::bind_front(&FunctionRegistry::call, functions_); }

void Workspace::make_sandbox_of(const Workspace& source_workspace, bool is_isolated) {
  is_sandbox_ = true;
  source_workspace_ = is_isolated ? nullptr : &source_workspace;
  functions_ = source_workspace.functions_;
  as_of_.clear();
}

const Workspace& Workspace::home_of(const std::string& name) const {
  return source_workspace_ == nullptr || find_current_file(name) ? *this : *source_workspace_;
}

contract::Catalog Workspace::references() const {
  return {.find_parent =
              [this](const std::string& name) {
                const ContractPtr parent = home_of(name).find(name);
                return parent ? std::optional(parent->sources) : std::nullopt;
              },
          .policies = [this] { return policies(); },
          .find_function = std::bind_front(&FunctionRegistry::find, functions_),
          .find_contract = [this](const std::string& name) { return home_of(name).find_stored(name); }};
}

std::string Workspace::policies_text() const {
  if (const auto text = base::cached_text(catalog_folder_ / kPolicies, kLargestCompiled)) return *text;
  return source_workspace_ != nullptr ? source_workspace_->policies_text() : encode_policies({});
}

Policies Workspace::policies() const { return decode_policies(catalog_folder_ / kPolicies, policies_text()); }

void Workspace::store_policies(const Policies& policies) const {
  base::replace_file(catalog_folder_ / kPolicies, encode_policies(policies));
}

// The format file is never replaced, and is there on a full disk.
base::File Workspace::lock_catalog(base::LockMode mode) const {
  if (!is_draft_) base::make_state_folder(state_folder_);
  base::File file = is_draft_ ? base::File::open_for_append(catalog_folder_.parent_path() / "draft.lock")
                              : base::File::open(state_folder_ / base::kFormatFileName);
  file.lock(mode);
  return file;
}

ContractLock Workspace::lock_policies() const {
  base::File catalog = lock_catalog(base::LockMode::Shared);
  base::make_folders(catalog_folder_);
  return {std::move(catalog), base::File::open_locked(catalog_folder_)};
}

ContractLock Workspace::lock_contract(const std::string& name) const {
  base::File catalog = lock_catalog(base::LockMode::Shared);
  return {std::move(catalog), base::File::open_locked(folder_of(name))};
}

std::shared_ptr<const storage::TableFormat> Workspace::host_table(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = host_tables_.find(name);
  return found == host_tables_.end() ? nullptr : found->second;
}

void Workspace::set_host_table(const std::string& name, std::shared_ptr<const storage::TableFormat> table) {
  // The previous table is released after the lock, since its release may call the host program.
  const std::scoped_lock lock(mutex_);
  host_tables_[name].swap(table);
}

Path Workspace::folder_of(const std::string& name) const { return catalog_folder_ / contract::file_name_of(name); }

std::vector<std::string> Workspace::list_contracts() const {
  std::set<std::string> found;
  for (const std::string& folder : base::list_names(catalog_folder_)) {
    if (folder.starts_with('.')) continue;
    const std::string name = contract::contract_name_of(folder);
    try {
      if (find_current_file(name)) found.insert(name);
    } catch (const PendingCommitUnknown&) {
      found.insert(name);
    }
  }
  return {found.begin(), found.end()};
}

std::optional<Path> Workspace::find_current_file(const std::string& name) const {
  if (!contract::contract_name_error(name).empty()) return std::nullopt;
  const Path folder = folder_of(name);
  if (const auto listing = base::cached_listing(folder); !base::contains(listing->names, kPending))
    return highest_version_file(folder, *listing);
  recover_pending(name);
  return highest_version_file(folder, base::list_folder(folder));
}

std::optional<contract::SemanticVersion> Workspace::current_version(const std::string& name) const {
  const auto file = find_current_file(name);
  return file ? version_of(file->native()) : std::nullopt;
}

void Workspace::require_registered(const std::string& name) const {
  if (!find_current_file(name)) gate::fail_unknown_contract(name);
}

void Workspace::recover_pending(const std::string& name) const {
  if (!base::exists(folder_of(name) / kPending)) return;
  const ContractLock lock = lock_contract(name);
  recover_pending_locked(name);
}

ContractPtr Workspace::find(const std::string& name) const {
  // A contract, its ancestors and the policies are several files, which must come from one side of an `apply`.
  while (true) {
    const auto catalog_version = base::file_version(catalog_folder_);
    const auto is_unchanged = [&] { return base::file_version(catalog_folder_) == catalog_version; };
    try {
      const ContractPtr stored = find_stored(name);
      ContractPtr served = stored ? under_current_ancestors(*this, stored) : nullptr;
      if (is_unchanged()) return served && contract_filter ? contract_filter(served) : served;
    } catch (const Error&) {
      if (is_unchanged()) throw;
    }
  }
}

std::vector<std::string> Workspace::names_near(const std::optional<storage::TableLocation>& location) const {
  // A draft's index is out of date, and a sandbox puts its tables elsewhere.
  if (!location || is_draft_ || is_sandbox_) return list_contracts();
  if (location->format != storage::FormatKind::Host) return names_bound_near(*this, *location);
  std::vector<std::string> names;
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, table] : host_tables_) {
    if (table && table->location() == *location) names.push_back(name);
  }
  return names;
}

std::vector<ContractPtr> Workspace::stored_versions(const std::string& name) const {
  std::vector<ContractPtr> all;
  const auto add = [&](const Path& file) {
    if (const auto text = base::cached_text(file, kLargestCompiled)) all.push_back(compile_cached(file, *text));
  };
  // The pending one is read first, since it may become a version at any moment.
  add(folder_of(name) / kPendingContract);
  for (const std::string& file : base::list_names(folder_of(name))) {
    if (version_of(file)) add(folder_of(name) / file);
  }
  return all;
}

std::vector<ContractPtr> Workspace::load_all(const std::vector<std::string>& names, const std::string& except) const {
  std::vector<ContractPtr> all;
  for (const std::string& other : names) {
    if (other == except) continue;
    try {
      if (const ContractPtr stored = find_stored(other)) all.push_back(stored);
    } catch (const PendingCommitUnknown&) {
      // The contract is either its highest stored version or the pending one.
      for (const auto& file : {highest_version_file(folder_of(other), base::list_folder(folder_of(other))),
                               std::optional(folder_of(other) / kPendingContract)}) {
        if (file && base::exists(*file)) all.push_back(compile_cached(*file, base::read_file(*file, kLargestCompiled)));
      }
    } catch (const base::NewerFormatError&) {
      throw;
    } catch (const Error& error) {
      fail_state("`{}` may be bound to the same rows, so it must be mended or unregistered first: {}", other,
                 error.what());
    }
  }
  return all;
}

ContractPtr Workspace::find_stored(const std::string& name) const {
  const auto path = find_current_file(name);
  if (!path) return nullptr;
  const auto cached = base::cached_text(*path, kLargestCompiled);
  // `apply` or `unregister` has removed it since.
  if (!cached && find_current_file(name) != path) return find_stored(name);
  const auto text = cached ? cached : std::make_shared<const std::string>(base::read_file(*path, kLargestCompiled));
  try {
    ContractPtr loaded = compile_cached(*path, *text);
    if (loaded->name != name) base::fail_damaged(*path, "it holds another contract");
    return loaded;
  } catch (const base::NewerFormatError&) {
    throw;
  } catch (const Error& error) {
    fail_state("the stored contract `{}` no longer loads; register it again. {}", name, error.what());
  }
}

// Compiling costs far more than reading, so the text itself says whether the last result still holds.
ContractPtr Workspace::compile_cached(const Path& path, const std::string& text) const {
  const std::scoped_lock lock(mutex_);
  CompiledFile& cached = compiled_[path.native()];
  if (cached.contract && cached.text == text &&
      (cached.policies_text.empty() || cached.policies_text == policies_text()))
    return cached.contract;
  CompiledFile fresh{.text = text};
  const auto current_policies = [&] {
    return decode_policies(catalog_folder_ / kPolicies, fresh.policies_text = policies_text());
  };
  fresh.contract = std::make_shared<const contract::Contract>(decode_compiled(path, text, current_policies));
  cached = std::move(fresh);
  return cached.contract;
}

ContractPtr Workspace::require(const std::string& name) const {
  ContractPtr found = find(name);
  if (!found) gate::fail_unknown_contract(name);
  return found;
}

ContractPtr Workspace::require(const std::string& name, const std::string& version) const {
  const Path path = folder_of(name) / version_file_name(require_version(name, version));
  return compile_cached(path, base::read_file(path, kLargestCompiled));
}

contract::SemanticVersion Workspace::require_version(const std::string& name, const std::string& version) const {
  require_registered(name);
  const auto wanted = contract::SemanticVersion::parse_abbreviated(version);
  if (!wanted || !base::exists(folder_of(name) / version_file_name(*wanted)))
    fail_request("`{}` has no version `{}`; it has {}", name, base::excerpt(version), fmt::join(versions(name), ", "));
  return *wanted;
}

std::vector<std::string> Workspace::versions(const std::string& name) const {
  std::set<contract::SemanticVersion> found;
  for (const std::string& file : base::list_names(folder_of(name))) {
    if (const auto version = version_of(file)) found.insert(*version);
  }
  std::vector<std::string> texts;
  texts.reserve(found.size());
  for (const contract::SemanticVersion& version : found) texts.push_back(version.text());
  return texts;
}

void Workspace::remove(const std::string& name) const {
  const ContractLock lock = lock_contract(name);
  // The folder goes in one rename, so that a crash cannot bring an older version back, or leave the audiences to a
  // later contract.
  const Path removed_folder = base::temporary_path_in(catalog_folder_.parent_path());
  const base::NameLock claim(removed_folder);
  base::rename_file(folder_of(name), removed_folder);
  try {
    base::sync_folder(catalog_folder_);
    if (!is_draft_) unindex_bindings(*this, name);
    base::remove_tree(removed_folder);
  } catch (const Error& error) {
    throw base::UnsyncedError(ErrorCode::Io,
                              fmt::format("the removal is in place, but is not finished: {}", error.what()));
  }
}

void Workspace::remove(const std::string& name, const contract::SemanticVersion& version) const {
  const ContractLock lock = lock_contract(name);
  base::remove_file(folder_of(name) / version_file_name(version));
  try {
    base::sync_folder(folder_of(name));
  } catch (const Error& error) {
    throw base::UnsyncedError(
        ErrorCode::Io, fmt::format("the removal is in place, but may not outlast a power cut: {}", error.what()));
  }
}

ContractPtr find_loadable(const Workspace& workspace, const std::string& name) {
  return null_if_unloadable([&] { return workspace.find_stored(name); });
}

ContractPtr find_served(const Workspace& workspace, const std::string& name) {
  return null_if_unloadable([&] { return workspace.find(name); });
}

std::vector<ContractPtr> loadable_contracts(const Workspace& workspace) {
  return loadable_contracts(workspace, workspace.list_contracts());
}

std::vector<ContractPtr> loadable_contracts(const Workspace& workspace, const std::vector<std::string>& names) {
  std::vector<ContractPtr> all;
  for (const std::string& name : names) {
    try {
      if (const ContractPtr stored = workspace.find_stored(name)) all.push_back(stored);
    } catch (const Error&) {
      continue;  // A stale contract is never served, and gets a new manifest when it is registered again.
    }
  }
  return all;
}

void Workspace::prepare_folder(const contract::Contract& contract) const {
  // This lookup recovers a pending store, and refuses to write over a newer format.
  std::ignore = find_loadable(*this, contract.name);
  if (contract.uses_secret && !is_draft_) make_secret();
  base::make_folders(folder_of(contract.name));
  if (!is_draft_ && !is_sandbox_) index_binding(*this, contract);
}

void Workspace::store(const contract::Contract& contract) const {
  const base::File catalog = lock_catalog(base::LockMode::Shared);
  prepare_folder(contract);
  base::replace_file(folder_of(contract.name) / version_file_name(contract.version), encode_compiled(contract));
}

ContractLock Workspace::store_with_commit(const contract::Contract& contract, const storage::TableLocation& binding,
                                          const std::string& commit_id) const {
  base::File catalog = lock_catalog(base::LockMode::Shared);
  prepare_folder(contract);
  const Path folder = folder_of(contract.name);
  ContractLock lock{std::move(catalog), base::File::open_locked(folder)};
  recover_pending_locked(contract.name);
  // The contract is written before the commit, so that a full disk stops the write and not the registration after it.
  base::remove_file(folder / kPendingContract);
  base::create_if_absent(folder / kPendingContract, encode_compiled(contract));
  Json pending = base::new_state_json();
  pending.update({{"file", version_file_name(contract.version)}, {"commit_id", commit_id}});
  pending.update(storage::table_reference(binding, catalogs_, root_));
  base::create_if_absent(folder / kPending, base::with_checksum(pending));
  return lock;
}

void Workspace::recover_pending_locked(const std::string& name) const {
  const Path folder = folder_of(name);
  if (!base::exists(folder / kPending)) return;
  base::read_state_file(folder / kPending, [&](const Json& pending) {
    const auto table = storage::open_reference(pending, catalogs_, root_);
    if (!has_commit(*table, pending.at("commit_id")) || !base::exists(folder / kPendingContract)) return;
    base::rename_file(folder / kPendingContract, folder / Path(pending.at("file").get<std::string>()).filename());
    base::sync_folder(folder);
  });
  drop_pending(name);
}

void Workspace::drop_pending(const std::string& name) const {
  base::remove_file(folder_of(name) / kPendingContract);
  base::remove_file(folder_of(name) / kPending);
}

bool Workspace::has_secret() const { return base::exists(state_folder_ / kSecret); }

void Workspace::make_secret() const {
  if (has_secret()) return;
  base::make_state_folder(state_folder_);
  Json json = base::new_state_json();
  json["pseudonym_key"] = base::hex(base::random_bytes(32));
  base::create_if_absent(state_folder_ / kSecret, base::with_checksum(json), 0600);
}

std::string Workspace::secret() const {
  return base::read_state_file(state_folder_ / kSecret, [&](const Json& json) {
    const auto key = base::unhex(json.at("pseudonym_key").get<std::string>());
    if (!key || key->size() != 32) base::fail_damaged(state_folder_ / kSecret, "it holds no key");
    return *key;
  });
}

}  // namespace stipule::engine
