#include "engine/catalog/catalog_draft.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "contract/declared_schema.hpp"
#include "contract/lookups.hpp"
#include "contract/policy.hpp"
#include "engine/catalog/binding_index.hpp"
#include "engine/catalog/evolution.hpp"
#include "engine/catalog/inheritance.hpp"
#include "engine/catalog/publish.hpp"
#include "engine/catalog/registration.hpp"
#include "engine/catalog/table_schema.hpp"
#include "engine/constraints/key_resolution.hpp"
#include "engine/core.hpp"

namespace stipule::engine {
namespace {

using base::Path;
using contract::Contract;

// The compiler refuses a longer chain, and so a circle.
constexpr std::size_t kDeepestAncestor = 16;

using FilesByPath = std::map<Path, std::string>;

void read_files(const Path& root, const Path& folder, FilesByPath& files) {
  for (const std::string& name : base::list_names(root / folder)) {
    if (base::is_temporary_name(name)) continue;
    if (base::is_folder(root / folder / name)) {
      read_files(root, folder / name, files);
    } else if (auto file = base::File::open_if_present(root / folder / name)) {
      files[folder / name] = file->read_all(base::kMaxStateFileBytes);
    }
  }
}

FilesByPath files_under(const Path& root) {
  FilesByPath files;
  read_files(root, {}, files);
  return files;
}

std::string digest_of(const FilesByPath& files) {
  base::Sha256 hash;
  for (const auto& [path, text] : files) hash.add(fmt::format("{} {} ", path.string(), text.size())).add(text);
  return hash.hex();
}

bool is_stored_as(const Contract& stored, const Contract& wanted) {
  return stored.compilation_hash == wanted.compilation_hash &&
         std::ranges::equal(stored.sources, wanted.sources, {}, &contract::Source::text, &contract::Source::text);
}

}  // namespace

CatalogDraft::CatalogDraft(EngineCore& core, const Path& folder, bool is_final)
    : core_(core), live_(core.workspace()), draft_(live_, folder), is_final_(is_final) {
  // This finishes any registration that a crash has left half done.
  std::ignore = live_.list_contracts();
  const FilesByPath files = files_under(live_.catalog_folder());
  live_digest_ = digest_of(files);
  base::make_folders(folder);
  for (const auto& [path, text] : files) {
    base::make_folders((folder / path).parent_path());
    base::File::create(folder / path).write(text);
  }
}

void CatalogDraft::match(const Definitions& definitions, const Samples& samples, bool prune) {
  definitions_ = &definitions;
  samples_ = &samples;
  try {
    match_all(prune);
  } catch (const base::UnsyncedError& error) {
    // It says that a change is in place, which is so only in the draft.
    const std::string_view message = error.what();
    fail(ErrorCode::Io, "nothing was applied{}", message.substr(std::min(message.find(": "), message.size())));
  }
}

void CatalogDraft::match_all(bool prune) {
  const Definitions& definitions = *definitions_;
  for (const std::string& name : prune ? draft_.list_contracts() : std::vector<std::string>()) {
    if (!definitions.contracts.contains(name)) draft_.remove(name);
  }
  match_policies(prune);
  for (const auto& [name, definition] : definitions.contracts) {
    settle(name);
    reset_audiences(draft_, name);
  }
  for (const std::string& name : draft_.list_contracts()) settle(name);
  for (const auto& [name, contract] : settled_) {
    if (!contract) continue;
    uses_secret_ = uses_secret_ || contract->uses_secret;
    contract::check_lookups(*contract, [&](const std::string& other) { return find_loadable(draft_, other); });
    std::ignore = resolved_keys(draft_, *contract);
  }
}

void CatalogDraft::match_policies(bool prune) {
  const Policies before = draft_.policies();
  Policies after = prune ? Policies() : before;
  contract::Catalog references = draft_.references();
  references.find_contract = [&](const std::string& name) { return outline_of(name); };
  for (const Definitions::Parsed& policy : definitions_->policies)
    after = contract::with_policy(after, contract::compile_policy(policy.source, references));
  const auto in_order = [](Policies policies) {
    std::ranges::sort(policies, {}, &contract::Source::text);
    return encode_policies(policies);
  };
  if (in_order(after) != in_order(before)) draft_.store_policies(after);
}

// A contract's owner and row schema, which is all that a lookup needs of it. So documents compile in any order.
ContractPtr CatalogDraft::outline_of(const std::string& name, std::size_t depth) const {
  const auto defined = definitions_->contracts.find(name);
  if (defined == definitions_->contracts.end())
    return draft_.find_current_file(name) ? find_loadable(live_, name) : nullptr;
  const contract::Document& document = defined->second.document;
  const ContractPtr parent =
      document.inherits && depth < kDeepestAncestor ? outline_of(document.inherits->value, depth + 1) : nullptr;
  Contract outline{.name = name, .owner = parent ? parent->owner : std::nullopt};
  if (document.owner) outline.owner = document.owner->value;
  outline.has_one_owner = !parent || (parent->has_one_owner && parent->owner == outline.owner);
  outline.schema = samples_->contains(name)
                       ? samples_->at(name).schema
                       : contract::declared_schema(document, parent ? parent->schema : cel::Schema(),
                                                   find_loadable(live_, name).get());
  return std::make_shared<const Contract>(std::move(outline));
}

// Stores the contract as it is to be, after its ancestors.
ContractPtr CatalogDraft::settle(const std::string& name) {
  if (!settled_.try_emplace(name).second) return settled_.at(name);
  const auto defined = definitions_->contracts.find(name);
  const ContractPtr wanted =
      defined != definitions_->contracts.end() ? compile_defined(defined->second) : follow_ancestors(name);
  return settled_[name] = wanted ? store(wanted) : nullptr;
}

ContractPtr CatalogDraft::compile_defined(const Definitions::Parsed& definition) {
  const std::string& name = definition.document.name.value;
  contract::Catalog references = draft_.references();
  references.find_contract = [&](const std::string& other) { return outline_of(other); };
  ContractPtr parent;
  references.find_parent = [&](const std::string& other) {
    if (settled_.contains(other) && !settled_.at(other) && definitions_->contracts.contains(other))
      fail_input("`{}` and `{}` are each the other's ancestor", name, other);
    parent = settle(other);
    return parent ? std::optional(parent->sources) : std::nullopt;
  };
  const auto compile = [&](const cel::Schema& columns) {
    return contract::compile(definition.source, {columns}, references);
  };
  Contract compiled = samples_->contains(name)
                          ? contract::compile(definition.source, samples_->at(name), references)
                          : compile_without_sample(draft_, definition.document, outline_of(name)->schema, compile);
  std::ranges::copy(compiled.warnings, std::back_inserter(warnings_));
  if (parent) compiled.added_columns = parent->added_columns;
  return std::make_shared<const Contract>(std::move(compiled));
}

// A contract that the folder lacks keeps its document, under the new ancestors and policies.
ContractPtr CatalogDraft::follow_ancestors(const std::string& name) {
  const ContractPtr stored = draft_.find_current_file(name) ? find_loadable(live_, name) : nullptr;
  if (!stored) return nullptr;
  try {
    for (const std::string& ancestor : ancestors_of(*stored)) {
      const ContractPtr after = settle(ancestor);
      if (!after) continue;
      const ContractPtr before = find_loadable(live_, ancestor);
      if (before && before->schema == after->schema && has_rules_of(*stored, *after)) break;
      return recompile(draft_, *stored, *after, before.get());
    }
    return under_policies(stored, [&] { return draft_.policies(); });
  } catch (const Error& error) {
    throw Error(
        error.code(),
        fmt::format("`{}` is registered, is not in the folder, and could not follow it: {}", name, error.what()),
        {.contract = name, .diagnostics = error.diagnostics()});
  }
}

ContractPtr CatalogDraft::store(const ContractPtr& contract) {
  if (const ContractPtr current = find_loadable(draft_, contract->name); current && is_stored_as(*current, *contract))
    return current;
  const auto location = location_of(live_, *contract);
  if (is_final_ && location && !writer_locks_.contains(*location))
    writer_locks_[*location] = lock_out_writers(live_, *contract);
  const CheckedVersion checked = check_against_stored(core_, contract);
  for (const std::string& note : checked.notes) notes_.push_back(fmt::format("{}: {}", contract->name, note));
  Contract stored = *checked.contract;
  stored.added_columns.insert(contract->added_columns.begin(), contract->added_columns.end());
  draft_.store(stored);
  for (const std::string& text : draft_.versions(stored.name)) {
    const contract::SemanticVersion version = contract::SemanticVersion::parse(text).value();
    if (stored.version < version) draft_.remove(stored.name, version);
  }
  return std::make_shared<const Contract>(std::move(stored));
}

bool CatalogDraft::is_changed() const { return digest_of(files_under(draft_.catalog_folder())) != live_digest_; }

void CatalogDraft::swap_in() const {
  if (uses_secret_) live_.make_secret();
  rebuild_binding_index(draft_);
  base::sync_file_system(draft_.catalog_folder());
  const base::File lock = live_.lock_catalog(base::LockMode::Exclusive);
  if (digest_of(files_under(live_.catalog_folder())) != live_digest_)
    fail(ErrorCode::Conflict, "another command changed the workspace meanwhile; nothing was applied");
  base::make_folders(live_.catalog_folder());
  base::exchange_paths(draft_.catalog_folder(), live_.catalog_folder());
  try {
    base::sync_folder(live_.state_folder());
  } catch (const Error& error) {
    throw base::UnsyncedError(
        ErrorCode::Io, fmt::format("the new catalog is in place, but may not outlast a power cut: {}", error.what()));
  }
}

}  // namespace stipule::engine
