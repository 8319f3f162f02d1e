#include "engine/table.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "contract/document.hpp"

namespace stipule::engine {
namespace {

using rules::ColumnType;
using rules::Storage;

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
          .secret_suffix = secret_id_};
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
  return (beside_data ? binding_.state_folder() : workspace_->state_folder()) / "manifests" /
         (contract::file_name_of(contract_->name) + ".json");
}

std::optional<storage::Manifest> Table::saved_manifest() const {
  const base::Path path = manifest_path();
  if (!base::exists(path)) return std::nullopt;
  try {
    storage::Manifest manifest = storage::read_manifest(path);
    if (manifest.compilation_hash != contract_->compilation_hash || manifest.secret_id != secret_id_)
      return std::nullopt;
    return manifest;
  } catch (const base::NewerFormat&) {
    throw;
  } catch (const Error& error) {
    fail(error.kind(), "{}; `stipule validate` makes it anew", error.what());
  }
}

std::optional<storage::Manifest> Table::usable_manifest() const {
  try {
    return saved_manifest();
  } catch (const base::NewerFormat&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

base::File Table::lock_manifests() const {
  const base::Path folder = manifest_path().parent_path();
  if (!base::is_folder(folder)) {
    std::optional<base::File> state;
    if (folder.parent_path() == binding_.state_folder()) state = binding_.lock_state();
    base::make_state_folder(folder.parent_path());
    base::make_folders(folder);
  }
  base::File hold = base::File::open(folder);
  hold.lock(base::Lock::Exclusive);
  return hold;
}

void Table::save(const storage::Manifest& manifest) const {
  const base::Path path = manifest_path();
  // Whoever saves holds the lock, so an unfinished file here is a crash's.
  for (const std::string& name : base::list_names(path.parent_path())) {
    if (base::is_temporary_name(name)) base::remove_file(path.parent_path() / name);
  }
  base::replace_file(path, storage::encode(manifest));
}

bool reads_as(const ColumnType& stored, const ColumnType& wanted) {
  // No rule or caller reads a time of day.
  if (stored == wanted || (stored.sql == "TIME_NS" && wanted.sql == "TIME")) return true;
  if (stored.storage == Storage::List && wanted.storage == Storage::List)
    return reads_as(stored.element(), wanted.element());
  if (stored.storage == Storage::Struct && wanted.storage == Storage::Struct) {
    return std::ranges::equal(stored.children, wanted.children,
                              [](const rules::Field& left, const rules::Field& right) {
                                return left.name == right.name && reads_as(left.type, right.type);
                              });
  }
  if (stored.storage == wanted.storage) {
    return base::is_any_of(stored.storage, Storage::Int, Storage::Uint, Storage::Float, Storage::Decimal) &&
           stored.width <= wanted.width && stored.scale == wanted.scale;
  }
  // Parquet itself has no durations and no lists of a fixed size.
  return stored.storage != Storage::Duration && rules::stored_sql_type(stored) == rules::stored_sql_type(wanted);
}

storage::Partition Table::check_fits(const std::string& path, const rules::Schema& columns,
                                     const std::vector<std::string>& untyped) const {
  const auto refuse = [&](const std::string& fault) {
    fail_invalid("`{}` does not fit the row schema of `{}`: {}", base::printable(binding_.path_of(path).string()),
                 contract_->name, fault);
  };
  std::set<std::string> seen;
  for (const rules::Field& column : columns) {
    if (!seen.insert(base::lower(column.name)).second)
      refuse(fmt::format("it has two columns named `{}`", column.name));
  }
  const storage::Partition folders = storage::partition_of(path);
  storage::Partition given;
  for (const rules::Field& wanted : contract_->schema) {
    if (const rules::Field* stored = rules::find_column(columns, wanted.name)) {
      if (reads_as(stored->type, wanted.type) || base::contains(untyped, stored->name)) continue;
      refuse(fmt::format("it holds `{}` as {}, not {}", wanted.name, stored->type.name(), wanted.type.name()));
    }
    const auto folder = folders.find(base::lower(wanted.name));
    if (folder == folders.end()) refuse(fmt::format("it has no column `{}`", wanted.name));
    const std::optional<std::string>& value = given[wanted.name] = folder->second;
    if (value && !db::parses_as(*value, wanted.type)) {
      refuse(fmt::format("its folder gives `{}` a value that is not {}", wanted.name, wanted.type.name()));
    }
  }
  return given;
}

FileGroup::FileGroup(const rules::Schema& schema, const storage::Partition& example) {
  for (const rules::Field& field : schema)
    (example.contains(field.name) ? files.constants : files.columns).push_back(field);
}

void FileGroup::add(const base::Path& path, const storage::FileFacts& facts) {
  db::DataFile& file = files.files.emplace_back(path.string(), facts.entry.rows);
  for (const rules::Field& field : files.constants) file.constants.push_back(facts.partition.at(field.name));
}

std::set<std::string> partition_columns(const storage::FileFacts& file) {
  std::set<std::string> names;
  for (const auto& [name, value] : file.partition) names.insert(name);
  return names;
}

}  // namespace stipule::engine
