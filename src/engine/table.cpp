#include "engine/table.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "contract/document.hpp"

namespace stipule::engine {
namespace {

bool lies_in(const base::Path& inner, const base::Path& outer) {
  return inner != outer && std::ranges::mismatch(outer, inner).in1 == outer.end();
}

base::File lock_manifests_in(const base::Path& state_folder) {
  base::make_state_folder(state_folder);
  base::make_folders(state_folder / "manifests");
  return base::File::locked(state_folder / "manifests");
}

base::Path reachable_location(const Workspace& workspace, const contract::Contract& contract) {
  const auto location = local_location(workspace, contract);
  if (!location) {
    fail_invalid("`{}` is bound to `{}: {}`, and this release reaches only Parquet in local folders", contract.name,
                 contract.location.kind, contract.location.address);
  }
  if (base::contains(location->lexically_relative(workspace.root()), base::Path(base::kStateFolder))) {
    fail_invalid("`{}` is bound inside a `{}` folder, which is the engine's own", contract.name, base::kStateFolder);
  }
  return *location;
}

}  // namespace

std::optional<base::Path> local_location(const Workspace& workspace, const contract::Contract& contract) {
  if (workspace.real() != nullptr) return workspace.root() / "data";
  std::string_view address = contract.location.address;
  if (address.starts_with("file://")) address.remove_prefix(std::string_view("file://").size());
  if (contract.location.kind != "parquet" || address.find("://") != std::string_view::npos) return std::nullopt;
  return base::resolved(workspace.root() / address);
}

Table::Table(const Workspace& workspace, ContractPtr contract)
    : workspace_(&workspace), contract_(std::move(contract)), binding_(reachable_location(workspace, *contract_)) {
  if (!contract_->uses_secret) return;
  secret_ = workspace.secret();
  // Not a pseudonym of any text, which a caller could have the engine work out.
  secret_id_ = "_" + base::sha256_hex("key id:" + secret_).substr(0, 16);
}

std::string Table::concealed_error() const {
  return fmt::format("a data file of `{}` cannot be read; `stipule validate` says which, and why", contract_->name);
}

rules::Facts Table::row_facts() const {
  return {.input = [secret = secret_](const rules::Node&) { return rules::Value{secret}; },
          .secret_suffix = secret_id_,
          .call = workspace_->caller_of_functions()};
}

std::string Table::stored_name(const rules::Tree& stored) const {
  return stored->name + ((stored->reads & rules::kSecret) != 0 ? secret_id_ : "");
}

std::string Table::flag_column(const contract::Check& check) const { return stored_name(check.tree); }

std::map<std::string, rules::Tree> Table::stored_columns() const {
  std::map<std::string, rules::Tree> columns;
  for (const contract::Check& check : contract_->asserts) columns[flag_column(check)] = check.tree;
  for (const rules::Tree& tree : contract_->calculations) columns[stored_name(tree)] = tree;
  return columns;
}

base::Path Table::manifest_path() const {
  const base::Path& folder = binding_.location();
  const bool beside_data =
      !binding_.is_single_file() && (base::exists(binding_.state_folder()) || base::is_writable(folder));
  return manifest_in(beside_data ? binding_.state_folder() : workspace_->state_folder(), contract_->name);
}

void Table::require_folder() const {
  if (binding_.is_single_file())
    fail_invalid("`{}` is bound to a single file, which can only be read; a write needs a folder", contract_->name);
  for (const ContractPtr& other : loadable_contracts(*workspace_)) {
    const auto location = other->name != contract_->name ? local_location(*workspace_, *other) : std::nullopt;
    if (!location || (!lies_in(*location, binding_.location()) && !lies_in(binding_.location(), *location))) continue;
    fail_invalid("the bindings of `{}` and `{}` lie one inside the other; a write needs a folder of its own",
                 contract_->name, other->name);
  }
}

std::shared_ptr<const storage::Manifest> Table::saved_manifest() const {
  const base::Path path = manifest_path();
  try {
    auto manifest = manifests_.read(path, storage::decode_manifest);
    const bool is_usable = manifest && manifest->compilation_hash == contract_->compilation_hash &&
                           manifest->secret_id == secret_id_ && manifest->adds_up();
    return is_usable ? manifest : nullptr;
  } catch (const base::NewerFormat&) {
    throw;
  } catch (const Error& error) {
    fail(error.kind(), "{}; `stipule validate` makes it anew", error.what());
  }
}

std::shared_ptr<const storage::Manifest> Table::usable_manifest() const {
  try {
    return saved_manifest();
  } catch (const base::NewerFormat&) {
    throw;
  } catch (const Error&) {
    return nullptr;
  }
}

base::File Table::lock_manifests() const {
  const base::Path state = manifest_path().parent_path().parent_path();
  return state == binding_.state_folder() ? lock_manifests_of(binding_) : lock_manifests_in(state);
}

void Table::save(const storage::Manifest& manifest) const {
  const base::Path path = manifest_path();
  // Whoever saves holds the lock, so an unfinished file here is a crash's.
  for (const std::string& name : base::list_names(path.parent_path())) {
    if (base::is_temporary_name(name)) base::remove_file(path.parent_path() / name);
  }
  base::replace_file(path, storage::encode(manifest));
}

Fit Table::fit(const std::string& path, const db::ParquetFacts& file) const {
  Fit fit = fit_of(path, file, contract_->schema);
  for (const std::string& column : fit.absent) {
    if (!contract_->added_columns.contains(column)) return {.fault = fmt::format("it has no column `{}`", column)};
  }
  return fit;
}

void Table::fail_misfit(const std::string& path, const Fit& fit) const {
  fail_invalid("`{}` does not fit the row schema of `{}`: {}", base::printable(binding_.path_of(path).string()),
               contract_->name, fit.fault);
}

std::vector<Table> tables_on_binding(const Workspace& workspace, const Table& table) {
  std::vector<Table> tables = {table};
  for (const ContractPtr& other : loadable_contracts(workspace)) {
    if (other->name != table.contract().name && local_location(workspace, *other) == table.binding().location())
      tables.emplace_back(workspace, other);
  }
  return tables;
}

base::Path manifest_in(const base::Path& state_folder, const std::string& contract) {
  return state_folder / "manifests" / (contract::file_name_of(contract) + ".json");
}

base::File lock_manifests_of(const storage::Binding& binding) {
  if (!base::is_folder(binding.state_folder() / "manifests")) {
    const base::File state = binding.lock_state();
    base::make_folders(binding.state_folder() / "manifests");
  }
  return base::File::locked(binding.state_folder() / "manifests");
}

}  // namespace stipule::engine
