#include "engine/catalog/bindings.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"
#include "duckdb/scan/host_scan.hpp"
#include "engine/core.hpp"
#include "engine/table/dataset.hpp"
#include "io/s3/s3_client.hpp"
#include "storage/host/host_table.hpp"
#include "storage/iceberg/iceberg_table.hpp"
#include "storage/local/local_table.hpp"
#include "storage/s3/s3_table.hpp"

namespace stipule {
namespace engine {
namespace {

constexpr std::string_view kIceberg = "iceberg://";

std::string option_or_environment(const std::string& configured, const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): the engine sets none.
  return configured.empty() && value != nullptr ? value : configured;
}

// The location names the owner, so that rows bound for one owner are never served under another's contract of the same
// name.
base::Path host_location(const contract::Contract& contract) {
  return fmt::format("host://{}@{}", base::percent_encode(contract.owner.value_or("")),
                     base::percent_encode(contract.name));
}

}  // namespace

iceberg::SqlCatalog catalog_for(const base::Path& root, const IcebergOptions& options) {
  const std::string file = option_or_environment(options.catalog, "STIPULE_ICEBERG_CATALOG");
  const std::string name = option_or_environment(options.catalog_name, "STIPULE_ICEBERG_CATALOG_NAME");
  const std::string configured = option_or_environment(options.warehouse, "STIPULE_ICEBERG_WAREHOUSE");
  const std::string warehouse = iceberg::warehouse_url(configured.empty() ? (root / "warehouse").string() : configured);
  return {.file = file.empty() ? root / base::kStateFolder / "catalog.db" : iceberg::catalog_file(file),
          .name = name.empty() ? "default" : name,
          .warehouse = warehouse.substr(0, warehouse.find_last_not_of('/') + 1),
          .is_in_state_folder = file.empty()};
}

bool is_local_location(const base::Path& location) { return location.is_absolute(); }

bool is_on_s3(const base::Path& location) { return io::S3Url::parse(location.native()).has_value(); }

std::optional<base::Path> location_of(const Workspace& workspace, const contract::Contract& contract) {
  if (workspace.is_sandbox()) {
    const base::Path address = (base::Path(contract.location.address) / "").lexically_normal();
    return workspace.root() / base::sha256_hex(contract.location.kind + address.string()).substr(0, 16);
  }
  if (const auto host = workspace.host_table(contract.name)) return host->location();
  std::string_view address = contract.location.address;
  if (contract.location.kind == "iceberg") return fmt::format("{}{}", kIceberg, address);
  if (is_on_s3(address)) return storage::s3_location(contract.location.address);
  if (address.starts_with("file://")) address.remove_prefix(std::string_view("file://").size());
  if (address.find("://") != std::string_view::npos) return std::nullopt;
  return base::canonical_path(workspace.root() / address);
}

std::set<std::string> owners_of_location(const Workspace& workspace, const std::optional<base::Path>& location,
                                         const std::vector<ContractPtr>& contracts) {
  std::set<std::string> owners;
  for (const ContractPtr& each : contracts) {
    if (each->sources.size() == 1 && each->owner && location_of(workspace, *each) == location)
      owners.insert(*each->owner);
  }
  return owners;
}

std::shared_ptr<const storage::TableBinding> open_location(const base::Path& location,
                                                           const iceberg::SqlCatalog& catalog,
                                                           std::optional<std::int64_t> as_of) {
  if (is_local_location(location)) return std::make_shared<storage::LocalTable>(location, as_of);
  if (!location.native().starts_with(kIceberg)) return std::make_shared<storage::S3Table>(location, as_of);
  return std::make_shared<iceberg::IcebergTable>(
      location, iceberg::CatalogEntry(catalog, location.native().substr(kIceberg.size())), as_of);
}

std::shared_ptr<const storage::TableBinding> open_binding(const Workspace& workspace,
                                                          const contract::Contract& contract,
                                                          std::optional<std::int64_t> as_of) {
  if (!as_of && workspace.as_of().contains(contract.name)) as_of = workspace.as_of().at(contract.name);
  return open_binding_at(workspace, contract, as_of);
}

std::shared_ptr<const storage::TableBinding> open_binding_at(const Workspace& workspace,
                                                             const contract::Contract& contract,
                                                             std::optional<std::int64_t> as_of) {
  const auto location = location_of(workspace, contract);
  if (!location) {
    fail_state("`{}` is bound to `{}: {}`, which is neither on this machine nor a bucket and a prefix on S3",
               contract.name, contract.location.kind, base::printable(contract.location.address));
  }
  if (base::contains(is_local_location(*location) ? location->lexically_relative(workspace.root()) : *location,
                     base::Path(base::kStateFolder))) {
    fail_state("`{}` is bound inside a `{}` folder, which is the engine's own", contract.name, base::kStateFolder);
  }
  const auto host = workspace.host_table(contract.name);
  if (host && host->location() != host_location(contract))
    fail_state("`{}` has had another owner since a table was bound to it; bind the table again", contract.name);
  if (host && as_of.value_or(0) != 0)
    fail_request("`{}` is bound to a host table, which has no earlier state", contract.name);
  return host ? host : open_location(*location, workspace.catalog(), as_of);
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
