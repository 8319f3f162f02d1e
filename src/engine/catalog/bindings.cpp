#include "engine/catalog/bindings.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "duckdb/scan/host_scan.hpp"
#include "engine/core.hpp"
#include "engine/table/dataset.hpp"
#include "storage/host/host_table.hpp"

namespace stipule {
namespace engine {
namespace {

// The location names the owner, so that rows bound for one owner are never served under another's contract of the same
// name.
TableLocation host_location(const contract::Contract& contract) {
  return {storage::FormatKind::Host,
          {"host", fmt::format("{}@{}", base::percent_encode(contract.owner.value_or("")),
                               base::percent_encode(contract.name))}};
}

}  // namespace

std::optional<TableLocation> location_of(const Workspace& workspace, const contract::Contract& contract) {
  const auto& [kind, address] = std::tie(contract.location.kind, contract.location.address);
  if (workspace.is_sandbox()) {
    const std::string name = base::sha256_hex(kind + (base::Path(address) / "").lexically_normal().string());
    return TableLocation{.uri = io::Uri::of(workspace.root() / name.substr(0, 16))};
  }
  if (const auto host = workspace.host_table(contract.name)) return host->location();
  return storage::resolve_location(kind, address, workspace.root());
}

std::shared_ptr<const storage::TableFormat> table_named_by(const Workspace& workspace,
                                                           const contract::Document& document) {
  if (!document.binding) return nullptr;
  const auto location =
      storage::resolve_location(document.binding->kind.value, document.binding->location.value, workspace.root());
  return location ? storage::open_table(*location, workspace.catalogs()) : nullptr;
}

void remember_binding(const Workspace& workspace, const contract::Contract& contract) {
  const auto others = [&] {
    std::vector<TableLocation> locations;
    for (const ContractPtr& other : loadable_contracts(workspace)) {
      if (const auto location = location_of(workspace, *other)) locations.push_back(*location);
    }
    return locations;
  };
  if (const auto location = location_of(workspace, contract))
    storage::remember_table(*location, others, workspace.catalogs());
}

std::set<std::string> owners_of_location(const Workspace& workspace, const std::optional<TableLocation>& location,
                                         const std::string& except) {
  std::set<std::string> owners;
  for (const ContractPtr& each : workspace.contracts_near(location, except)) {
    if (each->sources.size() == 1 && each->owner && location_of(workspace, *each) == location)
      owners.insert(*each->owner);
  }
  return owners;
}

std::shared_ptr<const storage::TableFormat> open_binding(const Workspace& workspace, const contract::Contract& contract,
                                                         std::optional<std::int64_t> as_of) {
  if (!as_of && workspace.as_of().contains(contract.name)) as_of = workspace.as_of().at(contract.name);
  return open_binding_at(workspace, contract, as_of);
}

std::shared_ptr<const storage::TableFormat> open_binding_at(const Workspace& workspace,
                                                            const contract::Contract& contract,
                                                            std::optional<std::int64_t> as_of) {
  const auto location = location_of(workspace, contract);
  if (!location) {
    fail_state("`{}` is bound to `{}: {}`, which is neither on this machine nor a bucket and a prefix on S3",
               contract.name, contract.location.kind, base::printable(contract.location.address));
  }
  const base::Path path = location->uri.path;
  if (base::contains(location->uri.is_local() ? path.lexically_relative(workspace.root()) : path,
                     base::Path(base::kStateFolder))) {
    fail_state("`{}` is bound inside a `{}` folder, which is the engine's own", contract.name, base::kStateFolder);
  }
  const auto host = workspace.host_table(contract.name);
  if (host && host->location() != host_location(contract))
    fail_state("`{}` has had another owner since a table was bound to it; bind the table again", contract.name);
  if (host && as_of.value_or(0) != 0)
    fail_request("`{}` is bound to a host table, which has no earlier state", contract.name);
  return host ? host : storage::open_table(*location, workspace.catalogs(), as_of);
}

}  // namespace engine

Verdict Engine::bind_table(const std::string& name, TableSource source, const Control& control) {
  const engine::ContractPtr contract = state_->workspace().require(name);
  if (!source.open) fail_request("the table to bind has no way to be opened");
  const db::InputColumns found = db::host_columns(state_->open_session({.control = control}), source);
  const auto binding =
      storage::host_table(engine::host_location(*contract), std::make_shared<const TableSource>(std::move(source)),
                          base::pluck(found.columns, &cel::Field::name));
  // Queries keep reading the old binding until the new rows are known to fit.
  const Verdict verdict =
      engine::validate(*state_, engine::BoundTable(state_->workspace(), contract, binding), control);
  state_->workspace().set_host_table(name, binding);
  return verdict;
}

void Engine::unbind_table(const std::string& name) { state_->workspace().set_host_table(name, nullptr); }

}  // namespace stipule
